"""Ming and Crookes, Table III: matching with and without delta and delta-delta spectra.

Example:
  python -m experiments.deltas --data DATA
"""

from __future__ import annotations

from experiments.common import runner
from experiments.common.matching import design, paper, tables
from experiments.lab import Lab

define = design.define_variants


def run(lab: Lab) -> None:
    tables.compare(lab, design.mixtures(lab), paper.TABLES_II_AND_III, "table_3")


if __name__ == "__main__":
    runner.main()
