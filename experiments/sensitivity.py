"""Ming and Crookes: the worth of each of our departures, and of section V-A's choices.

That section gives no figures. It says that wider gains help a little, and that more bands help.

Example:
  python -m experiments.sensitivity --data DATA
"""

from __future__ import annotations

from experiments.common import runner
from experiments.common.matching import design, tables
from experiments.lab import Lab

define = design.define_variants


def run(lab: Lab) -> None:
    lab.table("sensitivity", tables.overall(tables.score(lab, design.mixtures(lab)), {}))


if __name__ == "__main__":
    runner.main()
