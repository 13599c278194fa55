"""The limits, rate, peaks and rounding of samples on their way out of a codec or into one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from wmjax.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Float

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


def resample_blocks(
    blocks: Iterable[np.ndarray], rate: int, new_rate: int, channels: int
) -> Iterator[Float[np.ndarray, "samples channels"]]:
    """Change the rate of a float32 recording that arrives in blocks, with no delay."""
    if rate == new_rate:
        yield from blocks
        return
    import soxr

    stream = soxr.ResampleStream(rate, new_rate, channels)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.empty((0, channels), np.float32), last=True)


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
