"""Clean speech held on the host, and an endless, seeded series of mixtures made from it."""

from __future__ import annotations

import functools
import math
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from wmjax.errors import InputError
from wmjax.signal.clip import SHORTEST
from wmjax.signal.stft import RATE
from wmjax.simulate.mixing import DRY, LAYERS, Mixture, MixtureConfig, mix, mix_treble
from wmjax.simulate.noise import CROWD, KINDS, SHARES, VOCAL, generate_noise
from wmjax.simulate.rooms import from_onset
from wmjax.simulate.voices import STYLE_SHARES, restyle

if TYPE_CHECKING:
    from jaxtyping import Float

SAMPLES = SHORTEST
"""The length of a mixture, or of each piece of a long one: about 3 s at 16 kHz."""
STYLE_LIFT = 5.0
"""The dB by which the SNR rises for speech `in_a_style`."""

# In 48ths, for lengths that the FFT handles quickly. Pitch and formants move with the speed.
_SPEEDS = np.array([40, 42, 44, 45, 48, 48, 48, 48, 48, 50, 52, 54, 56, 60, 64])
_NOISES, _MIXTURES_A_NOISE = 2048, 12
_QUIET, _TRIES = 2048, 8
_TRAINING, _VALIDATION, _NOISE, _KIND = range(4)
_RECORDED = "recorded"


class Example(NamedTuple):
    """`mixture` has `clean` and `noisy`: a `Mixture`, or an `Extraction`."""

    mixture: Any
    speaker: str


class _Sentence(NamedTuple):
    audio: Float[np.ndarray, "..."]
    speaker: str


class _Split:
    """Sentences, of which one speaker in ten, and eight at most, is held out for validation.

    So are sentences, if there is only one speaker.
    """

    def __init__(self, rng: np.random.Generator, sentences: list[_Sentence]) -> None:
        if len(sentences) < 2:
            raise InputError("tuning needs at least two recordings of speech")
        groups: list = [sentence.speaker for sentence in sentences]
        groups = groups if len(set(groups)) > 1 else list(range(len(sentences)))
        names = sorted(set(groups))
        held = {names[i] for i in rng.permutation(len(names))[: min(math.ceil(len(names) / 10), 8)]}
        self._parts = [
            [each for each, group in zip(sentences, groups, strict=True) if (group in held) == side]
            for side in (False, True)
        ]
        self._ends = [np.cumsum([len(each.audio) for each in part]) for part in self._parts]

    def draw(self, rng: np.random.Generator, part: int) -> _Sentence:
        ends = self._ends[part]
        return self._parts[part][np.searchsorted(ends, rng.integers(ends[-1]), "right")]

    def by_speaker(self, part: int) -> dict[str, list[np.ndarray]]:
        speakers = defaultdict(list)
        for audio, speaker in self._parts[part]:
            speakers[speaker].append(audio)
        return speakers

    def signals(self) -> list[np.ndarray]:
        return [each.audio for part in self._parts for each in part]


class Dataset(ABC):
    """Numbered mixtures: the same number gives the same one, whatever was asked for before."""

    def __init__(self, seed: int, split: _Split, others: Sequence[np.ndarray] = ()) -> None:
        self._seed, self._split, self._others = seed, split, others

    def training(self, number: int, config: MixtureConfig = DRY, pieces: int = 1) -> Example:
        """A mixture of `pieces` times `SAMPLES`."""
        return self._draw(_TRAINING, number, config, pieces)

    def validation(self, number: int, config: MixtureConfig = DRY, pieces: int = 1) -> Example:
        """A mixture whose speaker and noise `training` never uses."""
        return self._draw(_VALIDATION, number, config, pieces)

    def checksum(self) -> int:
        """A number that changes with any of the audio, or the seed."""
        signals = [*self._split.signals(), *self._others]
        return functools.reduce(lambda crc, x: zlib.crc32(x.tobytes(), crc), signals, self._seed)

    @abstractmethod
    def _draw(self, part: int, number: int, config: MixtureConfig, pieces: int) -> Example: ...


