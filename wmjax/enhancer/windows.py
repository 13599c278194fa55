"""A long recording as overlapping windows, so that memory stays flat."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from wmjax.methods.method import WINDOW
from wmjax.signal.stft import RATE

Process = Callable[[np.ndarray], np.ndarray]

OVERLAP_SECONDS = 1


def in_windows(
    process: Process, blocks: Iterable[np.ndarray], rate: int, window: int, workers: int = 1
) -> Iterator[np.ndarray]:
    """Apply `process` to windows of samples by channels, and cross-fade what it returns.

    A recording that fits in `WINDOW` is not cut. Like it, `window` counts samples at 16 kHz.
    """
    overlap = OVERLAP_SECONDS * rate
    rise = np.sin(np.linspace(0, np.pi / 2, overlap, dtype=np.float32))[:, None] ** 2
    tail = None
    windows = _windows(blocks, WINDOW * rate // RATE, window * rate // RATE, overlap)
    for done in map(process, windows) if workers == 1 else _in_threads(process, windows, workers):
        if tail is not None:
            yield tail + rise * (done[:overlap] - tail)
            done = done[overlap:]
        yield done[:-overlap]
        tail = done[-overlap:]
    if tail is not None:
        yield tail


def _in_threads(
    process: Process, windows: Iterable[np.ndarray], count: int
) -> Iterator[np.ndarray]:
    """Like `Executor.map`, which would read the whole recording first."""
    pending: deque[Future[np.ndarray]] = deque()
    with ThreadPoolExecutor(count) as pool:
        for window in windows:
            pending.append(pool.submit(process, window))
            if len(pending) > count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _windows(
    blocks: Iterable[np.ndarray], uncut: int, size: int, overlap: int
) -> Iterator[np.ndarray]:
    held: list[np.ndarray] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count > uncut and count >= 2 * size - overlap:
            joined = np.concatenate(held) if len(held) > 1 else held[0]
            yield joined[:size]
            held, count = [joined[size - overlap :]], count - (size - overlap)
            uncut = size
    # The last two windows share what is left equally, so that neither is too short to judge.
    if count > uncut:
        joined, middle = np.concatenate(held), (count + overlap) // 2
        yield joined[:middle]
        yield joined[middle - overlap :]
    elif count:
        yield np.concatenate(held)
