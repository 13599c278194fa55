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
    """Space the mel bands evenly on the HTK scale, from 0 to 8000 Hz.

    Args:
        bands: The number of bands.

    Returns:
        Frequencies in Hz, of shape `[bands + 2]`: 0, each band's centre, and 8000.
    """
    return 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), bands + 2))


def filterbank(bands: int = BANDS, grid: Grid = GRID) -> Float[np.ndarray, "bands bins"]:
    """Make the mel filters, which are HTK triangles of height 1.

    Args:
        bands: The number of filters.
        grid: The STFT whose bins they weigh.

    Returns:
        The weights, of shape `[bands, bins]`.
    """
    return _triangles(band_edges(bands), grid)[1:-1]


def interpolation(bands: int = BANDS, grid: Grid = GRID) -> Float[np.ndarray, "bands bins"]:
    """Make the matrix that interpolates from the bands' centres to the bins.

    Args:
        bands: The number of mel bands.
        grid: The STFT whose bins are wanted.

    Returns:
        Weights of shape `[bands, bins]`. Bins beyond the outer centres take the nearest band.
    """
    return _triangles(band_edges(bands)[1:-1], grid)


def _triangles(peaks: Float[np.ndarray, " peaks"], grid: Grid) -> Float[np.ndarray, "peaks bins"]:
    hertz = grid.hertz()
    return np.array([np.interp(hertz, peaks, row) for row in np.eye(len(peaks))], np.float32)


def mel_power(
    power: Float[Array, "... bins"], bands: int = BANDS, grid: Grid = GRID
) -> Float[Array, "... bands"]:
    """Sum a power spectrum into mel bands.

    Args:
        power: The power of 16 kHz audio, of shape `[..., bins]`.
        bands: The number of mel bands.
        grid: The STFT that gave `power`.

    Returns:
        The power in each band, of shape `[..., bands]`.
    """
    return jnp.matmul(power, filterbank(bands, grid).T, precision="highest")


def deltas(
    features: Float[Array, "frames bands"],
    *,
    reach: int = 2,
    first: ArrayLike = 0,
    last: ArrayLike | None = None,
) -> Float[Array, "frames bands"]:
    """Compute each feature's slope in time, by linear regression.

    Args:
        features: An array of shape `[frames, bands]`.
        reach: The number of frames that the regression uses on each side.
        first: The index of the sentence's first frame, which is repeated before itself. If
            `features` holds several sentences, give an index for every frame.
        last: The same for the sentence's last frame. None is the last row.

    Returns:
        The slopes, in the shape of `features`.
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
    """Append the deltas and the delta-deltas to features.

    Args:
        features: An array of shape `[frames, bands]`.
        first: The index of the sentence's first frame, as for `deltas`.
        last: The index of its last frame, as for `deltas`.

    Returns:
        An array of shape `[frames, 3 * bands]`.
    """
    delta = deltas(features, first=first, last=last)
    return jnp.concatenate([features, delta, deltas(delta, first=first, last=last)], axis=1)


def mfcc(
    mel: Float[Array, "... bands"], *, count: int = 13, floor: float = 1e-10
) -> Float[Array, "... count"]:
    """Compute MFCCs, as the orthonormal DCT-II of mel power in dB.

    Args:
        mel: Mel power, of shape `[..., bands]`.
        count: The number of coefficients to keep.
        floor: The least power, which keeps the logarithm finite.

    Returns:
        The coefficients, of shape `[..., count]`.
    """
    bands = mel.shape[-1]
    basis = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(count)))
    basis = (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)
    return jnp.matmul(10 * jnp.log10(jnp.maximum(mel, floor)), basis, precision="highest")


def across_bands(knots: Float[ArrayLike, " knots"], bands: int) -> Float[Array, " bands"]:
    """Interpolate a few values linearly over all the bands.

    Args:
        knots: Values at evenly spaced points from the first band to the last, of shape `[knots]`.
        bands: The number of bands.

    Returns:
        A value for each band, of shape `[bands]`.
    """
    values = jnp.asarray(knots)
    return jnp.interp(np.linspace(0, 1, bands), np.linspace(0, 1, len(values)), values)
