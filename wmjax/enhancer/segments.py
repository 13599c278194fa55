"""The speech segments of a recording of any length, in flat memory."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import jax
import numpy as np

from wmjax.enhancer.enhancer import Enhancer
from wmjax.enhancer.keep import beside_input
from wmjax.errors import InputError
from wmjax.files.samples import MOST_HOURS, as_samples, resample_blocks
from wmjax.files.segments import Segment
from wmjax.presence.segments import GRID, Evidence, Marks, Params, evidence, join, mark
from wmjax.presence.stream import PIECE, channel_spectra
from wmjax.signal.stft import RATE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

PAUSE = 0.2
_BLOCK = 65_536

_evidence, _mark = jax.jit(evidence), jax.jit(mark)
_learned = functools.cache(lambda: Enhancer("learned"))


def segments(audio: ArrayLike, sample_rate: int, *, pause: float = PAUSE) -> list[Segment]:
    """Find when there is speech, in any channel.

    Args:
        audio: An array of shape `[samples]` or `[samples, channels]`, as for `enhance`.
        sample_rate: The sample rate in Hz.
        pause: The shortest gap that ends a segment, in seconds.

    Returns:
        Each segment's `start` and `end`, in seconds and in order.
    """
    samples = as_samples(audio, sample_rate)
    columns = samples[:, None] if samples.ndim == 1 else samples
    blocks = (
        block.astype(np.float32) for block in np.array_split(columns, len(columns) // _BLOCK + 1)
    )
    return find_segments(blocks, int(sample_rate), columns.shape[1], pause)[0]


def find_segments(
    blocks: Iterable[np.ndarray], rate: int, channels: int, pause: float = PAUSE
) -> tuple[list[Segment], float]:
    """The segments of float32 blocks of samples by channels, and the seconds that they last."""
    if not 0 <= pause < math.inf:
        raise InputError(f"the pause must be a number of seconds, not {pause}")
    length = 0

    def counted() -> Iterator[np.ndarray]:
        nonlocal length
        for block in blocks:
            length += len(block)
            yield block

    marks = _marks(_pieces(resample_blocks(counted(), rate, RATE, channels), channels))
    frames = list(join(marks, round(min(pause, MOST_HOURS * 3600) * RATE / GRID.hop)))
    duration = length / rate

    def seconds(frame: int) -> float:
        return min(max((frame - 0.5) * GRID.hop / RATE, 0.0), duration)

    return [Segment(seconds(first), seconds(stop)) for first, stop in frames], duration


def _marks(pieces: Iterator[tuple[Evidence, int]]) -> Iterator[Marks]:
    """Piece by piece, each with its neighbours, which cover the reach of `mark`."""
    now, count = next(pieces)
    before = nothing = jax.tree.map(np.zeros_like, now)
    for after, next_count in itertools.chain(pieces, [(nothing, 0)]):
        around = jax.tree.map(lambda *each: np.concatenate(each, 1), before, now, after)
        yield Marks(*(np.asarray(each)[PIECE:][:count] for each in _mark(Params(), around)))
        before, now, count = now, after, next_count


def _pieces(blocks: Iterable[np.ndarray], channels: int) -> Iterator[tuple[Evidence, int]]:
    """Each piece's evidence, padded to one length, and its true count of frames."""

    def paired() -> Iterator[np.ndarray]:
        yield np.empty((0, 2 * channels), np.float32)  # An empty recording has channels too.
        enhance = functools.partial(_learned().stream, sample_rate=RATE)
        yield from map(np.hstack, beside_input(enhance, blocks))

    for piece in channel_spectra(paired(), GRID):
        count = piece.shape[1]
        yield _evidence(*np.split(np.pad(piece, [(0, 0), (0, PIECE - count), (0, 0)]), 2)), count
