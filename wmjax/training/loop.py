"""The loop that all fitting shares. It can stop after any round, and go on from there."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from wmjax.errors import InputError

# A stage is validated six times, but every 20 to 50 rounds.
_CHECKS, _LEAST_GAP, _MOST_GAP = 6, 20, 50


class Stage(NamedTuple):
    """One part of a training run. A round depends on nothing but its number and its arguments.

    Attributes:
        name: The stage's name in logs.
        rounds: The number of rounds.
        start: `start(params)` returns the parameters to train, and the optimiser's first state.
        advance: `advance(params, state, round)` returns both anew, and the training loss.
        validate: `validate(params)` returns scores on the held-out speakers, "loss" among them.
    """

    name: str
    rounds: int
    start: Callable[[Any], tuple[Any, Any]]
    advance: Callable[[Any, Any, int], tuple[Any, Any, float]]
    validate: Callable[[Any], dict[str, float]]


class Point(NamedTuple):
    """The losses after `round` rounds of a stage. Either may not have been measured."""

    stage: int
    round: int
    training: float | None
    validation: dict[str, float] | None


class Progress(NamedTuple):
    """All that is needed to resume a run.

    Attributes:
        params: The parameters so far.
        state: The optimiser's state.
        curve: The `stage`, `round`, `training` loss and `validation` scores of every round so far.
    """

    params: Any
    state: Any = None
    curve: tuple[Point, ...] = ()


def train_loop(stages: Sequence[Stage], progress: Progress) -> Iterator[Progress]:
    """Train round by round, so that the caller can log, save or stop after each.

    Args:
        stages: The stages, in order.
        progress: Where to start: `Progress(params)`, or one that an earlier run yielded.

    Yields:
        The progress at the start of each stage and after each round.
    """
    params, state, curve = progress
    for index, stage in enumerate(stages):
        for done in range(stage.rounds + 1):
            if curve and (index, done) <= curve[-1][:2]:
                continue
            if done == 0:
                (params, state), training = stage.start(params), None
            else:
                params, state, training = stage.advance(params, state, done - 1)
                if not math.isfinite(training):
                    raise InputError(f"the loss is {training} in round {done}; try a lower rate")
            gap = min(max(math.ceil(stage.rounds / _CHECKS), _LEAST_GAP), _MOST_GAP)
            due = done % gap == 0 or done == stage.rounds
            curve = (*curve, Point(index, done, training, stage.validate(params) if due else None))
            yield Progress(params, state, curve)


def fit(stages: Sequence[Stage], params: Any) -> Any:
    """Train through all the stages.

    Args:
        stages: The stages in order, such as `network_stage` and `tuning_stage` return.
        params: The parameters to start from.

    Returns:
        The trained parameters.
    """
    for progress in train_loop(stages, Progress(params)):
        params = progress.params
    return params
