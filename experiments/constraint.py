"""Ming and Crookes, Table VI: the length of the correlation, and the weight of the recognizer.

`fsc+lam=0.1` is `wide-2017`, so written that its gain is over lambda = 0. With `--snrs 0`,
the published figures stand in brackets.

Example:
  python -m experiments.constraint --data DATA
"""

from __future__ import annotations

from experiments.common import runner
from experiments.common.matching import design, paper, tables
from experiments.lab import Lab

define = design.define_variants


def run(lab: Lab) -> None:
    scored = tables.score(lab, design.mixtures(lab))
    lab.table("table_6", tables.overall(scored, paper.TABLE_VI if lab.snrs == [0] else {}))
    tables.write_margins(lab, scored, ("fsc", "fsc+lam=0.3"), list(tables.DIGITS))


if __name__ == "__main__":
    runner.main()
