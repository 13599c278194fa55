"""A long recording as overlapping windows, so that memory stays flat."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from wmjax.methods.method import WINDOW
from wmjax.signal.stft import RATE

T = TypeVar("T")
U = TypeVar("U")

OVERLAP_SECONDS = 1
# How much a window may be shortened so that it ends in a pause, where a seam costs least.
_LEEWAY_SECONDS = 3


def cross_faded(windows: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Join what `cut_windows` cut."""
    overlap = OVERLAP_SECONDS * rate
    rise = np.sin(np.linspace(0, np.pi / 2, overlap, dtype=np.float32))[:, None] ** 2
    tail = None
    for done in windows:
        if tail is not None:
            yield tail + rise * (done[:overlap] - tail)
            done = done[overlap:]
        yield done[:-overlap]
        tail = done[-overlap:]
    if tail is not None:
        yield tail


def in_threads(process: Callable[[T], U], windows: Iterable[T], count: int) -> Iterator[U]:
    """Like `Executor.map`, which would read the whole recording first."""
    if count == 1:
        yield from map(process, windows)
        return
    pending: deque[Future[U]] = deque()
    with ThreadPoolExecutor(count) as pool:
        for window in windows:
            pending.append(pool.submit(process, window))
            if len(pending) > count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def cut_windows(blocks: Iterable[np.ndarray], rate: int, window: int) -> Iterator[np.ndarray]:
    """Windows of up to `window` and at least half of it, wherever the blocks happen to end.

    A recording that fits in `WINDOW` is not cut. Like it, `window` counts samples at 16 kHz.
    """
    overlap, uncut, size = OVERLAP_SECONDS * rate, WINDOW * rate // RATE, window * rate // RATE
    held: list[np.ndarray] = []
    count = 0
    for block in itertools.chain(blocks, [None]):
        if block is not None:
            held.append(block)
            count += len(block)
        while count > uncut and (block is None or count >= 2 * size):
            joined = np.concatenate(held) if len(held) > 1 else held[0]
            latest = min(size, count + overlap - size // 2)
            earliest = max(size // 2, 2 * overlap, latest - _LEEWAY_SECONDS * rate)
            end = _quietest_end(joined, rate, earliest, latest)
            yield joined[:end]
            held, count = [joined[end - overlap :]], count - (end - overlap)
            uncut = size
    if count:
        yield np.concatenate(held)


def _quietest_end(samples: np.ndarray, rate: int, earliest: int, latest: int) -> int:
    """The end whose cross-fade is centred on the quietest 0.3 s, the latest among equals."""
    hop, span = rate // 100, 30
    choices = (latest - earliest) // hop + 1
    stop = latest - (OVERLAP_SECONDS * rate - span * hop) // 2
    frames = samples[stop - (choices + span - 1) * hop : stop].reshape(-1, hop, samples.shape[1])
    swing = frames.max(axis=1).astype(np.float64) - frames.min(axis=1)
    loudness = np.convolve(np.sum(swing**2, axis=1), np.ones(span), "valid")
    return latest - hop * int(np.argmin(loudness[::-1]))
