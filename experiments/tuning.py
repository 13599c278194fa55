"""Two checks that the gradients pay: `wide` recovers from bad values, and finds the best lambda.

Example:
  python -m experiments.tuning --data DATA
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from absl import flags
from jax.flatten_util import ravel_pytree

import wmjax
from experiments.common import runner
from experiments.common.options import define_names
from experiments.common.summary import gains, means
from experiments.common.variants import define_set
from experiments.lab import Lab
from wmjax.estimate.params import BOUNDS, UNTUNED
from wmjax.training.loop import Stage, fit
from wmjax.training.tuner import tuning_stage

_METRICS = ("pesq_raw", "stoi")
_SPOILED = UNTUNED._replace(filter=UNTUNED.filter._replace(exponent=0.6, overestimate=-3.0))


def define(options: flags.FlagValues) -> None:
    checks = ["recovery", "lambda"]
    define_names(options, "checks", checks, "Which checks to run.", checks)
    flags.DEFINE_integer("rounds", None, "Of the recovery; lambda gets a third.", 3, None, options)
    flags.DEFINE_integer("batch", None, "Mixtures in each round.", 1, None, options)
    flags.DEFINE_integer("points", None, "In the grid of lambdas.", 2, None, options)
    define_set(options, "wide", varied=["lam"])


def run(lab: Lab) -> None:
    @functools.cache
    def stage(**choices: Any) -> Stage:
        method = wmjax.find_method("wide")
        return tuning_stage(method, lab.corpus, lab.supply, batch=lab.flags.batch, **choices)

    if "recovery" in lab.flags.checks:
        _recovery(lab, stage)
    if "lambda" in lab.flags.checks:
        _lambda(lab, stage)


def _fitted(lab: Lab, stage: Callable[[], Stage], start: wmjax.Params) -> wmjax.Params:
    def work() -> list[float]:
        unwatched = stage()._replace(validate=lambda _: {})
        return ravel_pytree(fit([unwatched], start))[0].tolist()

    return ravel_pytree(start)[1](jnp.array(lab.cached(start, work)))


def _recovery(lab: Lab, stage: Callable[..., Stage]) -> None:
    others = tuple(name for name in wmjax.Params._fields if name != "lam")
    tuned = _fitted(lab, functools.partial(stage, only=others, rounds=lab.flags.rounds), _SPOILED)
    choices = {"shipped": lab.params("wide"), "spoiled": _SPOILED, "tuned from spoiled": tuned}
    mixtures = lab.suite("dev")
    scored = [lab.scores(lab.system("wide", p), mixtures, _METRICS) for p in choices.values()]
    rows = [
        {"parameters": name} | means(scores, _METRICS) | gains(scores, scored[0], _METRICS)
        for name, scores in zip(choices, scored, strict=True)
    ]
    lab.table("recovery", rows)


def _lambda(lab: Lab, stage: Callable[..., Stage]) -> None:
    alone = functools.partial(stage, only=("lam",), rounds=lab.flags.rounds // 3, rate=0.15)
    grid = np.linspace(BOUNDS[0].lam, BOUNDS[1].lam, lab.flags.points).tolist()
    starts = [lab.params("wide")._replace(lam=lam) for lam in grid]

    def loss(params: wmjax.Params) -> float:
        return lab.cached(("loss", params), lambda: alone().validate(params)["loss"])

    rows = [{"lambda": f"{p.lam:.4f}", "from": "the grid", "loss": loss(p)} for p in starts]
    for start in (starts[0], starts[-1]):
        end = _fitted(lab, alone, start)
        origin = f"tuning from {start.lam:.4f}"
        rows.append({"lambda": f"{end.lam:.4f}", "from": origin, "loss": loss(end)})
    lab.table("lambda", rows)


if __name__ == "__main__":
    runner.main()
