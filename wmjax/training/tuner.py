"""Tuning a method's few parameters: the exact search and a gradient step, in turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from wmjax.errors import InputError
from wmjax.methods.params import named_leaves
from wmjax.signal.clip import pad
from wmjax.training.loop import Stage
from wmjax.training.losses import LossConfig, speech_loss

if TYPE_CHECKING:
    from jaxtyping import Array

    from wmjax.corpus.corpus import Corpus
    from wmjax.methods.method import Method
    from wmjax.simulate.dataset import Dataset, Example

ROUNDS, BATCH, RATE = 120, 6, 0.04
"""The defaults. The rate is Adam's first, as a share of each parameter's range."""
_LOSS = LossConfig(0.35, 0.15, 6.0, 3.0, 0.08, erasure=0.0)
"""The weights that the shipped parameters of the matching methods were fitted with."""


def speaker_number(corpus: Corpus | None, speaker: str) -> int:
    """The number under which the search bars a speaker; -1 for one that the corpus lacks."""
    speakers = sorted(set(corpus.speakers)) if corpus else []
    if speakers == [speaker]:
        raise InputError(f"the corpus holds only {speaker!r}, who may not be matched with it")
    return speakers.index(speaker) if speaker in speakers else -1


def chosen_leaves(params: Any, only: Sequence[str]) -> Any:
    """Mark the leaves that `only` names, alone or by their group. No names mark them all."""
    names = list(named_leaves(params))
    for wanted in only:
        if not any(f"{name}.".startswith(f"{wanted}.") for name in names):
            raise InputError(f"no parameter is called {wanted!r}; choose from {', '.join(names)}")
    marks = [not only or any(f"{name}.".startswith(f"{w}.") for w in only) for name in names]
    return jax.tree.unflatten(jax.tree.structure(params), marks)


def tuning_stage(
    method: Method,
    corpus: Corpus | None,
    dataset: Dataset,
    *,
    only: Sequence[str] = (),
    rounds: int = ROUNDS,
    batch: int = BATCH,
    rate: float = RATE,
) -> Stage:
    """Each round searches `batch` new mixtures with the present parameters, and takes one step.

    The steps shrink to nothing, and the parameters stay within the method's bounds. Validation
    uses eight batches.
    """
    if (tuning := method.tuning) is None:
        raise InputError(f"the method {method.name} has nothing to tune")
    free = chosen_leaves(method.params(), only)
    optimiser = optax.adam(optax.linear_schedule(rate, 0, rounds), b1=0.8, b2=0.98, eps=1e-12)

    @jax.jit
    def loss(params: Any, evidence: Any, clean: Array) -> Array:
        return speech_loss(clean, tuning.render(method.settings, params, evidence), _LOSS)

    loss_and_grad = jax.jit(jax.value_and_grad(loss))
    prepared = None

    def measure(score: Callable[..., Any], params: Any, examples: list[Example]) -> list[Any]:
        nonlocal prepared
        params = _floats(params)
        if prepared is not None and tuning.refresh:
            prepared = tuning.refresh(method.settings, params, prepared)
        elif method.prepare and corpus:
            prepared = None  # The old features make room for the new.
            prepared = method.prepare(method.settings, params, corpus)
        results = []
        for (clean, noisy), speaker in examples:
            barred = speaker_number(corpus, speaker)
            evidence = tuning.observe(method.settings, params, prepared, pad(noisy), barred)
            results.append(score(params, evidence, clean))
        return results

    @jax.jit
    def step(params: Any, state: Any, gradients: list[Any]) -> tuple[Any, Any]:
        def move(value: Array, change: Array, low: Any, high: Any, moves: bool) -> Array:
            return jnp.clip(value + change * (high - low), low, high) if moves else value

        mean = jax.tree.map(lambda *each: sum(each) / batch, *gradients)
        changes, state = optimiser.update(mean, state)
        return jax.tree.map(move, params, changes, *tuning.bounds, free), state

    def advance(params: Any, state: Any, number: int) -> tuple[Any, Any, float]:
        examples = [dataset.training(number * batch + i) for i in range(batch)]
        losses, gradients = zip(*measure(loss_and_grad, params, examples), strict=True)
        params, state = step(_floats(params), state, list(gradients))
        return params, state, float(np.mean(losses))

    def validate(params: Any) -> float:
        return float(np.mean(measure(loss, params, [*map(dataset.validation, range(8 * batch))])))

    return Stage(method.name, rounds, lambda p: (p, optimiser.init(_floats(p))), advance, validate)


def _floats(params: Any) -> Any:
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), params)
