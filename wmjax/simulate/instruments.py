"""A small synthesiser: things that ring, a sampler to play them, and a buzzing oscillator."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np

from wmjax.signal.stft import RATE
from wmjax.simulate.acoustics import amplitude, colour, hertz, seconds, unit
from wmjax.simulate.draws import Draws, interpolate

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_RING = 32_768
_PARTIALS = 20
_SCALE = np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16, 17, 19, 21, 23, 24], np.float32)


def _ring(frequencies: Array, weights: Array, decays: Array) -> Float[Array, " samples"]:
    """A sum of damped sinusoids, each a pole in the spectrum. Decays are per second."""
    offset = 2 * np.pi * (hertz(_RING // 2 + 1) - frequencies[:, None])
    weights = jnp.where(frequencies < 0.48 * RATE, weights, 0)
    height = weights[:, None] / (decays[:, None] ** 2 + offset**2)
    spectrum = jnp.sum(height * offset, 0) + 1j * jnp.sum(height * decays[:, None], 0)
    return unit(jnp.fft.irfft(spectrum, _RING))


def note(rng: Draws) -> Float[Array, " samples"]:
    """The top note of a string, pipe, bar or beeper."""
    number = jnp.arange(1, _PARTIALS + 1, dtype=jnp.float32)
    stretch = jnp.where(rng.chance(0.2), rng.uniform(1, 1.8), rng.uniform(1, 1.004))
    hollow = jnp.where(rng.chance(0.25) & (number % 2 == 0), 0.05, 1)
    weights = hollow * number ** -rng.uniform(0.2, 2.5) * amplitude(rng.uniform(-8, 8, _PARTIALS))
    decays = rng.log_uniform(0.4, 12) * number ** rng.uniform(0, 0.9)
    return _ring(rng.log_uniform(180, 2400) * number**stretch, weights, decays)


def knock(rng: Draws, white: Float[Array, " samples"]) -> Float[Array, " ring"]:
    """A click, thud, drum or dish: a burst of noise, and partials that ring on."""
    frequencies = rng.log_uniform(60, 2500) * rng.log_uniform(1, 10, _PARTIALS)
    decays = rng.log_uniform(6, 120) * rng.log_uniform(0.5, 2, _PARTIALS)
    partials = _ring(frequencies, amplitude(rng.uniform(-30, 0, _PARTIALS)), decays)
    burst = jnp.fft.rfft(white, _RING) * colour(rng, _RING // 2 + 1, 14)
    burst = jnp.fft.irfft(burst) * jnp.exp(-seconds(_RING) * rng.log_uniform(8, 500))
    return unit(unit(burst) + amplitude(rng.uniform(-20, 15)) * partials)


def rhythm(
    rng: Draws, samples: int, beat: ArrayLike, density: ArrayLike, jitter: ArrayLike = 0.0
) -> tuple[Array, Array]:
    """Start events on some of the beats, late by up to `jitter` of a beat.

    Returns each sample's event, numbered below 64, and the seconds since that began.
    """
    beats = jnp.arange(64)
    struck = rng.chance(density, 64) | (beats == 0)
    latest = jnp.max(jnp.where(struck & (beats <= beats[:, None]), beats, 0), 1)
    onsets = beats + jitter * rng.uniform(0, 1, 64)
    time = (seconds(samples) / beat + 2) % 64
    now = time.astype(jnp.int32)
    event = latest[jnp.maximum(now - (time < onsets[now]), 0)]
    return event, jnp.maximum(time - onsets[event], 0) * beat


def melody(rng: Draws) -> Float[Array, " 64"]:
    """A pitch for each event, on a major scale, as a ratio of 1/4 to 1."""
    degrees = rng.uniform(0, 7) + rng.uniform(0, 8, 64)
    return jnp.exp2(jnp.asarray(_SCALE)[degrees.astype(jnp.int32)] / 12 - 2)


def play(sound: Float[Array, " ring"], position: Float[Array, " samples"]) -> Array:
    """Read a sound at times in seconds, and silence past its end."""
    return jnp.where(position * RATE < _RING - 1, interpolate(sound, position * RATE), 0)


def buzz(pitch: Float[Array, " samples"]) -> Float[Array, " samples"]:
    """Equal harmonics of a moving pitch in Hz (Dirichlet's kernel). They fade before they alias."""
    half = np.pi * (jnp.cumsum(pitch / RATE) % 1 - 0.5)
    fitting = jnp.maximum(0.5 * RATE / pitch - 1, 1)
    width = 2 * jnp.floor(fitting) + 1
    near = jnp.abs(half) < 1e-5
    whole = jnp.where(near, width, jnp.sin(width * half) / jnp.where(near, 1, jnp.sin(half))) - 1
    return unit(whole + 2 * (fitting % 1) * jnp.cos((width + 1) * half))
