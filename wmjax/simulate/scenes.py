"""Who speaks when, in which noise: one training example from a bank and a number."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.simulate import cuts
from wmjax.simulate.acoustics import amplitude
from wmjax.simulate.draws import Draws
from wmjax.simulate.faults import with_faults
from wmjax.simulate.mixing import Mixture, MixtureConfig, Sources, mix, mix_high_band
from wmjax.simulate.speech import SAMPLES

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike

    from wmjax.simulate.bank import Bank


def noisy_speech(
    bank: Bank, key: Array, number: ArrayLike, config: MixtureConfig, pieces: int
) -> tuple[Mixture, Array]:
    """One or two talkers, who may pause, and the first one's number. Every talker is kept."""
    choices, acoustics, faults = jax.random.split(jax.random.fold_in(key, number), 3)
    rng, samples = Draws(choices, 256), pieces * SAMPLES
    rows = bank.choose(rng, bank.shelves.speech.audio, 2)
    styled = rng.chance(config.styles, 2)
    talkers = jnp.stack(
        [
            cuts.in_style(rng, bank, cuts.spoken(rng, bank, row, samples)[0], styled[i])
            for i, row in enumerate(rows)
        ]
    )

    in_turns = rng.chance(1 - (1 - config.turns) ** pieces)
    at_once = ~in_turns & rng.chance(config.overlap)
    below = jnp.where(in_turns, 25 * rng.uniform() ** 1.5, at_once * rng.uniform(0, 15))
    order = jnp.where(rng.chance(0.5), (turns := cuts.turns(rng, samples)), turns[::-1])
    gains = jnp.where(in_turns, order, jnp.stack([True, at_once])[:, None])
    speech = talkers * gains * amplitude(-below * np.array([[0], [1]]))
    lift = jnp.where(at_once, below + 4, 0.7 * below)
    lift = jnp.maximum(lift, cuts.STYLE_LIFT * (styled[0] | styled[1] & (in_turns | at_once)))

    speechless = rng.chance(config.speechless)
    paused = rng.chance(1 - (1 - config.pauses) ** pieces)
    speech *= ~speechless * jnp.where(paused, cuts.pause(rng, samples), 1)
    # Voices with nobody in front of them may be the very thing that was recorded. They are noise
    # only when they lie well below the level of the recording's speech.
    crowded = rng.chance(jnp.where(speechless, config.crowds, 0.35 * paused * (pieces > 1)))
    noises = cuts.noise_layers(rng, bank, pieces, vocal=~speechless | crowded)
    noises = noises.at[0].set(jnp.where(crowded, cuts.crowd(rng, bank, pieces), noises[0]))
    snr = jnp.where(crowded, rng.uniform(4, 20), cuts.snr(rng, config)) + ~speechless * lift

    clipped, faint, quiet = (rng.chance(x) for x in (config.clipping, config.faint, config.distant))
    drop = quiet * ~speechless * rng.uniform(4, 26)
    snr += jnp.maximum(
        ~crowded * (faint | clipped & rng.chance(0.6)) * rng.uniform(12, 28), drop / 3
    )
    alone = ~crowded & rng.chance(0.5)
    clean, noisy = mix(acoustics, Sources(speech, noises, cuts.room(rng, bank), snr, alone), config)
    mixture = Mixture(clean.sum(0) * amplitude(-drop), noisy * amplitude(-drop))
    return with_faults(faults, mixture, config, clipped), bank.shelves.speech.speaker[rows[0]]


def high_band_speech(
    bank: Bank, key: Array, number: ArrayLike, config: MixtureConfig, pieces: int
) -> tuple[Mixture, Array]:
    """One talker at 48 kHz, with noise above 8 kHz, and the talker's number."""
    choices, acoustics = jax.random.split(jax.random.fold_in(key, number))
    rng = Draws(choices, 256)
    row = bank.choose(rng, bank.shelves.speech.audio)
    speech, noises = (
        cuts.spoken(rng, bank, row, pieces * SAMPLES)[0],
        cuts.noise_layers(rng, bank, pieces),
    )
    return mix_high_band(acoustics, speech, noises), bank.shelves.speech.speaker[row]


def recorded_pair(
    bank: Bank, key: Array, number: ArrayLike, config: MixtureConfig, pieces: int
) -> tuple[Mixture, Array]:
    """A cut of a clean and a noisy recording at a new level, from rows of `(pairs, speakers)`."""
    rng, (pairs, speakers) = Draws(jax.random.fold_in(key, number), 8), bank.shelves
    row, length = bank.choose(rng, pairs), pairs.shape[1]
    clean, noisy = cuts.cut(pairs, row, cuts.index(rng, length), pieces * SAMPLES, length).T
    level = amplitude(rng.uniform(-4, 4)) / (noisy.std() + 1e-9)
    return Mixture(level * clean, level * noisy), speakers[row]
