"""Zhan et al.'s test signals: sentences joined in pairs, in generated or recorded noise."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from experiments.lab import Lab
from wmjax import RATE
from wmjax.datasets.suites import mix
from wmjax.errors import InputError
from wmjax.files.audio import read_mono

_NOISE_SECONDS = 60
_CROWD = 100
"""The talkers in NOISEX-92's babble."""


class Trial(NamedTuple):
    clean: np.ndarray
    noisy: np.ndarray


def joined_pairs(lab: Lab) -> list[np.ndarray]:
    """`--limit` pairs of neighbouring sentences of `--speech`, each sentence at one level."""
    speech = lab.speech()
    if len(speech) < 2:
        raise InputError(f"{lab.flags.speech}: holds one sentence, and a pair needs two")
    pairs = lab.limited(list(zip(speech[::2], speech[1::2], strict=False)))
    return [
        np.concatenate([mix(read_mono(sentence.path), None, 0)[0] for sentence in pair])
        for pair in pairs
    ]


def generated_noise(name: str, seed: int) -> np.ndarray:
    """`white` is Gaussian. `cockpit` stands in for NOISEX-92's F-16: a roar and two whines."""
    white = np.random.default_rng(seed).standard_normal(_NOISE_SECONDS * RATE)
    if name == "white":
        return white
    if name != "cockpit":
        raise InputError(f"no generated noise is called {name!r}; choose from white, cockpit")
    hertz = np.fft.rfftfreq(len(white), 1 / RATE)
    roar = 1 / (1 + (hertz / 800) ** 2) + 0.02
    whines = sum(1 / (1 + ((hertz - centre) / 30) ** 2) for centre in (2750, 4300))
    return np.fft.irfft(np.fft.rfft(white) * np.sqrt(roar + whines))


def crowd(lab: Lab) -> np.ndarray:
    """A hundred talkers of `--training` at one level, each repeating a sentence."""
    talkers = {one.speaker: one.path for one in lab.speech(lab.flags.training)}
    random, time = np.random.default_rng(lab.flags.seed), np.arange(_NOISE_SECONDS * RATE)
    total = np.zeros(len(time))
    for path in itertools.islice(itertools.cycle(talkers.values()), _CROWD):
        sentence = mix(read_mono(path), None, 0)[0]
        total += sentence.take(time + random.integers(len(sentence)), mode="wrap")
    return total


def trials(
    pairs: list[np.ndarray], noise: np.ndarray, snr_db: float, lead: float, seed: int
) -> list[Trial]:
    """Mix each pair, after `lead` seconds of noise alone. The SNR is that of the whole signal."""
    offsets = np.random.default_rng(seed).integers(max(len(noise), 1), size=len(pairs))
    return [
        Trial(*mix(np.pad(pair.astype(float), (round(lead * RATE), 0)), noise, snr_db, offset))
        for pair, offset in zip(pairs, offsets, strict=True)
    ]