class PairDataset(Dataset):
    """Cuts of recorded pairs, each `(clean, noisy, speaker)`. Only their level is changed."""

    def __init__(self, pairs: Iterable[tuple[np.ndarray, np.ndarray, str]], seed: int = 0) -> None:
        kept = [
            _Sentence((np.stack([clean, noisy], 1) / noisy.std()).astype(np.float16), speaker)
            for clean, noisy, speaker in pairs
            if noisy.size and noisy.std()
        ]
        super().__init__(seed, _Split(np.random.default_rng(seed), kept))

    def _draw(self, part: int, number: int, config: MixtureConfig, pieces: int) -> Example:
        rng = np.random.default_rng([self._seed, part, number])
        audio, speaker = self._split.draw(rng, part)
        cut = _cut(rng, audio, pieces * SAMPLES)
        level = np.float32(10 ** rng.uniform(-0.2, 0.2) / (cut[:, 1].std() or 1))
        return Example(Mixture(*(level * cut.T)), speaker)


class MixtureDataset(Dataset):
    """Clean speech in generated noise and rooms. As the numbers rise, new noises replace old.

    Args:
        sentences: Clean mono, each with its speaker. Silent ones are passed over.
        recorded: Noises at the same rate. If there are any, half of all noises are cut from them,
            those for validation from their last tenth.
        treble: The audio is at 48 kHz, and the mixtures are those of `mix_treble`.
        rooms: Impulse responses. If there are any, half of all rooms are these.
    """

    def __init__(
        self,
        sentences: Iterable[tuple[np.ndarray, str]],
        recorded: Sequence[np.ndarray] = (),
        seed: int = 0,
        treble: bool = False,
        rooms: Sequence[np.ndarray] = (),
    ) -> None:
        rng = np.random.default_rng(seed)
        kept = [_Sentence(_with_pause(rng, a), who) for a, who in sentences if a.size and a.std()]
        if treble and len(kept) < 2:
            raise InputError("the treble needs at least two recordings at 32 kHz or more")
        super().__init__(seed, _Split(rng, kept), [*recorded, *rooms])
        self._recorded, self._treble, self._rooms = recorded, treble, [*map(from_onset, rooms)]
        self._noise = functools.lru_cache(2 * _NOISES)(self._make_noise)

    def _draw(self, part: int, number: int, config: MixtureConfig, pieces: int) -> Example:
        rng = np.random.default_rng([self._seed, part, number])
        samples = pieces * SAMPLES
        # Voices with nobody in front of them may be the very thing that was recorded.
        speechless = rng.random() < config.speechless and not self._treble
        noises = self._noises(rng, part, number, pieces, vocal=not speechless)
        if self._treble:
            speech, speaker = self._speech(rng, part, samples)
            return Example(mix_treble(draw_key(rng), speech, noises), speaker)
        speech, speaker, lift = self._voice(rng, part, samples, config)
        if rng.random() < 1 - (1 - config.turns) ** pieces:
            second, _, other_lift = self._voice(rng, part, samples, config)
            step = 25 * rng.random() ** 1.5
            second = second * 10 ** (rng.choice([-step, step]) / 20)
            speech = (turns(rng, samples) * [speech, second]).sum(0, np.float32)
            lift = max(lift, other_lift, 0.7 * step)
        room = self._own_room(rng)
        mixture = mix(draw_key(rng), speech * (not speechless), noises, config, lift, room)
        return Example(_stepped(rng, mixture) if rng.random() < config.steps else mixture, speaker)

    def _own_room(self, rng: np.random.Generator) -> np.ndarray | None:
        own = self._rooms and rng.random() < 0.5
        return self._rooms[rng.integers(len(self._rooms))] if own else None

    def _noises(
        self, rng: np.random.Generator, part: int, number: int, pieces: int, vocal: bool = True
    ) -> np.ndarray:
        oldest = number // _MIXTURES_A_NOISE
        layers = [self._layer(rng, part, oldest, pieces, vocal, n == 0) for n in range(LAYERS)]
        return np.stack(layers)

    def _voice(
        self, rng: np.random.Generator, part: int, samples: int, config: MixtureConfig
    ) -> tuple[np.ndarray, str, float]:
        """A talker, and the dB by which the SNR must rise for them to be in front."""
        speech, speaker = self._speech(rng, part, samples)
        if rng.random() >= config.styles:
            return speech, speaker, 0.0
        return in_a_style(rng, speech), speaker, STYLE_LIFT

    def _speech(self, rng: np.random.Generator, part: int, samples: int) -> _Sentence:
        """A cut that holds speech: one of a pause alone would teach that its hiss is a voice."""
        for _ in range(_TRIES):
            audio, speaker = self._split.draw(rng, part)
            if (cut := _sped(rng, audio, samples)).std() > 0.45:
                break
        return _Sentence(cut, speaker)

    def _layer(
        self,
        rng: np.random.Generator,
        part: int,
        oldest: int,
        pieces: int,
        vocal: bool,
        front: bool,
    ) -> np.ndarray:
        """One source of a scene. In a long mixture it may give way to another."""
        cuts: list[np.ndarray] = []
        while len(cuts) < pieces:
            index = oldest + int(rng.integers(_NOISES))
            if vocal or self._kind(part, index) not in (*VOCAL, _RECORDED):
                noise, cut = self._noise(part, index), _sped if front else _cut
                cuts += [cut(rng, noise, SAMPLES) for _ in range(min(rng.geometric(0.1), pieces))]
        return np.concatenate(cuts[:pieces])

    def _kind(self, part: int, index: int) -> str:
        if self._recorded and index % 2:
            return _RECORDED
        rng = np.random.default_rng([self._seed, _KIND, part, index])
        return KINDS[rng.choice(len(KINDS), p=SHARES)]

    def _make_noise(self, part: int, index: int) -> Float[np.ndarray, " samples"]:
        rng = np.random.default_rng([self._seed, _NOISE, part, index])
        if (kind := self._kind(part, index)) == _RECORDED:
            whole = self._recorded[int(rng.integers(len(self._recorded)))]
            share = np.split(whole, [int(0.9 * len(whole))])[part]
            noise = _cut(rng, share if len(share) else whole, SAMPLES)
            return (noise / (np.abs(noise).max() or 1)).astype(np.float16)
        crowd = [_cut(rng, self._split.draw(rng, _TRAINING).audio, SAMPLES) for _ in range(CROWD)]
        return np.asarray(generate_noise(draw_key(rng), np.stack(crowd), kind=kind), np.float16)


