"""Enhanced blocks beside their input, and stretches of the input put back as they were."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from wmjax.files.segments import Segment

FADE = 0.05
"""The seconds of the cross-fade, which lies outside each stretch that is kept."""


def beside_input(
    enhance: Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]], blocks: Iterable[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each block that `enhance` makes of `blocks`, after the input of the same samples."""
    # `itertools.tee` frees its items only 57 at a time, which is minutes of audio.
    waiting: list[np.ndarray] = []

    def remembered() -> Iterator[np.ndarray]:
        for block in blocks:
            waiting.append(block)
            yield block

    for enhanced in enhance(remembered()):
        noisy = np.concatenate(waiting)
        waiting[:] = [noisy[len(enhanced) :]]
        yield noisy[: len(enhanced)], enhanced


def put_back(
    noisy: np.ndarray, enhanced: np.ndarray, rate: int, start: float, kept: Sequence[Segment]
) -> np.ndarray:
    """Samples by channels from the second `start`: `noisy` within `kept`, and else `enhanced`."""
    end = start + len(noisy) / rate
    if not (near := [each for each in kept if each.start - FADE < end and start < each.end + FADE]):
        return enhanced
    times, share = start + np.arange(len(noisy)) / rate, np.zeros(len(noisy), enhanced.dtype)
    for first, last in near:
        inside = np.minimum(times - first, last - times)
        share = np.maximum(share, np.clip(1 + inside / FADE, 0, 1), dtype=share.dtype)
    return share[:, None] * noisy + (1 - share[:, None]) * enhanced
