"""Clean speech on its way into a corpus."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wmjax.errors import InputError
from wmjax.recognizer.phones import SILENCE, Interval
from wmjax.signal.stft import RATE

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike

Note = Callable[[str], None]
"""Told, in a line each, of what is left out and why."""


class Sentence(NamedTuple):
    """A recording of clean speech, with what is known of it.

    Attributes:
        audio: 16 kHz mono, of shape `[samples]`.
        text: The English words that are spoken. They are used only if `phones` is empty.
        phones: The phones that are spoken, each as an `Interval` of `start`, `end` and `phone`.
            Times are in seconds.
        name: The sentence's name in the corpus and in messages.
        speaker: The speaker's name.
    """

    audio: Float[np.ndarray, " samples"]
    text: str = ""
    phones: Sequence[Interval] = ()
    name: str = "sentence"
    speaker: str = "speaker"


def checked(audio: ArrayLike, name: str) -> Float[np.ndarray, " samples"]:
    """A caller's samples as finite float32 mono."""
    samples = np.asarray(audio, np.float32)
    if samples.ndim != 1:
        raise InputError(f"{name}: expected mono samples, not the shape {samples.shape}")
    if not np.isfinite(samples).all():
        raise InputError(f"{name}: holds NaN or infinite samples")
    return samples


def covering(intervals: Iterable[Interval], start: int, end: int) -> list[Interval]:
    """The phones between two samples, timed from the first, with silence in the gaps."""
    duration = (end - start) / RATE
    covered: list[Interval] = []

    def extend(until: float, phone: str) -> None:
        since, until = covered[-1].end if covered else 0.0, min(until, duration)
        if until > since + 1e-4:
            if covered and covered[-1].phone == phone == SILENCE:
                since = covered.pop().start
            covered.append(Interval(since, until, phone))

    for begins, ends, phone in sorted(intervals):
        extend(begins - start / RATE, SILENCE)
        extend(ends - start / RATE, phone)
    extend(duration, SILENCE)
    return covered
