"""Samples brought onto their container's clock, so that sound stays with its picture.

The clock and the count of samples may part in three ways. Jitter comes and goes, and is ignored.
A step lasts: a recorder's pause becomes silence, and the padding at a join is dropped. Drift, from
a sound card that runs fast or slow, is resampled, so that no sample is spliced in or out.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from wmjax.media.containers import MediaError

LONGEST_GAP = 3600
# A step parts the offsets of this many frames from those of as many before, by these seconds.
_REACH, _STEP = 64, 0.016
# This near to either end, so few frames could part by jitter that a step must be larger.
_FEW, _LARGE_STEP = 8, 0.1
# Resampling begins at this offset, and then takes up any offset within about `_SETTLING` seconds.
_DRIFT, _SETTLING, _MOST_STRETCH = 0.02, 4, 0.1


class Piece(NamedTuple):
    """Samples by channels, at their own rate. `time` is when they are due, if that is known."""

    rate: int
    samples: np.ndarray
    time: float | None = None

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


class _Late(NamedTuple):
    """A piece, and the seconds by which the clock is ahead of the samples before it."""

    piece: Piece
    offset: float


def on_clock(pieces: Iterable[Piece], filmed: bool) -> Iterator[Piece]:
    """The pieces as one run that keeps to their times. `filmed` is whether a picture does too."""
    stepped = _without_steps(_offsets(pieces), filmed)
    for rate, run in itertools.groupby(stepped, lambda late: late.piece.rate):
        yield from _without_drift(run, rate)


def silence(seconds: float, rate: int, channels: int) -> Iterator[Piece]:
    """Silence in pieces of at most a second."""
    if seconds > LONGEST_GAP:
        raise MediaError("damaged: its times are out of order")
    for left in range(round(seconds * rate), 0, -rate):
        yield Piece(rate, np.zeros((min(left, rate), channels), np.float32))


def _offsets(pieces: Iterable[Piece]) -> Iterator[_Late]:
    start, held, offset = None, 0.0, 0.0
    for piece in pieces:
        if piece.time is not None:
            start = piece.time - held if start is None else start
            offset = piece.time - start - held
        yield _Late(piece, offset)
        held += piece.seconds


def _steps(every: Iterator[_Late]) -> Iterator[tuple[_Late, float]]:
    """Each piece, with the lasting step that the clock takes after it, or 0."""
    ahead, behind, step = deque(itertools.islice(every, _REACH)), deque[float](maxlen=_REACH), 0.0
    while ahead:
        ahead.extend(itertools.islice(every, 1))
        behind.append((now := ahead.popleft()).offset)
        least = _STEP if min(len(behind), len(ahead)) >= _FEW else _LARGE_STEP
        least = 0.002 if step else least  # A join spreads its step over two frames.
        step = 0.0
        if ahead and abs(ahead[0].offset - now.offset) > least:
            offsets = [each.offset for each in ahead]
            apart = np.clip(0, min(offsets) - max(behind), max(offsets) - min(behind))
            step = float(apart) if abs(apart) > least else 0.0
        yield now, step


def _without_steps(every: Iterator[_Late], filmed: bool) -> Iterator[_Late]:
    taken, owed, filled = 0.0, 0, False
    for ((rate, samples, _), offset), step in _steps(every):
        if step < -1 and (filled or filmed):
            raise MediaError("damaged: its times are out of order")
        samples, owed = samples[owed:], max(owed - len(samples), 0)
        overlap = max(round(-step * rate), 0)
        # What overlaps by more than a frame is no padding. It is kept, unless a picture forbids.
        if filmed or overlap <= len(samples):
            owed += max(overlap - len(samples), 0)
            samples = samples[: max(len(samples) - overlap, 0)]
        yield _Late(Piece(rate, samples), offset - taken)
        yield from (_Late(each, offset - taken) for each in silence(step, rate, samples.shape[1]))
        taken, filled = taken + step, filled or step > 1


def _without_drift(every: Iterable[_Late], rate: int) -> Iterator[Piece]:
    """Stretch each second by a whole number of samples. Until the drift shows, that number is 0."""
    stretched, before = 0.0, None
    for (block, low, high), following in itertools.pairwise(
        itertools.chain(_in_seconds(every), [(None, 0, 0)])
    ):
        assert block is not None
        offset = float(np.clip(0, low - stretched, high - stretched))
        share = np.clip(offset / _SETTLING, -_MOST_STRETCH, _MOST_STRETCH)
        more = round(share * len(block)) if stretched or abs(offset) > _DRIFT else 0
        yield Piece(rate, _stretch(before, block, following[0], more) if more else block)
        stretched, before = stretched + more / rate, block


def _in_seconds(every: Iterable[_Late]) -> Iterator[tuple[np.ndarray, float, float]]:
    """Blocks of about a second, each with its lowest and highest offset."""
    held, seconds = list[_Late](), 0.0
    for late in itertools.chain(every, [None]):
        if held and (late is None or seconds >= 1):
            offsets = [each.offset for each in held]
            yield np.concatenate([each.piece.samples for each in held]), min(offsets), max(offsets)
            held, seconds = [], 0.0
        if late:
            held.append(late)
            seconds += late.piece.seconds


def _stretch(
    before: np.ndarray | None, block: np.ndarray, after: np.ndarray | None, more: int
) -> np.ndarray:
    """Resample a block amid its neighbours. One block's length before it aligns the two grids."""
    import soxr

    old, new = len(block), len(block) + more
    lead = block[:0] if before is None else before[-old:]
    around = np.concatenate([lead, block, block[:0] if after is None else after[:old]])
    around = np.pad(around, [(old - len(lead), old), (0, 0)])
    return soxr.resample(around, old, new)[new : 2 * new]
