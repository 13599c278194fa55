"""Limits, rate, channels and peaks of audio on the host, where a new length compiles nothing."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING

import numpy as np

from wmjax.errors import InputError
from wmjax.media.samples import (
    MOST_CHANNELS,
    MOST_HOURS,
    check_limits,
    hold_peaks,
    quantise,
    resample_blocks,
)

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike

__all__ = [
    "MOST_HOURS",
    "as_samples",
    "check_limits",
    "downmix",
    "hold_peaks",
    "quantise",
    "resample",
    "resample_blocks",
]


def as_samples(audio: ArrayLike, rate: int, name: object = "audio") -> np.ndarray:
    """Check a caller's array, and return floats with full scale at 1, as a file would give."""
    try:
        samples = np.asarray(audio)
    except ValueError as error:
        raise InputError(f"{name}: its rows differ in length") from error
    if not isinstance(rate, numbers.Real) or rate % 1:
        raise InputError(f"{name}: the sample rate must be a whole number, not {rate!r}")
    length, channels, *more = (*samples.shape, 1, 1)[: max(samples.ndim, 2)]
    # A few samples of many channels are far likelier to be channels first.
    sideways = channels > MOST_CHANNELS or (channels > 8 and 0 < length < channels)
    if not samples.ndim or more or not channels or sideways:
        raise InputError(
            f"{name}: expected (samples,) or (samples, channels) with 1 to {MOST_CHANNELS} "
            f"channels, not the shape {samples.shape}"
        )
    check_limits(name, rate, channels, length)
    if samples.dtype.kind in "iu":
        return _from_pcm(samples)
    if samples.dtype.kind != "f" and samples.dtype.name != "bfloat16":
        raise InputError(f"{name}: expected integers or floats, not {samples.dtype}")
    if not np.isfinite(samples).all():
        raise InputError(f"{name}: holds NaN or infinite samples")
    return samples.astype(np.float64 if samples.itemsize >= 8 else np.float32, copy=False)


def _from_pcm(samples: np.ndarray) -> np.ndarray:
    bits = 8 * samples.itemsize
    if samples.dtype == np.int64:  # Python's integers, which do not say how wide they were.
        bits = 16 if np.abs(samples).max(initial=0) <= 2**15 else 32
    offset = 1 if samples.dtype.kind == "u" else 0
    return samples.astype(np.float32) / 2 ** (bits - 1) - offset


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Change the rate along the first axis, with no delay."""
    if rate == new_rate:
        return samples
    import soxr

    return soxr.resample(samples, rate, new_rate)


def downmix(samples: Float[np.ndarray, "samples channels"]) -> Float[np.ndarray, " samples"]:
    """Average the channels, first inverting those that would cancel the loudest one."""
    if samples.shape[1] == 1 or not len(samples):
        return samples[:, 0]
    centred = samples - samples.mean(0, np.float64)
    products = centred.T @ centred
    signs = np.where(products[products.diagonal().argmax()] < 0, -1, 1)
    return samples @ (signs / len(signs)).astype(samples.dtype)
