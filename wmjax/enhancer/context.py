"""How loud a recording's speech is around each window, in bounded memory.

On its own, a window of a long pause is turned up until its noise is as loud as speech, and a
crowd in it then passes for a talker. So each window is first enhanced alone, and what the method
keeps of it measures its speech. A bang or loud music, which is not kept, does not count.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float

# Windows last about 5 s. Speech counts from half a minute ahead, and fades by 6 dB a minute.
_AHEAD, _FADE = 6, 10 ** (-0.5 / 20)
# The method is trained on 4 dB either way, and on quiet parts down to 26 dB.
_NEAR, _QUIETEST = 10 ** (-5 / 20), 10 ** (-24 / 20)


class Window(NamedTuple):
    """Samples by channels, before and after they were enhanced on their own."""

    noisy: Float[np.ndarray, "samples channels"]
    enhanced: Float[np.ndarray, "samples channels"]


def with_levels(windows: Iterable[Window]) -> Iterator[tuple[Window, np.ndarray]]:
    """Yield each window with each channel's RMS over that of the speech around it.

    That level is exactly one for a channel that is about as loud as the speech, or louder.
    """
    waiting: deque[tuple[Window, np.ndarray]] = deque()
    past = np.zeros(1)
    for window in itertools.chain(windows, [None]):
        if window is not None:
            waiting.append((window, _loudest_half(window.enhanced)))
        while len(waiting) > (0 if window is None else _AHEAD):
            coming = np.max([speech * _FADE**n for n, (_, speech) in enumerate(waiting)], 0)
            now, speech = waiting.popleft()
            past = np.maximum(past * _FADE, speech)
            own, around = _rms(now.noisy), np.maximum(past, coming)
            quiet = (own > 0) & (own < _NEAR * around)
            level = np.divide(own, around, out=np.ones_like(own), where=quiet)
            yield now, np.maximum(level, _QUIETEST)


def _loudest_half(samples: Float[np.ndarray, "samples channels"]) -> Float[np.ndarray, " channels"]:
    """The RMS of about 3 s, as in training. A pause in the same window would dilute it."""
    size, step = len(samples) // 2, max(len(samples) // 12, 1)
    return np.max([_rms(samples[at : at + size]) for at in range(0, size + 1, step)], 0)


def _rms(samples: Float[np.ndarray, "samples channels"]) -> Float[np.ndarray, " channels"]:
    """Without digital silence, which the method does not hear."""
    sounds = (channel[channel != 0] for channel in samples.T)
    return np.array([sound.std(dtype=float) if sound.size else 0.0 for sound in sounds])
