"""Mel power, deltas and MFCCs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np

from wmjax.signal.stft import GRID, RATE, Grid

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

BANDS = 40


def band_edges(bands: int = BANDS) -> Float[np.ndarray, " edges"]:
    """`bands + 2` frequencies in Hz, evenly spaced in HTK mels from 0 to half the rate."""
    return 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), bands + 2))


def filterbank(bands: int = BANDS, grid: Grid = GRID) -> Float[np.ndarray, "bands bins"]:
    """HTK triangles of height 1."""
    return _triangles(band_edges(bands), grid)[1:-1]


def interpolation(bands: int = BANDS, grid: Grid = GRID) -> Float[np.ndarray, "bands bins"]:
    """The matrix that takes values at the bands' centres to the bins, flat beyond the ends."""
    return _triangles(band_edges(bands)[1:-1], grid)


def _triangles(peaks: Float[np.ndarray, " peaks"], grid: Grid) -> Float[np.ndarray, "peaks bins"]:
    hertz = grid.hertz()
    return np.array([np.interp(hertz, peaks, row) for row in np.eye(len(peaks))], np.float32)


def mel_power(
    power: Float[Array, "... bins"], bands: int = BANDS, grid: Grid = GRID
) -> Float[Array, "... bands"]:
    return jnp.matmul(power, filterbank(bands, grid).T, precision="highest")


def deltas(
    features: Float[Array, "frames bands"],
    *,
    reach: int = 2,
    first: ArrayLike = 0,
    last: ArrayLike | None = None,
) -> Float[Array, "frames bands"]:
    """Regression slopes over `reach` frames on each side.

    The frames `first` and `last` are repeated beyond themselves. Give one of each for every
    frame when `features` holds several sentences.
    """
    time = jnp.arange(features.shape[0])
    last = features.shape[0] - 1 if last is None else last
    lags = range(1, reach + 1)
    rise = sum(
        lag * (features[jnp.minimum(time + lag, last)] - features[jnp.maximum(time - lag, first)])
        for lag in lags
    )
    return jnp.asarray(rise) / (2 * sum(lag**2 for lag in lags))


def with_deltas(
    features: Float[Array, "frames bands"], *, first: ArrayLike = 0, last: ArrayLike | None = None
) -> Float[Array, "frames 3*bands"]:
    """Append the deltas and the delta-deltas."""
    delta = deltas(features, first=first, last=last)
    return jnp.concatenate([features, delta, deltas(delta, first=first, last=last)], axis=1)


def mfcc(
    mel: Float[Array, "... bands"], *, count: int = 13, floor: float = 1e-10
) -> Float[Array, "... count"]:
    """The orthonormal DCT-II of mel power in dB."""
    bands = mel.shape[-1]
    basis = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(count)))
    basis = (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)
    return jnp.matmul(10 * jnp.log10(jnp.maximum(mel, floor)), basis, precision="highest")


def across_bands(knots: Float[ArrayLike, " knots"], bands: int) -> Float[Array, " bands"]:
    """Interpolate values given at evenly spaced points, from the first band to the last."""
    values = jnp.asarray(knots)
    return jnp.interp(np.linspace(0, 1, bands), np.linspace(0, 1, len(values)), values)
