"""Mixing speech with noise, through random channels."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.signal import safe
from wmjax.signal.stft import power
from wmjax.simulate.acoustics import POINTS, amplitude, colour, low_pass, spread
from wmjax.simulate.dice import Dice

if TYPE_CHECKING:
    from jaxtyping import Array, Float

LAYERS = 3
"""A mixture's noise is a scene of this many sources: one in front, the others behind it."""
CLEAN_SHARE = 0.08


class Mixture(NamedTuple):
    clean: Float[Array, "*mixtures samples"]
    noisy: Float[Array, "*mixtures samples"]


@jax.jit
def mix(
    key: Array, speech: Float[Array, " samples"], noises: Float[Array, "layers samples"]
) -> Mixture:
    """Mix at -5 to 25 dB, the low end more often, or leave the speech clean.

    Each source gets its own colouring, and some mixtures lose their high or low frequencies.
    The noisy signal's RMS is within 4 dB of one.
    """
    dice, samples, layers = Dice(key, 1024), speech.shape[0], noises.shape[0]
    top = low_pass(POINTS, dice.uniform(3400, 7800), 24)
    bottom = low_pass(POINTS, dice.log_uniform(60, 350), -3)
    channel = jnp.where(dice.chance(0.1), top, 1) * jnp.where(dice.chance(0.12), bottom, 1)

    def heard(source: Array, depth: float) -> Array:
        response = channel * colour(dice, POINTS, dice.uniform(0, depth))
        return _normalised(jnp.fft.rfft(source) * spread(response, samples // 2 + 1))

    clean, noise = heard(speech, 7), heard(noises[0], 7)
    behind = dice.chance(0.55, layers - 1) * amplitude(dice.uniform(-22, 0, layers - 1))
    for weight, source in zip(behind, noises[1:], strict=True):
        noise += weight * heard(source, 7)
    snr = jnp.where(dice.chance(0.55), dice.uniform(-5, 10), dice.uniform(-5, 25))
    noisy = clean + jnp.where(dice.chance(CLEAN_SHARE), 0, amplitude(-snr)) * _normalised(noise)
    clean, noisy = jnp.fft.irfft(clean, samples), jnp.fft.irfft(noisy, samples)
    level = safe.divide(amplitude(dice.uniform(-4, 4)), safe.root(jnp.mean(noisy**2)))
    return Mixture(level * clean, level * noisy)


def _normalised(spectrum: Array) -> Array:
    return spectrum * safe.divide(1.0, safe.root(power(spectrum).mean()))
