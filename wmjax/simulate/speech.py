"""The host's part of training: choosing recordings, and joining them into rows for the bank."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from wmjax.errors import InputError
from wmjax.signal.clip import SHORTEST
from wmjax.signal.stft import RATE
from wmjax.simulate.hiss import without_hiss

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

SAMPLES = SHORTEST
"""The length of a mixture, or of each piece of a long one: about 3 s at 16 kHz."""
ROW = 5 * SAMPLES
"""The length of a row of speech, which holds a long mixture and an enrolment."""
TRAINING, VALIDATION = range(2)

# In 48ths, for lengths that the FFT handles quickly. Pitch and formants move with the speed.
_SPEEDS = np.array([40, 42, 44, 45, 48, 48, 48, 48, 48, 50, 52, 54, 56, 60, 64])
_MOST_HELD_OUT, _MOST_REPEATS = 8, 4
_TRIES = 1000
_SPEAKING = 0.45


class Audio(Protocol):
    """An array of samples, or something that reads one from a file when NumPy asks for it."""

    def __len__(self) -> int: ...

    def __array__(self) -> np.ndarray: ...


class Recording(NamedTuple):
    audio: Audio
    speaker: str


class Speech(NamedTuple):
    """Rows that each hold one speaker at one speed, with an RMS near one.

    Attributes:
        length: A row repeats after so many samples, if its speaker has too little speech.
        speaker: An index into `Speakers.names`.
        octave: The median pitch, in octaves over 1 Hz.
    """

    audio: Float[Array, "*rows samples"]
    length: Int[Array, "*rows"]
    speaker: Int[Array, "*rows"]
    octave: Float[Array, "*rows"]


class Speakers:
    """Recordings, of which one speaker in ten, and eight at most, is held out for validation.

    If there is only one speaker, recordings are held out in the same way.

    Args:
        balanced: Draw each speaker by the root of their duration, and not by the duration.
    """

    def __init__(self, recordings: Iterable[Recording], seed: int, balanced: bool = False) -> None:
        self.recordings = list(recordings)
        if len(self.recordings) < 2:
            raise InputError("tuning needs at least two recordings of speech")
        self.names = sorted({each.speaker for each in self.recordings})
        self._numbers = {name: number for number, name in enumerate(self.names)}
        groups = defaultdict(list)
        for index, each in enumerate(self.recordings):
            groups[self._numbers[each.speaker] if len(self.names) > 1 else index].append(each)
        shuffled = [groups[int(n)] for n in np.random.default_rng(seed).permutation(len(groups))]
        count = min(math.ceil(len(groups) / 10), _MOST_HELD_OUT)
        held = list(itertools.islice(filter(_has_sound, shuffled), count))
        rest = [group for group in shuffled if not any(group is each for each in held)]
        if not any(map(_has_sound, rest)):
            raise InputError("tuning needs at least two recordings of speech")
        self.parts = [rest, held]
        self._exponent = 0.5 if balanced else 1.0
        self._lengths = {
            id(group): np.array([len(each.audio) for each in group], float)
            for group in groups.values()
        }

    def draw(self, rng: np.random.Generator, part: int) -> Iterator[list[Recording]]:
        """Speakers' recordings, each list shuffled so that longer ones tend to come first.

        A long recording comes several times running, because it is read whole for each row.
        """
        groups = self.parts[part]
        lengths = [self._lengths[id(group)] for group in groups]
        repeats = [np.clip(each // (4 * ROW), 1, _MOST_REPEATS) for each in lengths]
        weights = [each / count for each, count in zip(lengths, repeats, strict=True)]
        shares = np.array(
            [
                w.sum() * n.sum() ** (self._exponent - 1)
                for w, n in zip(weights, lengths, strict=True)
            ]
        )
        for index in rng.choice(len(groups), _TRIES, p=shares / shares.sum()):
            order = np.argsort(rng.exponential(1 / weights[index]))
            for _ in range(int(repeats[index][order[0]])):
                yield [groups[index][each] for each in order]
        raise InputError("the speech to tune on is nearly all silent or damaged")

    def rows(self, rng: np.random.Generator, part: int, count: int) -> Speech:
        """New rows of speech without its hiss, in sentences with pauses of up to 1.5 s."""
        rows = []
        for recordings in self.draw(rng, part):
            speed = int(rng.choice(_SPEEDS))
            if len(joined := _joined(rng, recordings, ROW // 48 * speed)):
                audio = _stretched(np.resize(joined, ROW // 48 * speed), ROW)
                length = max(min(len(joined) * 48 // speed, ROW), 1)
                speaker = self._numbers[recordings[0].speaker]
                rows.append(
                    (np.float16(audio), np.int32(length), np.int32(speaker), _octave(audio))
                )
            if len(rows) == count:
                break
        return Speech._make(map(np.stack, zip(*rows, strict=True)))


def excerpt(rng: np.random.Generator, audio: np.ndarray, length: int) -> np.ndarray:
    """A stretch from anywhere in a signal, or all of a shorter one."""
    start = rng.integers(max(len(audio) - length, 0) + 1)
    return np.asarray(audio[start : start + length], np.float32)


def _has_sound(recordings: Sequence[Recording]) -> bool:
    return any(x.size and x.max() > x.min() for x in (np.asarray(r.audio) for r in recordings))


def _joined(rng: np.random.Generator, recordings: Sequence[Recording], length: int) -> np.ndarray:
    parts = [np.zeros(0, np.float32)]
    for recording in recordings:
        whole = np.asarray(recording.audio)
        audio = excerpt(rng, whole, length)
        # An excerpt of a long pause would teach that room tone is a voice.
        if audio.size and audio.std() > _SPEAKING * whole[::7].std(dtype=np.float32):
            cleaned = without_hiss((audio - audio.mean()) / audio.std())
            parts += [cleaned, np.zeros(int(1.5 * RATE * rng.random() ** 2), "f4")]
        if sum(map(len, parts)) >= length:
            break
    return np.concatenate(parts)[:length]


def _stretched(piece: np.ndarray, length: int) -> np.ndarray:
    if len(piece) == length:
        return piece
    return np.fft.irfft(np.fft.rfft(piece), length) * (length / len(piece))


def _octave(speech: Float[np.ndarray, " samples"]) -> np.float32:
    """The median pitch of the loudest 48 ms frames, from 67 to 444 Hz."""
    frames = speech[::2].reshape(-1, 384)
    loud = frames[frames.var(1).argsort()[-48:]] * np.hanning(384)
    periods = 18 + np.fft.irfft(np.abs(np.fft.rfft(loud, 768)))[:, 18:120].argmax(1)
    return np.float32(np.median(np.log2(RATE / 2 / periods)))
