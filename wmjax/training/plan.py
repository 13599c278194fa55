"""Which stages fit a method, and from which values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from wmjax.errors import InputError
from wmjax.methods import learned
from wmjax.methods.params import named_leaves
from wmjax.training.teach import GUIDE_ROUNDS, guide_stage, network_stage
from wmjax.training.tuner import chosen_leaves, tuning_stage

if TYPE_CHECKING:
    from wmjax.corpus.corpus import Corpus
    from wmjax.methods.method import Method
    from wmjax.training.course import Stage
    from wmjax.training.supply import Supply


class Plan(NamedTuple):
    """The parameters to start from, and `stages(corpus, supply)`."""

    start: Any
    stages: Callable[[Any, Supply], list[Stage]]


def plan(method: Method, only: Sequence[str] = (), seed: int = 0, **schedule: Any) -> Plan:
    """Check the choices, before any audio is read. `schedule` may set rounds, batch and rate."""
    if method.name == learned.LEARNED.name:
        return _teaching(method, only, seed, schedule)
    if method.tuning is None:
        raise InputError(f"the method {method.name} cannot be tuned; wide, fused and learned can")
    chosen_leaves(method.params(), only)
    return Plan(
        method.params(),
        lambda corpus, supply: [tuning_stage(method, corpus, supply, only=only, **schedule)],
    )


def _teaching(method: Method, only: Sequence[str], seed: int, schedule: dict[str, Any]) -> Plan:
    parts = set(only or ("network", "guide"))
    if unknown := parts - {"network", "guide"}:
        raise InputError(f"learned has no part called {unknown.pop()!r}; it has network and guide")
    start, guiding = learned.untrained(seed), dict(schedule)
    if "network" not in parts:
        start = start._replace(network=method.params().network)
    elif "rounds" in schedule:
        guiding["rounds"] = min(schedule["rounds"], GUIDE_ROUNDS)

    def stages(corpus: Corpus, supply: Supply) -> list[Stage]:
        both = (
            network_stage(supply, **schedule),
            guide_stage(method.settings, corpus, supply, **guiding),
        )
        return [stage for stage in both if stage.name in parts]

    return Plan(start, stages)


def with_values(method: Method, params: Any, values: Mapping[str, float]) -> Any:
    """Set parameters by their dotted names, within their bounds. An array is filled."""
    leaves = named_leaves(params)
    low, high = map(named_leaves, method.tuning.bounds) if method.tuning else ({}, {})
    for name, value in values.items():
        if name not in low:
            raise InputError(
                f"{method.name} has no {name!r} to set; it has {', '.join(low) or 'none'}"
            )
        least, most = np.max(low[name]), np.min(high[name])
        if not np.float32(least) <= np.float32(value) <= np.float32(most):
            raise InputError(f"{name} must lie between {least:g} and {most:g}, not {value:g}")
        leaves[name] = np.full(np.shape(leaves[name]), value, np.float32)
    return jax.tree.unflatten(jax.tree.structure(params), list(leaves.values()))
