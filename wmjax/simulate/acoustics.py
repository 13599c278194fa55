"""Random channels, and the echo around a source of noise."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np

from wmjax.signal import safe
from wmjax.signal.stft import RATE

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

    from wmjax.simulate.draws import Draws

POINTS = 513
"""A smooth response is computed at this many frequencies, and `spread` over the rest."""


def amplitude(decibels: ArrayLike) -> Array:
    return jnp.exp(jnp.asarray(decibels) * np.float32(np.log(10) / 20))


def unit(audio: Float[Array, " samples"]) -> Float[Array, " samples"]:
    """Scale to an RMS of one. Silence stays silent."""
    return safe.divide(audio, safe.root(jnp.mean(audio * audio)))


def seconds(samples: int) -> Float[Array, " samples"]:
    return jnp.arange(samples, dtype=jnp.float32) / RATE


def hertz(bins: int) -> Float[Array, " bins"]:
    return jnp.linspace(0, RATE / 2, bins, dtype=jnp.float32)


def colour(rng: Draws, bins: int, depth: ArrayLike) -> Float[Array, " bins"]:
    """A response that tilts, bends and ripples by about `depth` dB."""
    octaves = jnp.log2((hertz(bins) + 60) / 1000)
    tilt = rng.uniform(-0.35, 0.35) * octaves
    return amplitude(depth * (tilt + rng.curve(0.6 * octaves) + 0.4 * rng.curve(3 * octaves)))


def low_pass(bins: int, corner: ArrayLike, order: ArrayLike) -> Float[Array, " bins"]:
    """Butterworth's magnitude response. A negative order makes it a high-pass."""
    excess = 2 * order * jnp.log((hertz(bins) + 1) / corner)
    return jnp.exp(-0.5 * jnp.logaddexp(0, excess))


def poor_microphone(rng: Draws) -> Float[Array, " points"]:
    """A narrow band, coloured by 4 to 10 dB; or, two times in five, a telephone's."""
    bottom = low_pass(POINTS, rng.log_uniform(50, 320), -rng.uniform(1, 4))
    top = low_pass(POINTS, rng.uniform(3400, 10_000), rng.log_uniform(2, 24))
    telephone = low_pass(POINTS, rng.uniform(180, 380), -rng.uniform(2, 10))
    telephone *= low_pass(POINTS, rng.uniform(3200, 3900), rng.log_uniform(6, 60))
    coloured = bottom * top * colour(rng, POINTS, rng.uniform(4, 10))
    return jnp.where(rng.chance(0.4), telephone, coloured)


def spread(response: Float[Array, " points"], bins: int) -> Float[Array, " bins"]:
    """Interpolate a response to more bins."""
    each = -(-(bins - 1) // (response.shape[0] - 1))
    between = response[:-1, None] + jnp.diff(response)[:, None] * jnp.arange(each) / each
    fine = jnp.append(between.ravel(), response[-1])
    if fine.shape[0] == bins:
        return fine
    return fine[np.linspace(0, fine.shape[0] - 1, bins).round().astype(int)]


def filtered(
    audio: Float[Array, " samples"], response: Float[Array, " points"]
) -> Float[Array, " samples"]:
    """Apply a magnitude response, and scale to an RMS of one."""
    spectrum = jnp.fft.rfft(audio)
    return unit(jnp.fft.irfft(spectrum * spread(response, spectrum.shape[0]), audio.shape[0]))


def echo(
    rng: Draws, audio: Float[Array, " samples"], white: Float[Array, " samples"], wet: ArrayLike
) -> Float[Array, " samples"]:
    """Reverberate circularly, with the probability `wet`. The tail is made of `white` noise."""
    samples = audio.shape[0]
    bins = samples // 2 + 1
    tail = unit(white * amplitude(-60 * seconds(samples) / rng.log_uniform(0.15, 1.6)))
    diffuse = jnp.fft.rfft(tail) / np.float32(np.sqrt(samples))
    diffuse *= low_pass(bins, rng.log_uniform(1500, 8000), 1) * amplitude(rng.uniform(-12, 12))
    return jnp.fft.irfft(jnp.fft.rfft(audio) * (1 + rng.chance(wet) * diffuse), samples)
