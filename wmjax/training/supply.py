"""Clean speech held on the host, and an endless, seeded supply of mixtures made from it."""

from __future__ import annotations

import functools
import math
import zlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from wmjax.errors import InputError
from wmjax.signal.clip import SHORTEST
from wmjax.signal.stft import RATE
from wmjax.simulate.mixing import LAYERS, Mixture, mix
from wmjax.simulate.noise import CROWD, generate_noise

if TYPE_CHECKING:
    from jaxtyping import Float

SAMPLES = SHORTEST
"""The length of every mixture: about 3 s, which a method takes without padding."""

# Speeds from 0.83 to 1.25 whose lengths the FFT handles quickly. Pitch and formants move too.
_STRETCHES = SAMPLES // 48 * np.array([40, 42, 44, 45, 48, 48, 48, 50, 52, 54, 56, 60])
_NOISES = 4096
_QUIET = 2048
_TRAINING, _VALIDATION, _NOISE = range(3)


class Example(NamedTuple):
    mixture: Mixture
    speaker: str


class _Sentence(NamedTuple):
    audio: Float[np.ndarray, " samples"]
    speaker: str


class Supply:
    """Numbered mixtures: the same number gives the same one, whatever was asked for before.

    One speaker in ten, and eight at most, is held out for validation. So are sentences, if
    there is only one speaker.

    Args:
        sentences: Clean 16 kHz mono, each with its speaker. Silent ones are passed over.
        recorded: Noises at 16 kHz. If there are any, half of all noises are cut from them.
    """

    def __init__(
        self,
        sentences: Iterable[tuple[np.ndarray, str]],
        recorded: Sequence[np.ndarray] = (),
        seed: int = 0,
    ) -> None:
        rng = np.random.default_rng(seed)
        kept = [_Sentence(_with_pause(rng, a), who) for a, who in sentences if a.size and a.std()]
        if len(kept) < 2:
            raise InputError("tuning needs at least two recordings of speech")
        groups: list = [sentence.speaker for sentence in kept]
        groups = groups if len(set(groups)) > 1 else list(range(len(kept)))
        names = sorted(set(groups))
        held = {names[i] for i in rng.permutation(len(names))[: min(math.ceil(len(names) / 10), 8)]}
        self._parts = [
            [each for each, group in zip(kept, groups, strict=True) if (group in held) == side]
            for side in (False, True)
        ]
        self._ends = [np.cumsum([len(each.audio) for each in part]) for part in self._parts]
        self._recorded, self._seed = recorded, seed
        self._noise = functools.cache(self._make_noise)

    def training(self, *number: int) -> Example:
        return self._draw(_TRAINING, number)

    def validation(self, *number: int) -> Example:
        """A mixture whose speaker and noises `training` never uses."""
        return self._draw(_VALIDATION, number)

    def checksum(self) -> int:
        """A number that changes with the speech, the recorded noise or the seed."""
        signals = [*(each.audio for part in self._parts for each in part), *self._recorded]
        return functools.reduce(lambda crc, x: zlib.crc32(x.tobytes(), crc), signals, self._seed)

    def _draw(self, part: int, number: tuple[int, ...]) -> Example:
        rng = np.random.default_rng([self._seed, part, len(number), *number])
        speech, speaker = self._speech(rng, part, rng.choice(_STRETCHES))
        chosen = [self._noise(part * _NOISES + i) for i in rng.integers(_NOISES, size=LAYERS)]
        lengths = [rng.choice(_STRETCHES)] + [SAMPLES] * (LAYERS - 1)
        noises = [_stretch(_cut(rng, *pair)) for pair in zip(chosen, lengths, strict=True)]
        return Example(mix(_key(rng), _stretch(speech), np.stack(noises)), speaker)

    def _speech(self, rng: np.random.Generator, part: int, length: int) -> _Sentence:
        ends = self._ends[part]
        audio, speaker = self._parts[part][np.searchsorted(ends, rng.integers(ends[-1]), "right")]
        return _Sentence(_cut(rng, audio, length), speaker)

    def _make_noise(self, index: int) -> Float[np.ndarray, " samples"]:
        rng = np.random.default_rng([self._seed, _NOISE, index])
        if self._recorded and index % 2:
            noise = _cut(rng, self._recorded[int(rng.integers(len(self._recorded)))], SAMPLES)
            return (noise / (np.abs(noise).max() or 1)).astype(np.float16)
        talkers = np.stack([self._speech(rng, _TRAINING, SAMPLES).audio for _ in range(CROWD)])
        return np.asarray(generate_noise(_key(rng), talkers), np.float16)


def _with_pause(rng: np.random.Generator, sentence: np.ndarray) -> np.ndarray:
    """Scale to an RMS of one, and add up to 1.5 s of the sentence's own quietest moment."""
    audio = np.asarray(sentence, np.float32)
    audio = np.pad((audio - audio.mean()) / audio.std(), (0, max(_QUIET - len(audio), 0)))
    blocks = audio[: len(audio) // _QUIET * _QUIET].reshape(-1, _QUIET)
    quiet = blocks[blocks.var(1).argmin()]
    pause = np.resize(np.append(quiet, quiet[::-1]), int(1.5 * RATE * rng.random() ** 2))
    return np.append(audio, pause).astype(np.float16)


def _cut(rng: np.random.Generator, audio: np.ndarray, length: int) -> np.ndarray:
    """A stretch from anywhere in a signal, which starts again when it ends."""
    piece = audio[rng.integers(len(audio)) :][:length]
    rest = np.resize(audio[: length - len(piece)], length - len(piece))
    return np.concatenate([piece, rest], dtype=np.float32)


def _stretch(audio: np.ndarray) -> np.ndarray:
    return audio if len(audio) == SAMPLES else np.fft.irfft(np.fft.rfft(audio), SAMPLES)


def _key(rng: np.random.Generator) -> jax.Array:
    return jax.random.key(rng.integers(2**31))
