"""Limits, rate, channels and peaks of audio on the host, where a new length compiles nothing."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from wmjax.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike

RATES = (4_000, 384_000)
MOST_CHANNELS = 64
MOST_HOURS = 24
_CEILING = 0.999


def check_limits(source: object, rate: float, channels: int, length: int) -> None:
    """Refuse what lies past the limits, naming `source`."""
    if not RATES[0] <= rate <= RATES[1]:
        raise InputError(
            f"{source}: a sample rate of {rate} Hz is outside {RATES[0]} to {RATES[1]} Hz"
        )
    if channels > MOST_CHANNELS:
        raise InputError(f"{source}: {channels} channels are over the limit of {MOST_CHANNELS}")
    if length > MOST_HOURS * 3600 * rate:
        raise InputError(
            f"{source}: {length / rate / 3600:.1f} hours are over the limit of {MOST_HOURS}"
        )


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


def resample_blocks(
    blocks: Iterable[np.ndarray], rate: int, new_rate: int, channels: int
) -> Iterator[Float[np.ndarray, "samples channels"]]:
    """`resample` for a float32 recording that arrives in blocks."""
    if rate == new_rate:
        yield from blocks
        return
    import soxr

    stream = soxr.ResampleStream(rate, new_rate, channels)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.empty((0, channels), np.float32), last=True)


def downmix(samples: Float[np.ndarray, "samples channels"]) -> Float[np.ndarray, " samples"]:
    """Average the channels, first inverting those that would cancel the loudest one."""
    if samples.shape[1] == 1 or not len(samples):
        return samples[:, 0]
    centred = samples - samples.mean(0, np.float64)
    products = centred.T @ centred
    signs = np.where(products[products.diagonal().argmax()] < 0, -1, 1)
    return samples @ (signs / len(signs)).astype(samples.dtype)


def hold_peaks(samples: np.ndarray, rate: int) -> np.ndarray:
    """Turn all channels down smoothly, over 5 ms, around any peak that would clip."""
    if np.abs(samples).max(initial=0) <= 1:
        return samples
    starts = np.arange(0, len(samples), rate // 200)
    peaks = np.maximum.reduceat(np.abs(samples).max(1), starts)
    allowed = np.pad(_CEILING / np.maximum(peaks, _CEILING), 1, "edge")
    # Each block's start and end lie at or below what the block allows, and so does all between.
    corners = np.minimum(allowed[:-1], allowed[1:])
    gain = np.interp(np.arange(len(samples)), [*starts, len(samples)], corners)
    return samples * gain[:, None].astype(samples.dtype)


def quantise(samples: np.ndarray, bits: int, width: int) -> np.ndarray:
    """Round to the nearest of `bits`-bit steps, held in the top of integers of `width` bits."""
    top = 2 ** (bits - 1)
    steps = np.clip(np.rint(samples.astype(np.float64) * top), -top, top - 1)
    return steps.astype(f"i{width // 8}") << (width - bits)
