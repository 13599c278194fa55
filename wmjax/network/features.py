"""What the network hears. Arrays are frames first, then a batch of clips."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np

from wmjax.network.layers import product
from wmjax.network.recurrence import shifted
from wmjax.signal.stft import power

if TYPE_CHECKING:
    from jaxtyping import Array, Complex, Float

    from wmjax.network.timeline import Timeline

FEATURES = 8
"""The inputs for each subband."""

_FLOOR, _SILENCE = 1e-5, 1e-18
_RUMBLE = 80
_BLOCK, _REACH = 16, 64


def aligned(time: Timeline, spectrum: Complex[Array, "frames batch bins"], delay: int) -> Array:
    """An earlier frame, or a later one, less the turn that a tone at a bin's centre makes."""
    grid = time.config.grid
    turns = np.arange(grid.bins) * delay * grid.hop / grid.size
    return time.delay(spectrum, delay) * np.real_if_close(np.exp(2j * np.pi * (turns % 1)))


def spectral_features(
    time: Timeline, spectrum: Complex[Array, "frames batch bins"]
) -> Float[Array, "frames batch bands inputs"]:
    """Each subband's level, its height over the noise floor, and its phase's slopes.

    The slope in time tells a harmonic's exact frequency; that across bins, a pulse's instant.
    """
    config = time.config
    pool = config.to_subbands()
    powers = time.masked(product(power(spectrum), pool))
    scale = _running_power(time, spectrum) if config.tracking else 1.0
    powers, floor = powers / scale, _noise_floor(time, powers, _FLOOR * scale) / scale
    height = time.masked(1.4 * (_level(powers) - _level(floor)) - 0.3)
    level = _level(powers) - _below_peak(time, scale) if config.holding else _level(powers)
    features = [level, height, *(time.delay(height, each) for each in config.neighbours)]
    for neighbour in (aligned(time, spectrum, 1), -shifted(spectrum, 1, axis=2)):
        turn = spectrum * jnp.conj(neighbour) * (1 / scale)
        size = product(jnp.sqrt(power(turn) + 1e-14), pool) + 1e-6
        features += [product(part, pool) / size for part in (turn.real, turn.imag)]
    return jnp.concatenate([x.reshape(*x.shape[:2], config.bands, -1) for x in features], -1)


def _level(powers: Float[Array, "*rest subbands"]) -> Float[Array, "*rest subbands"]:
    """Log power of audio with an RMS near one, scaled to about the range of the other inputs."""
    return 0.25 * jnp.log(powers + _FLOOR) - 0.3


def _running_power(
    time: Timeline, spectrum: Complex[Array, "frames batch bins"]
) -> Float[Array, "frames batch 1"]:
    """About the mean square of the recent audio, above any rumble.

    The mean is of fourth roots, so that it follows a fall of 40 dB within three time constants.
    """
    grid = time.config.grid
    heard = grid.hertz(time.config.rate) > _RUMBLE
    weights = np.float32(2 / np.sum(grid.taper() ** 2) / heard.sum()) * heard[:, None]
    root = jnp.sqrt(jnp.sqrt(product(power(spectrum), weights) + _SILENCE))
    return (_nearby(time, root) / _nearby(time, jnp.ones_like(root))) ** 4


def _below_peak(time: Timeline, scale: Array | float) -> Float[Array, "frames batch 1"]:
    """How far the running power lies below its held peak, up to 26 dB, in the unit of `_level`."""
    root = jnp.sqrt(jnp.sqrt(scale))
    peak = time.hold(root, float(np.log(10)) / 4 / time.config.holding)
    return jnp.minimum(jnp.log(peak / root), 1.5)


def _noise_floor(
    time: Timeline, powers: Float[Array, "frames batch subbands"], least: Array | float
) -> Array:
    """The harmonic mean of smoothed power over about 160 frames, which the quiet ones decide."""
    delays = (1, 2, 3, 4) if time.config.causal else (-2, -1, 1, 2)
    smooth = sum((time.delay(powers, each) for each in delays), powers) / 5 + least
    return _nearby(time, jnp.ones_like(powers[..., :1])) / _nearby(time, 1 / smooth)


def _nearby(time: Timeline, values: Float[Array, "frames batch n"]) -> Array:
    """A weighted sum over frames: Gaussian, or exponential where the future is unknown."""
    if time.config.causal:
        return (
            time.recur(jnp.full_like(values, 1 / (time.config.tracking or _REACH)), values) + 1e-20
        )
    frames, blocks = len(values), -(-len(values) // _BLOCK)
    distance = np.arange(frames)[:, None] - _BLOCK * (np.arange(blocks) + 0.5)
    weights = np.exp(-0.5 * (distance / _REACH) ** 2).astype(np.float32)
    padded = jnp.pad(time.masked(values), [(0, blocks * _BLOCK - frames), (0, 0), (0, 0)])
    sums = padded.reshape(blocks, _BLOCK, -1).sum(1)
    return jnp.matmul(weights, sums).reshape(values.shape) + 1e-9
