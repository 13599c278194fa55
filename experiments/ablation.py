"""Take one part at a time out of `learned` and `fused`, and score what is left.

Example:
  python -m experiments.ablation --data DATA

Every variant of `learned` keeps the shipped network, which was trained without hints, and gets
a new guide, trained on the same mixtures for the same number of steps.
"""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
from absl import flags
from jax.flatten_util import ravel_pytree

import wmjax
from experiments.common import runner
from experiments.common.summary import gains, means
from experiments.lab import Lab, System
from wmjax.estimate.params import UNTUNED
from wmjax.methods.fused import FUSED, FusedParams
from wmjax.methods.learned import LEARNED
from wmjax.network.guide import heeded, new_guide
from wmjax.training.course import fit
from wmjax.training.teach import guide_stage

WHOLE = "whole"


class Variant(NamedTuple):
    settings: wmjax.Settings
    params: FusedParams
    without: tuple[str, ...] = ()


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_list("methods", None, "learned, fused or both.", options)
    flags.DEFINE_list("variants", None, "What to compare with the whole method.", options)
    flags.DEFINE_list("suites", None, "Their files are pooled.", options)
    flags.DEFINE_list("metrics", None, "The metrics to compute.", options)
    flags.DEFINE_float("lam", None, "The other lambda.", 0, None, options)
    flags.DEFINE_integer("rounds", None, "Of each guide's training.", 1, None, options)
    flags.DEFINE_integer("batch", None, "Mixtures in each of its steps.", 1, None, options)


def variants(settings: wmjax.Settings, params: FusedParams, lam: float) -> dict[str, Variant]:
    unswept = replace(settings, search=replace(settings.search, max_sweeps=0))
    return {
        WHOLE: Variant(settings, params),
        "no match": Variant(settings, params, ("match",)),
        "no mask": Variant(settings, params._replace(subtraction=0.0), ("mask",)),
        "neither": Variant(settings, params, ("match", "mask")),
        "other lambda": Variant(settings, params._replace(wide=params.wide._replace(lam=lam))),
        "no sweeps": Variant(unswept, params),
        "untuned": Variant(settings, FusedParams(UNTUNED, 1.0, 0.05)),
    }


def retrained(lab: Lab, variant: Variant) -> System:
    """`learned` with a guide trained for the variant, unless that has no hints at all."""
    guide = new_guide(lab.flags.seed, variant.without)
    start = lab.params(LEARNED)._replace(fused=variant.params, guide=guide)

    def train() -> list[float]:
        schedule = {"rounds": lab.flags.rounds, "batch": lab.flags.batch}
        stage = guide_stage(
            variant.settings, lab.corpus, lab.supply, without=variant.without, **schedule
        )
        return ravel_pytree(fit([stage], start).guide)[0].tolist()

    if heeded(variant.without).any():
        guide = ravel_pytree(guide)[1](jnp.array(lab.cached(variant, train)))
    return lab.system(replace(LEARNED, settings=variant.settings), start._replace(guide=guide))


def run(lab: Lab) -> None:
    names = lab.flags.metrics
    if "no sweeps" in lab.flags.variants:
        warnings.filterwarnings("ignore", "the search hit its cap")
    mixtures = [mixture for suite in lab.flags.suites for mixture in lab.suite(suite)]

    choices = {
        LEARNED.name: variants(LEARNED.settings, lab.params(LEARNED).fused, lab.flags.lam),
        FUSED.name: variants(FUSED.settings, lab.params(FUSED), lab.flags.lam),
    }
    table: list[dict[str, Any]] = []
    for method in lab.names("methods", choices):
        scored = {}
        for name in dict.fromkeys((WHOLE, *lab.names("variants", choices[method]))):
            variant = choices[method][name]
            if method == LEARNED.name:
                system = retrained(lab, variant)
            elif "match" in variant.without:
                continue  # The filter of `fused` cannot run without a match.
            else:
                system = lab.system(replace(FUSED, settings=variant.settings), variant.params)
            scored[name] = rows = lab.scores(system, mixtures, names, f"{method}, {name}")
            gain = {} if name == WHOLE else gains(rows, scored[WHOLE], names)
            label = {"method": method, "variant": name, "files": len(rows)}
            table.append(label | means(rows, names) | gain)
    lab.table("ablation", table)


if __name__ == "__main__":
    runner.main()
