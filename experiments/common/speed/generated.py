"""A corpus of random arrays, for machines with no audio library."""

from __future__ import annotations

import numpy as np

from wmjax.corpus.corpus import Corpus
from wmjax.recognizer.model import STATES_PER_PHONE, Recognizer


def generated_corpus(
    frames: int, *, bands: int = 40, phones: int = 40, sentence: int = 400, seed: int = 0
) -> Corpus:
    """Phones at random, each state with a spectrum of its own. The audio is left empty."""
    rng = np.random.default_rng(seed)
    count = phones * STATES_PER_PHONE
    spoken = rng.integers(phones, size=frames // STATES_PER_PHONE + 1)
    visits = (spoken[:, None] * STATES_PER_PHONE + np.arange(STATES_PER_PHONE)).ravel()
    states = np.repeat(visits, rng.integers(1, 6, len(visits)))[:frames].astype(np.int32)
    spectra = np.exp(rng.normal(0, 1.5, (count, 1)) + rng.normal(0, 1, (count, bands))) / bands / 8
    mel = rng.standard_exponential((frames, bands), np.float32)
    mel *= spectra.astype(np.float32)[states]

    steps = np.zeros((count, count))
    np.add.at(steps, (states[:-1], states[1:]), 1)
    steps += np.eye(count)
    with np.errstate(divide="ignore"):
        transitions = np.log(steps / steps.sum(1, keepdims=True))
    durations = [np.log(rng.dirichlet(np.full(n, 2), k)) for k, n in ((count, 8), (phones, 20))]
    unused = [np.ones((count, 1, 1)[:axes]) for axes in (2, 3, 3)]
    tables = (table.astype(np.float32) for table in (*unused, transitions, *durations))

    bounds = np.append(np.arange(0, frames, sentence), frames)
    names = tuple(str(number) for number in range(len(bounds) - 1))
    return Corpus(
        mel=mel,
        states=states,
        log_likelihoods=rng.normal(-3, 1, frames).astype(np.float32),
        frame_bounds=bounds,
        audio=np.zeros(0, np.int16),
        sample_bounds=np.zeros_like(bounds),
        level=np.ones(len(names), np.float32),
        names=names,
        speakers=tuple(name[-1] for name in names),
        phones=tuple(str(number) for number in range(phones)),
        recognizer=Recognizer(*tables),  # type: ignore[arg-type]
    )


def generated_audio(samples: int, seed: int = 0) -> np.ndarray:
    """Syllables of a gliding buzz, in white noise, with an RMS of one."""
    rng = np.random.default_rng(seed)
    time = np.arange(samples) / 16_000
    phase = 2 * np.pi * np.cumsum(140 + 30 * np.sin(3 * time + seed)) / 16_000
    buzz = sum(rng.uniform() * np.sin(k * phase) / k for k in range(1, 25))
    audio = buzz * np.maximum(np.sin(17 * time + seed), 0) ** 2 + rng.normal(0, 0.04, samples)
    return (audio / audio.std()).astype(np.float32)
