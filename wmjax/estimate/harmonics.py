"""The pitch's harmonics, which forty mel bands are too coarse to show."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.signal import safe
from wmjax.signal.stft import GRID, RATE, neighbour_mean

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_HERTZ = GRID.hertz()
_PERIODS = np.arange(36, 220) / RATE
"""Pitches from 73 to 444 Hz."""

VOICED_BAND = (1 / (1 + (_HERTZ / 2200) ** 4)).astype(np.float32)
"""Weights on the bins in which harmonics stand clear of each other."""

_COMBS = (VOICED_BAND * np.cos(2 * np.pi * _PERIODS[:, None] * _HERTZ)).astype(np.float32)


def comb(speech: Float[Array, "frames bins"], sharpness: ArrayLike) -> Float[Array, "frames bins"]:
    """A ripple that peaks on each frame's harmonics, and is flat in a frame that has none.

    Every pitch's comb is correlated with the magnitudes, and the combs are averaged by a softmax
    of those correlations.
    """
    magnitude = safe.root(speech)
    mass = jnp.sum(magnitude * VOICED_BAND, axis=1, keepdims=True) + 1e-6
    fit = jnp.matmul(magnitude, _COMBS.T, precision="highest") / mass
    fit = 0.4 * fit + 0.6 * neighbour_mean(fit)
    return jnp.matmul(jax.nn.softmax(sharpness * fit) * fit, _COMBS, precision="highest")
