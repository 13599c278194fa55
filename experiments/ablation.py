"""Take one part at a time out of `fused`, and score what is left.

Example:
  python -m experiments.ablation --data DATA
"""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

from absl import flags

import wmjax
from experiments.common import runner
from experiments.common.options import define_names
from experiments.common.summary import gains, means
from experiments.common.variants import define_set
from experiments.lab import Lab
from wmjax.estimate.params import UNTUNED
from wmjax.methods.fused import FUSED, FusedParams
from wmjax.metrics import METRICS

WHOLE = "whole"
Variant = tuple[wmjax.Settings, FusedParams]


def define(options: flags.FlagValues) -> None:
    known = variants(FUSED.settings, FUSED.params(), 0)
    define_names(options, "variants", None, "What to compare with the whole method.", known)
    flags.DEFINE_list("suites", None, "Their files are pooled.", options)
    define_names(options, "metrics", None, "The metrics to compute.", METRICS)
    flags.DEFINE_float("lam", None, "The other lambda.", 0, None, options)
    define_set(options, "fused")


def variants(settings: wmjax.Settings, params: FusedParams, lam: float) -> dict[str, Variant]:
    return {
        WHOLE: (settings, params),
        "no mask": (settings, params._replace(subtraction=0.0)),
        "other lambda": (settings, params._replace(wide=params.wide._replace(lam=lam))),
        "no sweeps": (replace(settings, search=replace(settings.search, max_sweeps=0)), params),
        "untuned": (settings, FusedParams(UNTUNED, 1.0, 0.05)),
    }


def run(lab: Lab) -> None:
    names = lab.flags.metrics
    if "no sweeps" in lab.flags.variants:
        warnings.filterwarnings("ignore", "the search hit its cap")
    mixtures = [mixture for suite in lab.flags.suites for mixture in lab.suite(suite)]
    choices = variants(FUSED.settings, lab.params(FUSED), lab.flags.lam)
    table: list[dict[str, Any]] = []
    scored = {}
    for name in dict.fromkeys((WHOLE, *lab.flags.variants)):
        settings, params = choices[name]
        system = lab.system(replace(FUSED, settings=settings), params)
        scored[name] = rows = lab.scores(system, mixtures, names, name)
        gain = {} if name == WHOLE else gains(rows, scored[WHOLE], names)
        table.append({"variant": name, "files": len(rows)} | means(rows, names) | gain)
    lab.table("ablation", table)


if __name__ == "__main__":
    runner.main()
