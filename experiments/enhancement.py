"""Ming and Crookes, Table II: wide matching against frame and segment methods.

The published figures stand in brackets. With the paper's data:
  --speech timit-core:TIMIT --corpus timit-train:TIMIT --noise AURORA --noises '' --seconds ''

Example:
  python -m experiments.enhancement --data DATA
"""

from __future__ import annotations

from absl import flags

from experiments.common import runner
from experiments.common.matching import design, paper, tables
from experiments.lab import Lab
from wmjax.datasets.suites import Mixture


def define(options: flags.FlagValues) -> None:
    design.define_variants(options)
    flags.DEFINE_integer("clean", None, "Sentences without noise too.", 0, flag_values=options)


def run(lab: Lab) -> None:
    noisy = design.mixtures(lab)
    paths = list(dict.fromkeys(mixture.clean for mixture in noisy))[: lab.flags.clean]
    clean = [Mixture(f"clean_{path.stem}", path) for path in paths]
    tables.compare(lab, noisy + clean, paper.TABLES_II_AND_III, "table_2")


if __name__ == "__main__":
    runner.main()
