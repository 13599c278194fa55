"""Scenes of one or two talkers, each with a sample of the voice to keep."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wmjax.errors import InputError
from wmjax.signal.stft import RATE
from wmjax.simulate.dataset import (
    SAMPLES,
    STYLE_LIFT,
    Example,
    MixtureDataset,
    draw_key,
    in_a_style,
    stretched,
    turns,
)
from wmjax.simulate.mixing import Mixture, MixtureConfig, mix

if TYPE_CHECKING:
    from jaxtyping import ArrayLike, Bool, Float

# In 48ths. A talker's sample is played at the talker's speed, so each speed is another voice.
_SPEEDS = np.array([40, 42, 44, 45, 48, 48, 48, 50, 52, 54, 56])
_LEAST = 2 * SAMPLES // 48 * _SPEEDS.max()
_TRIES, _CANDIDATES = 8, 6
# Each thread asks for its scene twice.
_SCENES = 32
_SAMPLE = MixtureConfig(low_snr=0.0, noiseless=0.4, infrasound=0.1)
# The dB by which noise is lower behind a sample, and behind two talkers.
_SAMPLE_LIFT, _PAIR_LIFT = 13.0, 7.0


class Extraction(NamedTuple):
    """A mixture whose `clean` is the talker of `sample`, and silent if that talker is absent."""

    clean: Float[ArrayLike, "*mixtures samples"]
    noisy: Float[ArrayLike, "*mixtures samples"]
    sample: Float[ArrayLike, "*mixtures sample"]
    overlapped: Bool[ArrayLike, "*mixtures"]


class _Talker(NamedTuple):
    speech: np.ndarray
    sample: np.ndarray
    speaker: str


class TalkerDataset(MixtureDataset):
    """Mixtures for target speaker extraction. Speakers with under 7.2 s are passed over.

    A scene of two talkers serves for two numbers in a row, once for each, so that a batch
    differs in nothing but the sample. A sample has its own channel, room and noise.
    """

    def __init__(
        self,
        sentences: Iterable[tuple[np.ndarray, str]],
        recorded: Sequence[np.ndarray] = (),
        seed: int = 0,
        rooms: Sequence[np.ndarray] = (),
    ) -> None:
        super().__init__(sentences, recorded, seed, rooms=rooms)
        training, validation = (
            {
                who: each
                for who, each in self._split.by_speaker(part).items()
                if _size(each) >= _LEAST
            }
            for part in range(2)
        )
        if len(training) < 2 or not validation:
            seconds = _LEAST / RATE
            raise InputError(f"needs three speakers or more, with {seconds:.1f} s of speech each")
        self._speakers = training, validation if len(validation) > 1 else training | validation
        # By duration, a few long readers would be most of the voices.
        shares = [np.sqrt([*map(_size, part.values())]) for part in self._speakers]
        self._shares = [each / each.sum() for each in shares]
        self._scene = functools.lru_cache(_SCENES)(self._make_scene)

    def _draw(self, part: int, number: int, config: MixtureConfig, pieces: int) -> Example:
        return self._scene(part, number // 2, config, pieces)[number % 2]

    def _make_scene(
        self, part: int, index: int, config: MixtureConfig, pieces: int
    ) -> list[Example]:
        rng = np.random.default_rng([self._seed, part, index])
        samples, config = pieces * SAMPLES, dataclasses.replace(config, noiseless=config.quiet)
        talkers = self._pair(rng, part, samples, alike=rng.random() < config.alike)

        def mixed(speech: np.ndarray, config: MixtureConfig, lift: float) -> Mixture:
            noises = self._noises(rng, part, 2 * index, speech.shape[-1] // SAMPLES)
            return mix(draw_key(rng), speech, noises, config, lift, self._own_room(rng))

        elsewhere = dataclasses.replace(
            _SAMPLE, rooms=config.sample_rooms, microphones=config.sample_microphones
        )
        voices = [mixed(talker.sample, elsewhere, _SAMPLE_LIFT).noisy for talker in talkers]
        if rng.random() < config.rivals:
            speech = np.stack([talker.speech for talker in talkers])
            if rng.random() < config.turns:
                speech *= turns(rng, samples)
            if rng.random() < config.bare:
                config = dataclasses.replace(config, rooms=0.0, noiseless=1.0)
            both, noisy = mixed(speech, config, _PAIR_LIFT)
            made = [
                Extraction(x, noisy, v, np.True_)
                for x, v in zip(np.asarray(both), voices, strict=True)
            ]
        else:
            made = []
            for own, (speech, _, _) in enumerate(talkers):
                absent, styled = rng.random(2) < (config.absent, config.styles)
                spoken = in_a_style(rng, speech) if styled else speech
                clean, noisy = mixed(spoken, config, STYLE_LIFT * styled)
                clean = np.asarray(clean) * (not absent)
                made.append(Extraction(clean, noisy, voices[own ^ int(absent)], np.False_))
        return [Example(each, talker.speaker) for each, talker in zip(made, talkers, strict=True)]

    def _pair(
        self, rng: np.random.Generator, part: int, samples: int, alike: bool
    ) -> tuple[_Talker, _Talker]:
        speakers = [*self._speakers[part]]
        count = min(1 + _CANDIDATES, len(speakers)) if alike else 2
        names = rng.choice(speakers, count, replace=False, p=self._shares[part])
        first, *others = (self._talker(rng, part, str(name), samples) for name in names)
        octave = _octave(first.speech)
        return first, min(others, key=lambda other: abs(_octave(other.speech) - octave))

    def _talker(self, rng: np.random.Generator, part: int, name: str, samples: int) -> _Talker:
        """Two cuts that do not overlap, unless the speaker has too little for a long mixture."""
        sentences, speed = self._speakers[part][name], rng.choice(_SPEEDS)
        spoken, sampled = (length // 48 * speed for length in (samples, SAMPLES))
        for _ in range(_TRIES):
            chosen: list[np.ndarray] = []
            for index in rng.permutation(len(sentences)):
                if len(chosen) < 3 or _size(chosen) < spoken + sampled:
                    chosen.append(sentences[index])
            ring = np.concatenate(chosen)
            start, gap = rng.integers([len(ring), max(len(ring) - spoken - sampled, 0) + 1])
            speech, sample = (
                ring.take(np.arange(first, first + length), mode="wrap").astype(np.float32)
                for first, length in ((start, spoken), (start + spoken + gap, sampled))
            )
            if speech.std() > 0.45 and sample.std() > 0.6:
                break
        return _Talker(stretched(speech, samples), stretched(sample, SAMPLES), name)


def _octave(speech: Float[np.ndarray, " samples"]) -> float:
    """The median pitch of the loudest 48 ms frames, from 67 to 444 Hz, in octaves over 1 Hz."""
    frames = speech[::2].reshape(-1, 384)
    loud = frames[frames.var(1).argsort()[-24:]] * np.hanning(384)
    periods = 18 + np.fft.irfft(np.abs(np.fft.rfft(loud, 768)))[:, 18:120].argmax(1)
    return float(np.median(np.log2(RATE / 2 / periods)))


def _size(sentences: Sequence[np.ndarray]) -> int:
    return sum(map(len, sentences))
