"""Training a network with Muon."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import optax

from wmjax.network.grow import grow
from wmjax.network.network import Network, apply, enrol, without_infrasound
from wmjax.simulate.talkers import Extraction
from wmjax.training.loop import Stage
from wmjax.training.losses import extraction_loss, speech_loss, treble_loss

if TYPE_CHECKING:
    from jaxtyping import Array

    from wmjax.simulate.dataset import Dataset, Example
    from wmjax.simulate.mixing import Mixture
    from wmjax.training.config import StageConfig, TrainConfig

Loss = Callable[[jax.Array, jax.Array], jax.Array]

STEPS = 25
"""The steps in a round."""

_WARM_STEPS, _LONG, _VALIDATION_BATCHES = 100, 4, 48


def network_stage(
    config: StageConfig, dataset: Dataset, *, loss: Loss | None = None, first: int = 0
) -> Stage:
    """Train one network of a method's parameters, grown to `config.model` if it is smaller.

    Args:
        loss: `loss(clean, estimate)` for one mixture, in place of the usual one.
        first: The number of the first mixture, so that each stage has new ones.
    """
    train, part = config.train, config.part
    usual = treble_loss if part == "treble" else functools.partial(speech_loss, config=train.loss)

    def batch_loss(network: Network, batch: Any) -> Array:
        clean = without_infrasound(network.config, batch.clean)
        enrolment = enrol(network, batch.sample) if network.retrievals else None
        estimate = apply(network, batch.noisy, enrolment=enrolment, unroll=True)
        if isinstance(batch, Extraction) and not loss:
            extraction = functools.partial(extraction_loss, config=train.loss)
            return jax.vmap(extraction)(clean, estimate, batch.overlapped).mean()
        return jax.vmap(loss or usual)(clean, estimate).mean()

    optimiser = _optimiser(train)
    measure = jax.jit(batch_loss)

    def drawn(draw: Callable[..., Example], numbers: Iterable[int], pieces: int) -> Mixture:
        mixtures = [draw(number, train.mixture, pieces).mixture for number in numbers]
        return jax.tree.map(lambda *each: np.stack(each), *mixtures)

    @jax.jit
    def gradient(network: Network, group: Mixture) -> tuple[Array, Network]:
        value, grad = jax.value_and_grad(batch_loss)(network, group)
        return value, optax.clip_by_global_norm(train.clip).update(grad, optax.EmptyState())[0]

    @jax.jit
    def descend(network: Network, state: Any, grads: Sequence[Network]) -> tuple[Any, Any]:
        total = functools.reduce(optax.tree.add, grads)
        updates, state = optimiser.update(total, state, network)
        return optax.apply_updates(network, updates), state

    def start(params: Any) -> tuple[Any, Any]:
        network = grow(getattr(params, part), config.model)
        return params._replace(**{part: network}), jax.jit(optimiser.init)(network)

    def advance(params: Any, state: Any, number: int) -> tuple[Any, Any, float]:
        stretch = _LONG if int((number + 1) * train.long) > int(number * train.long) else 1
        size, network = max(train.batch // stretch, 1), getattr(params, part)
        losses: list[Array] = []

        def work(numbers: np.ndarray) -> tuple[Array, Network]:
            group = drawn(dataset.training, numbers.tolist(), train.pieces * stretch)
            return jax.block_until_ready(gradient(network, group))

        steps = first + number * STEPS * train.batch + np.arange(STEPS * size).reshape(STEPS, size)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for step in steps:
                groups = np.array_split(step, min(train.groups, size))
                values, grads = zip(*pool.map(work, groups), strict=True)
                network, state = descend(network, state, grads)
                losses += values
        return params._replace(**{part: network}), state, float(np.mean(losses))

    @functools.cache
    def held_out() -> list[Mixture]:
        numbers = np.arange(_VALIDATION_BATCHES * train.batch).reshape(-1, train.batch).tolist()
        return [drawn(dataset.validation, each, train.pieces) for each in numbers]

    def validate(params: Any) -> float:
        return float(np.mean([measure(getattr(params, part), batch) for batch in held_out()]))

    return Stage(config.name, train.rounds, start, advance, validate)


def schedule(train: TrainConfig) -> optax.Schedule:
    """Warm up, hold, and fall in a straight line."""
    steps = train.rounds * STEPS
    warm = min(_WARM_STEPS, steps // 10)
    falling = min(round(train.decay * steps), steps - warm)
    rise = optax.linear_schedule(train.rate / warm, train.rate, warm)
    fall = optax.linear_schedule(train.rate, train.rate * train.last_rate, falling)
    return optax.join_schedules([rise, fall], [steps - falling])


def _optimiser(train: TrainConfig) -> optax.GradientTransformation:
    def matrices(weights: Any) -> Any:
        """Muon takes the last two axes of every array but the biases, which are left to Adam."""
        axes = optax.contrib.MuonDimensionNumbers(-2, -1)
        return jax.tree.map_with_path(
            lambda path, _: None if jax.tree_util.keystr(path).endswith("bias") else axes, weights
        )

    muon = optax.contrib.muon(
        schedule(train),
        beta=0.93,
        weight_decay=train.weight_decay,
        adam_b2=0.99,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=matrices,
    )
    return optax.chain(optax.clip_by_global_norm(train.clip), muon)
