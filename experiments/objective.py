"""Two ways to keep the chain's level: hold the scale in the objective, or set it afterwards.

Example:
  python -m experiments.objective --data DATA
"""

from __future__ import annotations

import dataclasses

from absl import flags

import wmjax
from experiments.common import runner
from experiments.common.summary import gains, means
from experiments.common.variants import define_set
from experiments.lab import Lab

_METRICS = ("pesq_raw", "stoi")


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("suite", None, "The suite to score.", flag_values=options)
    define_set(options, "wide")


def run(lab: Lab) -> None:
    held, mixtures = wmjax.find_method("wide"), lab.suite(lab.flags.suite)
    free = dataclasses.replace(held, settings=wmjax.Settings(hold_scale=False))
    first, second = (lab.scores(lab.system(each), mixtures, _METRICS) for each in (held, free))
    rows = [
        {"scale": "held", "files": len(first)} | means(first, _METRICS),
        {"scale": "set afterwards", "files": len(second)}
        | means(second, _METRICS)
        | gains(second, first, _METRICS),
    ]
    lab.table("objective", rows)


if __name__ == "__main__":
    runner.main()
