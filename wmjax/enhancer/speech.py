"""Whether a track holds speech at all, from how much of it `learned` keeps, and how that moves.

The network keeps many instruments too. But a note holds its partials, and a voice's glide.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wmjax.enhancer.enhancer import Enhancer
from wmjax.files.samples import downmix, resample
from wmjax.signal.stft import RATE

_BAND = (300, 3400)
_SECONDS, _EXCERPTS = 3, 16
# Of speech in noise 10 dB louder, about three times this share is kept. Of noise, next to none.
_KEPT = 0.1
# From one such window to the next, the partials of speech correlate by 0.1, and music's by 0.6.
_WINDOW, _OVERLAP, _ENVELOPE_BINS, _STEADY = 2048, 8, 9, 0.3


def speech_energy(samples: np.ndarray, rate: int) -> float:
    """The energy of samples, or of samples by channels, from 300 to 3400 Hz."""
    low, high = (edge * len(samples) // rate for edge in _BAND)
    band = np.fft.rfft(samples, max(len(samples), 1), 0)[low:high]
    return float(np.sum(np.abs(band) ** 2, dtype=np.float64)) / max(len(samples), 1)


def holds_speech(blocks: Iterable[np.ndarray], rate: int, length: int) -> bool:
    """Whether float blocks of samples by channels, about `length` samples in all, hold speech.

    The network hears the loudest few seconds of each sixteenth of the track, so that a talker
    who seldom speaks is found. Each excerpt counts by its amplitude.
    """
    enhancer, excerpts = Enhancer("learned"), _excerpts(blocks, rate)
    stretch = length // (_EXCERPTS * _SECONDS * rate) + 1
    kept = total = 0.0
    while found := max(itertools.islice(excerpts, stretch), key=lambda each: each[0], default=None):
        energy, audio = found
        if energy:
            enhanced = enhancer(audio, RATE)
            kept += _glides(enhanced) * speech_energy(enhanced, RATE) / energy**0.5
            total += energy**0.5
    return kept > _KEPT * total


def _glides(audio: np.ndarray) -> bool:
    """Whether the spectrum's fine structure, at 16 kHz, changes within an eighth of a second."""
    frames = sliding_window_view(audio, _WINDOW)[:: _WINDOW // _OVERLAP] * np.hanning(_WINDOW)
    low, high = (edge * _WINDOW // RATE for edge in _BAND)
    around = sliding_window_view(np.abs(np.fft.rfft(frames))[:, low:high] ** 0.5, _ENVELOPE_BINS, 1)
    fine = around[..., _ENVELOPE_BINS // 2] - around.mean(-1)
    earlier, later = fine[:-_OVERLAP], fine[_OVERLAP:]
    most = np.linalg.norm(earlier, axis=1) @ np.linalg.norm(later, axis=1)
    return bool(np.sum(earlier * later) < _STEADY * most)


def _excerpts(blocks: Iterable[np.ndarray], rate: int) -> Iterator[tuple[float, np.ndarray]]:
    """A track in mono excerpts of one length at 16 kHz, each after its energy."""
    held, size = np.empty(0, np.float32), _SECONDS * rate
    for block in itertools.chain(map(downmix, blocks), [np.zeros(size - 1, np.float32)]):
        held = np.concatenate([held, block])
        while len(held) >= size:
            audio, held = resample(held[:size], rate, RATE), held[size:]
            yield speech_energy(audio, RATE), audio
