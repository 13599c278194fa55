"""Tuning a method's few parameters: the exact search and a gradient step, in turn."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from wmjax.errors import InputError
from wmjax.methods.params import named_leaves
from wmjax.signal.clip import Clip, pad
from wmjax.training.loop import Stage
from wmjax.training.losses import LossConfig, mean_scores, scores, speech_loss

if TYPE_CHECKING:
    from jaxtyping import Array

    from wmjax.corpus.corpus import Corpus
    from wmjax.methods.method import Method, Tuning
    from wmjax.simulate.dataset import Dataset, Example

ROUNDS, BATCH, LEARNING_RATE = 120, 6, 0.04
"""The defaults. The learning rate is Adam's first, as a share of each parameter's range."""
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
    rate: float = LEARNING_RATE,
) -> Stage:
    """Make the stage that tunes a matching method, such as `wide`.

    Each round searches `batch` new mixtures with the present parameters, and takes one step.
    The steps shrink to nothing, and the parameters stay within the method's bounds.

    Args:
        method: A method that has a `tuning`.
        corpus: The corpus to search, if the method needs one. A mixture is never matched with
            its own speaker.
        dataset: The source of the mixtures. Validation uses its first eight batches.
        only: The names of the parameters to fit, or of groups of them. No names fit them all.
        rounds: The number of steps.
        batch: The mixtures in each round.
        rate: Adam's first learning rate, as a share of each parameter's range.

    Returns:
        A `Stage`, for `loop.fit` or `loop.train_loop`.
    """
    if (tuning := method.tuning) is None:
        raise InputError(f"the method {method.name} has nothing to tune")
    free = chosen_leaves(method.params(), only)
    # Adam's parts, with a clip between them. A mixture without noise can have fifty times the
    # usual gradient, and would throw a parameter further than the last rounds can bring it back.
    optimiser = optax.chain(
        optax.scale_by_rms(0.98, eps=1e-24, bias_correction=True),
        optax.clip(1.0),
        optax.ema(0.8),
        optax.scale_by_learning_rate(optax.linear_schedule(rate, 0, rounds)),
    )

    observe = _batch_observer(method, tuning, corpus)

    def loss(params: Any, evidence: Any, clean: Array) -> Array:
        return speech_loss(clean, tuning.render(method.settings, params, evidence), _LOSS)

    def judged(params: Any, evidence: Any, clean: Array) -> dict[str, Array]:
        estimate = tuning.render(method.settings, params, evidence)
        return {"loss": speech_loss(clean, estimate, _LOSS), **scores(clean, estimate)}

    @functools.partial(jax.jit, static_argnums=0)
    def batch_mean(score: Callable[..., Any], params: Any, *rows: Any) -> Any:
        return jax.tree.map(
            lambda leaf: leaf.mean(0), _map(functools.partial(score, params), *rows)
        )

    def measure(score: Callable[..., Any], params: Any, draw: Callable, number: int) -> Any:
        examples = [draw(number * batch + row) for row in range(batch)]
        clean = np.stack([each.mixture.clean for each in examples])
        return batch_mean(score, params, observe(params, examples), clean)

    @jax.jit
    def step(params: Any, state: Any, gradient: Any) -> tuple[Any, Any]:
        def move(value: Array, change: Array, low: Any, high: Any, moves: bool) -> Array:
            return jnp.clip(value + change * (high - low), low, high) if moves else value

        changes, state = optimiser.update(gradient, state)
        return jax.tree.map(move, params, changes, *tuning.bounds, free), state

    loss_and_grad = jax.value_and_grad(loss)

    def advance(params: Any, state: Any, number: int) -> tuple[Any, Any, float]:
        params = _floats(params)
        value, gradient = measure(loss_and_grad, params, dataset.training, number)
        params, state = step(params, state, gradient)
        return params, state, float(value)

    def validate(params: Any) -> dict[str, float]:
        params = _floats(params)
        return mean_scores([measure(judged, params, dataset.validation, n) for n in range(8)])

    return Stage(method.name, rounds, lambda p: (p, optimiser.init(_floats(p))), advance, validate)


def _batch_observer(
    method: Method, tuning: Tuning, corpus: Corpus | None
) -> Callable[[Any, list[Example]], Any]:
    """A function from parameters and mixtures to their evidence, stacked along a first axis."""
    observe_one = functools.partial(tuning.observe, method.settings)
    prepared = index = None

    @jax.jit
    def observe_batch(params: Any, index: Any, clips: Clip, barred: Array) -> Any:
        return _map(functools.partial(observe_one, params, index), clips, barred)

    def observe(params: Any, examples: list[Example]) -> Any:
        nonlocal prepared, index
        if prepared is not None and tuning.refresh:
            prepared = tuning.refresh(method.settings, params, prepared)
        elif index is None and method.prepare and corpus:
            prepared = None  # The old features make room for the new.
            prepared = method.prepare(method.settings, params, corpus)
            index = tuning.index(method.settings, prepared) if tuning.index else None
        rows = [
            (pad(each.mixture.noisy), speaker_number(corpus, each.speaker)) for each in examples
        ]
        if index is None:
            return _stack([observe_one(params, prepared, *row) for row in rows])
        prepared = None  # The index serves from now on.
        return observe_batch(params, index, *_stack(rows))

    return observe


def _map(function: Callable[..., Any], *rows: Any) -> Any:
    """An accelerator takes the rows side by side. A CPU is quicker with one row in its cache."""
    if jax.default_backend() == "cpu":
        return jax.lax.map(lambda row: function(*row), rows)
    return jax.vmap(function)(*rows)


@jax.jit
def _stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


def _floats(params: Any) -> Any:
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), params)
