"""Score a method on the same mixtures as people bring them: quiet, clipped, stereo, long.

Example:
  python -m experiments.recordings --data DATA --limit 20
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import soxr
from absl import flags

import wmjax
from experiments.common import runner
from experiments.common.options import define_names
from experiments.common.summary import gains, means
from experiments.common.variants import define_set, variant
from experiments.lab import Lab
from wmjax import RATE
from wmjax.datasets.suites import mix, read_noise
from wmjax.files.audio import read_mono
from wmjax.methods.table import DEFAULT

Enhance = Callable[[np.ndarray, int], np.ndarray]
METRICS = ("pesq_raw", "stoi")


def _scaled(enhance: Enhance, noisy: np.ndarray, first: float, second: float) -> np.ndarray:
    """Set each half's level in dB, and undo that afterwards."""
    level = 10 ** (np.where(np.arange(len(noisy)) < len(noisy) // 2, first, second) / 20)
    return enhance(noisy * level, RATE) / level


def _clipped(enhance: Enhance, noisy: np.ndarray) -> np.ndarray:
    ceiling = np.quantile(np.abs(noisy), 0.99)
    return enhance(np.clip(noisy / ceiling, -1, 1), RATE) * ceiling


def _resampled(enhance: Enhance, noisy: np.ndarray, rate: int) -> np.ndarray:
    there = soxr.resample(np.pad(noisy, (0, 2)), RATE, rate)
    return soxr.resample(enhance(there, rate), rate, RATE)[: len(noisy)]


def _stereo(enhance: Enhance, clean: np.ndarray, noisy: np.ndarray) -> np.ndarray:
    """The other channel has the talker later, softer and inverted, and other noise."""
    other = -0.5 * (np.roll(clean, 5) + np.roll(noisy - clean, len(clean) // 2))
    return enhance(np.stack([noisy, other], axis=1), RATE)[:, 0]


CONDITIONS: dict[str, Callable[[Enhance, np.ndarray, np.ndarray], np.ndarray]] = {
    "ordinary": lambda enhance, _, noisy: enhance(noisy, RATE),
    "80 dB quieter": lambda enhance, _, noisy: _scaled(enhance, noisy, -80, -80),
    "80 dB louder": lambda enhance, _, noisy: _scaled(enhance, noisy, 80, 80),
    "20 dB down midway": lambda enhance, _, noisy: _scaled(enhance, noisy, 0, -20),
    "20 dB up midway": lambda enhance, _, noisy: _scaled(enhance, noisy, -20, 0),
    "1% clipped": lambda enhance, _, noisy: _clipped(enhance, noisy),
    "DC offset": lambda enhance, _, noisy: enhance(noisy / 2 + 0.4, RATE),
    "amid silence": lambda enhance, _, noisy: enhance(np.pad(noisy, RATE), RATE)[RATE:-RATE],
    "8 kHz": lambda enhance, _, noisy: _resampled(enhance, noisy, 8000),
    "48 kHz": lambda enhance, _, noisy: _resampled(enhance, noisy, 48_000),
    "stereo": _stereo,
}


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("method", DEFAULT, "The method, with any changes.", options)
    define_set(options, lambda values: values.method)
    flags.DEFINE_string("suite", None, "The mixtures to change.", options)
    define_names(options, "conditions", list(CONDITIONS), "What to do to them.", CONDITIONS)
    flags.DEFINE_integer("joined", None, "Sentences in each joined recording.", flag_values=options)


def run(lab: Lab) -> None:
    conditions = dict.fromkeys(["ordinary", *lab.flags.conditions])
    method, params, corpus = variant(lab, lab.flags.method)
    enhancer = wmjax.Enhancer(method, corpus or lab.corpus, params)
    pairs = [mixture.signals() for mixture in lab.suite(lab.flags.suite)]

    def measure(condition: str, clean: np.ndarray, noisy: np.ndarray) -> dict[str, float]:
        return lab.score(clean, CONDITIONS[condition](enhancer, clean, noisy), METRICS)

    scores = {
        name: [lab.cached((name, pair), functools.partial(measure, name, *pair)) for pair in pairs]
        for name in conditions
    }
    rows = [_row(name, found, scores["ordinary"]) for name, found in scores.items()]
    if lab.flags.joined:
        singly, joined = _singly_and_joined(lab)
        rows += [_row("singly", singly, singly), _row("joined", joined, singly)]
    lab.table("recordings", rows)


def _singly_and_joined(lab: Lab) -> tuple[list[dict[str, float]], list[dict[str, float]]]:
    """For each noise, sentences end to end at 5 dB: enhanced one by one, and as one recording."""
    system, speech = lab.system(lab.flags.method), lab.speech()
    random = np.random.default_rng(lab.flags.seed)
    singly, joined = [], []
    for noise in lab.noises():
        chosen = random.permutation(len(speech))[: lab.flags.joined]
        sentences = [mix(read_mono(speech[index].path), None, 0)[0] for index in chosen]
        clean, noisy = mix(np.concatenate(sentences), read_noise(noise), 5)
        cuts = np.cumsum([len(sentence) for sentence in sentences])[:-1]
        parts = (np.split(audio, cuts) for audio in (clean, noisy, system(noisy)))
        for reference, before, after in zip(*parts, strict=True):
            singly.append(lab.score(reference, system(before), METRICS))
            joined.append(lab.score(reference, after, METRICS))
    return singly, joined


def _row(name: str, scores: list[Any], baseline: list[Any]) -> dict[str, Any]:
    gain = {} if scores is baseline else gains(scores, baseline, METRICS)
    return {"input": name, "sentences": len(scores), **means(scores, METRICS), **gain}


if __name__ == "__main__":
    runner.main()
