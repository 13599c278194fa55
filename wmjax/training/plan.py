"""Which stages fit a method, and from which values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wmjax.errors import InputError
from wmjax.methods.learned import LEARNED
from wmjax.methods.live import check_live
from wmjax.methods.overrides import with_values
from wmjax.methods.params import named_leaves
from wmjax.methods.table import NETWORK_NAMES
from wmjax.network.grow import check_growth
from wmjax.network.network import Network, init
from wmjax.signal.stft import FULL_BAND_RATE, RATE
from wmjax.training.config import read_recipe
from wmjax.training.network import network_stage
from wmjax.training.program import STEPS
from wmjax.training.tuner import chosen_leaves, tuning_stage

if TYPE_CHECKING:
    from wmjax.methods.method import Method
    from wmjax.simulate.dataset import Dataset
    from wmjax.training.loop import Stage


class Plan(NamedTuple):
    """What a run will do.

    Attributes:
        start: The parameters to start from.
        rates: The sample rates at which it needs the speech.
        stages: `stages(corpus, datasets)`, with a dataset for each of those rates.
        record: JSON that tells it from any other plan.
    """

    start: Any
    rates: set[int]
    stages: Callable[[Any, Mapping[int, Dataset]], list[Stage]]
    record: dict[str, Any]


def plan(
    method: Method,
    params: Any = None,
    *,
    only: Sequence[str] = (),
    values: Mapping[str, float] | None = None,
    config: Path | None = None,
    seed: int = 0,
    **schedule: Any,
) -> Plan:
    """Check the choices, before any audio is read. `schedule` may set rounds, batch and rate."""
    values = values or {}
    if isinstance(getattr(method.params(), "network", None), Network):
        overrides = {f"train.{name}": value for name, value in schedule.items()} | dict(values)
        return _plan_networks(method, params, only, overrides, config, seed)
    networks = ", ".join(NETWORK_NAMES)
    if method.tuning is None:
        raise InputError(f"the method {method.name} cannot be tuned; wide, fused, {networks} can")
    if config:
        raise InputError(f"{config}: only {networks} take a configuration, not {method.name}")
    chosen_leaves(method.params(), only)
    start = with_values(method.name, method.params() if params is None else params, values)
    _check_bounds(method.tuning.bounds, values)
    return Plan(
        start,
        {RATE},
        lambda corpus, sets: [tuning_stage(method, corpus, sets[RATE], only=only, **schedule)],
        schedule,
    )


def _plan_networks(
    method: Method,
    params: Any,
    only: Sequence[str],
    overrides: Mapping[str, float],
    config: Path | None,
    seed: int,
) -> Plan:
    """Without `params`, what is trained of `learned` starts afresh, and the others grow from it."""
    given = params or method.params()
    networks = given._asdict()
    recipe = read_recipe(config, {part: each.config for part, each in networks.items()}, overrides)
    names = [stage.name for stage in recipe]
    for name in only:
        if name not in names:
            raise InputError(f"no stage is called {name!r}; choose from {', '.join(names)}")
    firsts = np.cumsum([0, *(each.train.rounds * STEPS * each.train.batch for each in recipe)])
    chosen = {int(firsts[i]): each for i, each in enumerate(recipe) if each.name in (only or names)}

    afresh = params is None and not (method.causal or method.enrol)
    if params is None and not afresh:
        networks["network"] = LEARNED.params().network
    models = {} if afresh else {part: each.config for part, each in networks.items()}
    rates = {"network": RATE, "treble": FULL_BAND_RATE}
    for stage in chosen.values():
        if stage.model.rate != rates[stage.part]:
            raise InputError(f"the rate of {stage.part} must be {rates[stage.part]}")
        if bool(stage.model.retrievals) != bool(method.enrol):
            raise InputError(f"the retrievals of {method.name} cannot be {stage.model.retrievals}")
        if method.causal:
            check_live(stage.model)
        if stage.part in models:
            check_growth(models[stage.part], stage.model)
        else:
            networks[stage.part] = init(stage.model, seed)
        models[stage.part] = stage.model
    return Plan(
        given._replace(**networks),
        {stage.model.rate for stage in chosen.values()},
        lambda _, sets: [network_stage(s, sets[s.model.rate], first=n) for n, s in chosen.items()],
        {"stages": [asdict(stage) for stage in chosen.values()]},
    )


def _check_bounds(bounds: tuple[Any, Any], values: Mapping[str, float]) -> None:
    low, high = map(named_leaves, bounds)
    for name, value in values.items():
        least, most = np.max(low[name]), np.min(high[name])
        if not np.float32(least) <= np.float32(value) <= np.float32(most):
            raise InputError(f"{name} must lie between {least:g} and {most:g}, not {value:g}")
