"""The generalised subspace filter for coloured noise (Hu and Loizou, 2003).

The sizes and values are those of the authors' program. Two departures: Hann windows replace
Hamming ones, so that a filter of one returns the input; and the noise's covariance is loaded at
-50 dB, so that float32 can factor it.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular, toeplitz

from wmjax.signal import frames
from wmjax.signal.stft import HALF_OVERLAP, Grid, overlap_add

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

FRAMES = HALF_OVERLAP
"""Each 32 ms frame has one filter,"""
VECTORS = Grid(window=64, hop=32, size=64)
"""which it applies to its 4 ms vectors."""

_TAPERS = 16
_OPENING = 7
_LOADING = 1e-5
_SNR_RANGE_DB = -5.0, 20.0

_dot = functools.partial(jnp.matmul, precision="highest")


class Params(NamedTuple):
    """The filter's parameters.

    Attributes:
        threshold: A frame with less than this times the noise's power is noise.
        averaging: The noise's forgetting factor in such a frame.
        strongest: The Lagrange multiplier mu at an SNR of -5 dB and below.
        weakest: mu at 20 dB and above. One gives the Wiener filter.
    """

    threshold: ArrayLike = 1.2
    averaging: ArrayLike = 0.98
    strongest: ArrayLike = 5.0
    weakest: ArrayLike = 1.0


def subspace_filter(params: Params, audio: Float[Array, " samples"]) -> Float[Array, " samples"]:
    """Enhance a signal whose first 120 ms are noise."""
    count = FRAMES.frames(len(audio))
    windows = _cut(jnp.pad(audio, (FRAMES.hop, FRAMES.size)), count, FRAMES)
    lags = jax.lax.map(autocorrelation, windows)
    vectors = 2 * FRAMES.size // VECTORS.size - 1

    def synthesise(pieces: Array) -> Array:
        return overlap_add(pieces * VECTORS.taper(), VECTORS.hop) * FRAMES.taper()

    def enhance(window: Array, noisy: Array, noise: Array) -> Array:
        return synthesise(_dot(_cut(window, vectors, VECTORS), estimator(params, noisy, noise).T))

    def step(noise: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        window, noisy = now
        audible = frames.sounding(noisy)
        absent = audible & (noisy[0] <= params.threshold * noise[0])
        noise += absent * (1 - params.averaging) * (noisy - noise)
        return noise, jax.lax.cond(audible, enhance, lambda *_: 0 * window, window, noisy, noise)

    enhanced = jax.lax.scan(step, frames.opening(lags, _OPENING).mean(0), (windows, lags))[1]
    weights = jnp.broadcast_to(synthesise(jnp.ones((vectors, VECTORS.size))), enhanced.shape)
    kept = slice(FRAMES.hop, FRAMES.hop + len(audio))
    return overlap_add(enhanced, FRAMES.hop)[kept] / overlap_add(weights, FRAMES.hop)[kept]


def autocorrelation(window: Float[Array, " size"]) -> Float[Array, " order"]:
    """The mean of the autocorrelations under orthonormal sine tapers."""
    size = len(window)
    angles = np.pi / (size + 1) * np.outer(np.arange(1, _TAPERS + 1), np.arange(1, size + 1))
    tapers = np.pad(np.sin(angles), [(0, 0), (0, VECTORS.size)])
    later = np.arange(VECTORS.size)[:, None] + np.arange(size)
    weights = 2 / (size + 1) * np.mean(tapers[:, None, :size] * tapers[:, later], 0)
    padded = jnp.pad(window, (0, VECTORS.size))
    return _dot(padded[later] * jnp.asarray(weights, window.dtype), window)


def estimator(
    params: Params, noisy: Float[Array, " order"], noise: Float[Array, " order"]
) -> Float[Array, "order order"]:
    """The matrix H, from the autocorrelations of the noisy speech and of the noise.

    It diagonalises both covariances at once, and gives each direction whose SNR is lambda the
    gain lambda / (lambda + mu).
    """
    identity = jnp.eye(len(noise), dtype=noise.dtype)
    loading = _LOADING * noise[0] + 1e-10 * noisy[0]
    colour = jnp.linalg.cholesky(toeplitz(noise) + loading * identity)
    whiten = solve_triangular(colour, identity, lower=True)
    ratios, directions = jnp.linalg.eigh(_dot(_dot(whiten, toeplitz(noisy)), whiten.T))
    snrs = jnp.maximum(ratios - 1, 0)
    ends = jnp.array([params.strongest, params.weakest])
    mu = jnp.interp(frames.decibels(snrs.mean()), jnp.array(_SNR_RANGE_DB), ends)
    return _dot(_dot(colour, directions * (snrs / (snrs + mu))), _dot(directions.T, whiten))


def _cut(signal: Array, count: int, grid: Grid) -> Array:
    """The first `count` pieces of a signal, each overlapping the next by half."""
    halves = signal[: (count + 1) * grid.hop].reshape(-1, grid.hop)
    return jnp.concatenate([halves[:-1], halves[1:]], axis=1)
