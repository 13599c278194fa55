"""The two stages that train `learned`."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.methods import fused, learned
from wmjax.network.features import NETWORK_GRID
from wmjax.network.guide import advise, heeded
from wmjax.network.network import denoise
from wmjax.signal.clip import pad
from wmjax.training.descent import STEPS, descent_stage
from wmjax.training.losses import speech_loss
from wmjax.training.supply import SAMPLES
from wmjax.training.tuner import speaker_number

if TYPE_CHECKING:
    from jaxtyping import Array

    from wmjax.corpus.corpus import Corpus
    from wmjax.estimate.matching import Settings
    from wmjax.methods.learned import LearnedParams
    from wmjax.simulate.mixing import Mixture
    from wmjax.training.course import Stage
    from wmjax.training.supply import Example, Supply

NETWORK_ROUNDS, GUIDE_ROUNDS, BATCH, RATE = 700, 16, 4, 0.006
_PASSES = 3
_VALIDATION_BATCHES = 24


def network_stage(
    supply: Supply, *, rounds: int = NETWORK_ROUNDS, batch: int = BATCH, rate: float = RATE
) -> Stage:
    """Train the network alone, on each mixture once. Nothing is searched."""
    return descent_stage(
        "network",
        _network_loss,
        lambda _, number: [supply.training(number, i).mixture for i in range(STEPS * batch)],
        lambda _: [supply.validation(i).mixture for i in range(_VALIDATION_BATCHES * batch)],
        rounds=rounds,
        batch=batch,
        rate=rate,
    )


def guide_stage(
    settings: Settings,
    corpus: Corpus,
    supply: Supply,
    *,
    without: Collection[str] = (),
    rounds: int = GUIDE_ROUNDS,
    batch: int = BATCH,
    rate: float = RATE,
) -> Stage:
    """Train the guide, and hold the network. Each mixture is searched once and used three times.

    A guide that starts as `new_guide(without=without)` never heeds those hints.
    """
    pool: dict[tuple[Any, int], tuple[Mixture, np.ndarray]] = {}

    def searched(params: LearnedParams, draw: Callable[[int], Example], numbers: Any) -> list[Any]:
        if missing := [number for number in numbers if (draw, number) not in pool]:
            prepared = fused.prepare(settings, params.fused, corpus)
        for number in dict.fromkeys(missing):
            mixture, speaker = draw(number)
            barred = speaker_number(corpus, speaker)
            evidence = fused.observe(settings, params.fused, prepared, pad(mixture.noisy), barred)
            hints = np.asarray(learned.hints(settings, params.fused, evidence))
            pool[draw, number] = mixture, hints * heeded(without)
        return [pool[draw, number] for number in numbers]

    def training(params: LearnedParams, number: int) -> list[Any]:
        count = STEPS * batch
        numbers = (number * count + np.arange(count)) % (rounds * count // _PASSES)
        return searched(params, supply.training, numbers)

    return descent_stage(
        "guide",
        _guide_loss,
        training,
        lambda params: searched(params, supply.validation, range(min(rounds, 12) * batch)),
        rounds=rounds,
        batch=batch,
        rate=rate / 3,
    )


def _network_loss(params: LearnedParams, mixtures: Mixture, advice: Array | None = None) -> Array:
    live = jnp.ones((len(mixtures.noisy), NETWORK_GRID.frames(SAMPLES)), bool)
    estimates = denoise(params.network, mixtures.noisy, live, advice, unroll=advice is None)
    return jax.vmap(speech_loss)(mixtures.clean, estimates).mean()


def _guide_loss(params: LearnedParams, examples: tuple[Mixture, Array]) -> Array:
    return _network_loss(params, examples[0], advise(params.guide, examples[1]))