def _with_pause(rng: np.random.Generator, sentence: np.ndarray) -> np.ndarray:
    """Scale to an RMS of one, and add up to 1.5 s of the sentence's own quietest moment."""
    audio = np.asarray(sentence, np.float32)
    audio = np.pad((audio - audio.mean()) / audio.std(), (0, max(_QUIET - len(audio), 0)))
    blocks = audio[: len(audio) // _QUIET * _QUIET].reshape(-1, _QUIET)
    quiet = blocks[blocks.var(1).argmin()]
    pause = np.resize(np.append(quiet, quiet[::-1]), int(1.5 * RATE * rng.random() ** 2))
    return np.append(audio, pause).astype(np.float16)


def in_a_style(rng: np.random.Generator, speech: np.ndarray) -> np.ndarray:
    style = rng.choice(len(STYLE_SHARES), p=STYLE_SHARES)
    return np.asarray(restyle(draw_key(rng), speech, style))


def turns(rng: np.random.Generator, samples: int) -> Float[np.ndarray, "2 samples"]:
    """The gains of one talker and then another, after a gap or with an overlap."""
    time = (np.arange(samples, dtype=np.float32) - samples * rng.uniform(0.25, 0.75)) / RATE
    return np.clip(20 * np.stack([-time, time + rng.uniform(-0.3, 0.5)]), 0, 1)


def _stepped(rng: np.random.Generator, mixture: Mixture) -> Mixture:
    """Turn the start down, or less far the end, where a loss could not see a greater fall."""
    gain = np.ones(len(mixture.noisy), np.float32)
    at = int(len(gain) * rng.uniform(0.15, 0.5))
    part, most = (gain[:at], 40) if rng.random() < 0.5 else (gain[at:], 30)
    part *= 10 ** (-rng.uniform(8, most) / 20)
    return Mixture(mixture.clean * gain, mixture.noisy * gain)


def _cut(rng: np.random.Generator, audio: np.ndarray, length: int) -> np.ndarray:
    """A stretch from anywhere in a signal, which starts again when it ends."""
    piece = audio[rng.integers(len(audio)) :][:length]
    rest = np.resize(audio[: length - len(piece)], (length - len(piece), *audio.shape[1:]))
    return np.concatenate([piece, rest], dtype=np.float32)


def _sped(rng: np.random.Generator, audio: np.ndarray, length: int) -> np.ndarray:
    """A cut, played at a random speed."""
    return stretched(_cut(rng, audio, length // 48 * rng.choice(_SPEEDS)), length)


def stretched(piece: np.ndarray, length: int) -> np.ndarray:
    return piece if len(piece) == length else np.fft.irfft(np.fft.rfft(piece), length)


def draw_key(rng: np.random.Generator) -> jax.Array:
    return jax.random.key(rng.integers(2**31))
