"""Random cuts from a bank, and the gains that make talkers pause and take turns."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
import numpy as np

from wmjax.signal.stft import RATE
from wmjax.simulate.acoustics import amplitude, seconds, unit
from wmjax.simulate.draws import Draws
from wmjax.simulate.mixing import LAYERS, MixtureConfig
from wmjax.simulate.noise import KINDS, VOCAL
from wmjax.simulate.speech import SAMPLES, Speech

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float, Int

    from wmjax.simulate.bank import Bank

RECORDED = len(KINDS)
"""The kind of a noise that was cut from a user's recording."""
STYLE_LIFT = 5.0
"""The dB by which the SNR rises for restyled speech."""
_CROWD = 12


class Shelves(NamedTuple):
    """The rows of a bank. `kinds` are those of `noises`, and each room is heard from two places."""

    speech: Speech
    styled: Float[Array, "voices longer"]
    noises: Float[Array, "noises piece"]
    kinds: Int[Array, " noises"]
    rooms: Float[Array, "rooms 2 taps"]


def index(rng: Draws, count: ArrayLike, *shape: int) -> Array:
    return rng.uniform(0, count, *shape).astype(jnp.int32)


def cut(shelf: Array, rows: Array, starts: Array, samples: int, length: ArrayLike) -> Array:
    """Stretches of rows, which start again after `length` samples."""
    steps = jnp.expand_dims(jnp.arange(samples), range(starts.ndim))
    return shelf[rows[..., None], (starts[..., None] + steps) % length].astype(jnp.float32)


def spoken(rng: Draws, bank: Bank, row: Array, samples: int) -> tuple[Array, Array]:
    """A cut with an RMS of one, and 3 s from elsewhere in the row.

    Each is the first of a few tries that holds speech, since a pause alone would be turned up.
    """
    audio, length = bank.shelves.speech.audio, bank.shelves.speech.length[row]

    def speaking(starts: Array, samples: int) -> Array:
        glimpses = audio[row, (starts[:, None] + np.arange(0, samples, 97)[None]) % length]
        return starts[jnp.argmax(jnp.minimum(glimpses.astype(jnp.float32).std(1), 0.5))]

    start = speaking(index(rng, length, 4), samples)
    spare = jnp.maximum(length - samples - SAMPLES, 0)
    other = speaking(start + samples + index(rng, spare, 4), SAMPLES)
    return unit(cut(audio, row, start, samples, length)), unit(
        cut(audio, row, other, SAMPLES, length)
    )


def in_style(rng: Draws, bank: Bank, speech: Array, styled: Array) -> Array:
    voices = bank.shelves.styled
    length = voices.shape[1]
    start = index(rng, max(length - len(speech), 0))
    return jnp.where(
        styled, unit(cut(voices, bank.choose(rng, voices), start, len(speech), length)), speech
    )


def turns(rng: Draws, samples: int) -> Float[Array, "2 samples"]:
    """The gains of one talker and then another, after a gap or with an overlap."""
    time = seconds(samples) - samples / RATE * rng.uniform(0.25, 0.75)
    return jnp.clip(20 * jnp.stack([-time, time + rng.uniform(-0.3, 0.5)]), 0, 1)


def pause(rng: Draws, samples: int) -> Float[Array, "1 samples"]:
    """A gain that silences up to three quarters of a mixture, anywhere in it."""
    whole = samples / RATE
    distance = abs(seconds(samples) - whole * rng.uniform(0.15, 0.85))
    return jnp.clip(20 * (distance - whole * rng.uniform(0.1, 0.37)), 0, 1)[None]


def snr(rng: Draws, config: MixtureConfig) -> Array:
    return rng.uniform(-5, jnp.where(rng.chance(config.low_snr), 10, 30))


def room(rng: Draws, bank: Bank) -> Float[Array, "2 taps"]:
    return bank.shelves.rooms[bank.choose(rng, bank.shelves.rooms)].astype(jnp.float32)


def noise_layers(
    rng: Draws, bank: Bank, pieces: int, vocal: ArrayLike = np.True_
) -> Float[Array, "layers samples"]:
    voices = np.array([*map(KINDS.index, VOCAL), RECORDED])
    allowed = vocal | ~jnp.isin(bank.shelves.kinds, voices)
    return _layers(rng, bank, LAYERS, pieces, allowed)


def _layers(
    rng: Draws, bank: Bank, count: int, pieces: int, allowed: ArrayLike
) -> Float[Array, "count samples"]:
    """Sources of noise. In a long mixture each may give way to another."""
    rows = bank.choose(rng, bank.shelves.noises, count, pieces, allowed=allowed)
    changes = jnp.cumsum(rng.chance(0.1, count, pieces), axis=1)
    rows = jnp.take_along_axis(rows, changes - changes[:, :1], 1)
    cuts = cut(bank.shelves.noises, rows, index(rng, SAMPLES, count, pieces), SAMPLES, SAMPLES)
    return cuts.reshape(count, -1)


def crowd(rng: Draws, bank: Bank, pieces: int) -> Float[Array, " samples"]:
    """Babble from the bank, or six to twelve clear voices, which sound most like speech."""
    audio = bank.shelves.speech.audio
    rows = bank.choose(rng, audio, _CROWD)
    gains = (jnp.arange(_CROWD) < rng.uniform(5, _CROWD)) * amplitude(rng.uniform(-5, 0, _CROWD))
    starts = index(rng, audio.shape[1] - min(pieces * SAMPLES, audio.shape[1]), _CROWD)
    clear = gains @ cut(audio, rows, starts, pieces * SAMPLES, audio.shape[1])
    babble = _layers(rng, bank, 1, pieces, bank.shelves.kinds == KINDS.index("babble"))[0]
    return jnp.where(rng.chance(0.35), clear, babble)
