"""What the recognizer is worth to `wide-2017`, beside the most that any recognizer could be.

`recognizer=0.1` is the method's own log H at that lambda. `true=0.1` scores each frame of the
chain by whether it has the phone that was spoken there. The truth is model-labelled: it is the
corpus's recognizer on the clean sentence, held to the transcript if there is one.

The condition `corpus` takes `--speech` and `--corpus`. In `studio`, corpus and input share their
microphones, rooms and voices: the last quarter of each folder of `--studio` is the input, and the
rest is the corpus, labelled by the recognizer of `--corpus`.

Example:
  python -m experiments.recognition --data DATA --corpus CORPUS
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
from absl import flags
from tqdm import tqdm

import wmjax
from experiments.common import runner
from experiments.common.matching import design
from experiments.common.matching.chains import corpus_frames
from experiments.common.options import ListFlag, define_names
from experiments.common.summary import gains, means
from experiments.common.variants import define_set, numbers
from experiments.lab import UNPROCESSED, Lab
from wmjax.datasets.databases import Utterance
from wmjax.datasets.suites import mix, read_noise
from wmjax.estimate.matcher import MatchSettings
from wmjax.files.audio import read_mono
from wmjax.files.tables import Row
from wmjax.methods import published
from wmjax.search.engine import search
from wmjax.search.start import segment_start

_METRICS = ("pesq_raw", "stoi")
_NONE = "recognizer=0"

Enhance = Callable[
    [np.ndarray, np.ndarray, published.PublishedParams], tuple[np.ndarray, np.ndarray]
]
"""From noisy audio, the spoken phones and parameters to enhanced audio and the chain's phones."""


def define(options: flags.FlagValues) -> None:
    design.define_design(options)
    define_names(options, "conditions", None, "Corpus and input.", ("corpus", "studio"))
    scores = ListFlag("scores", None, "Each is recognizer=LAMBDA or true=LAMBDA.", _checked)
    flags.DEFINE_flag(scores, options)
    flags.DEFINE_list("studio", None, "Folders, as for --speech, of one voice each.", options)
    flags.DEFINE_float("opening", None, "Seconds kept of each sentence.", 1, flag_values=options)
    flags.DEFINE_integer("working_set", None, "A larger one needs fewer passes.", 1, None, options)
    define_set(options, "wide-2017", varied=["lam"])


def _checked(word: str) -> str:
    ((form, _),) = numbers([word], "--scores")
    if form not in ("recognizer", "true"):
        raise ValueError(f"{form!r} is neither recognizer nor true")
    return word


def run(lab: Lab) -> None:
    table: list[Row] = []
    for condition in lab.flags.conditions:
        corpus, speech = _studio(lab) if condition == "studio" else (lab.corpus, lab.speech())
        scored = _score(lab, condition, corpus, speech)
        for word, rows in scored.items():
            columns = [*rows[0]]
            row = {"condition": condition, "frames": len(corpus.mel), "log H": word}
            row |= {"mixtures": len(rows)} | means(rows, columns)
            if word == _NONE:
                row |= gains(rows, scored[UNPROCESSED], _METRICS)
            elif word != UNPROCESSED:
                row |= gains(rows, scored[_NONE], columns)
            table.append(row)
    lab.table("recognition", table)


def _studio(lab: Lab) -> tuple[wmjax.Corpus, list[Utterance]]:
    kept, held_out = [], []
    for voice in map(lab.speech, lab.flags.studio):
        kept += voice[: len(voice) * 3 // 4]
        held_out += voice[len(voice) * 3 // 4 :]
    sentences = (utterance.sentence() for utterance in kept)
    return wmjax.corpus_from_sentences(sentences, like=lab.corpus), held_out


def _score(
    lab: Lab, condition: str, corpus: wmjax.Corpus, speech: list[Utterance]
) -> dict[str, list[Row]]:
    samples, utterances = round(lab.flags.opening * wmjax.RATE), {one.path: one for one in speech}
    enhancer = functools.cache(functools.partial(_enhancer, lab.flags.working_set, corpus))

    params = lab.params("wide-2017")

    @functools.cache
    def truth(path: Path) -> np.ndarray:
        audio, text, phones, *_ = utterances[path].sentence()
        return wmjax.align(corpus, audio, text, phones).phones[: wmjax.GRID.frames(samples)]

    def measure(word: str, path: Path, clean: np.ndarray, noisy: np.ndarray) -> Row:
        if word == UNPROCESSED:
            return lab.score(clean, noisy, _METRICS)
        ((form, lam),) = numbers([word], "--scores")
        enhanced, phones = enhancer(form)(noisy, truth(path), params._replace(lam=lam))
        return lab.score(clean, enhanced, _METRICS) | {
            "phones": 100 * np.mean(phones == truth(path))
        }

    scored: dict[str, list[Row]] = {word: [] for word in (UNPROCESSED, _NONE, *lab.flags.scores)}
    for one in tqdm(design.mixtures(lab, speech), condition, leave=False, disable=None):
        assert one.noise and one.snr_db is not None
        signals = mix(read_mono(one.clean)[:samples], read_noise(one.noise), one.snr_db, one.offset)
        for word, rows in scored.items():
            work = functools.partial(measure, word, one.clean, *signals)
            rows.append(lab.cached((condition, word, signals), work))
    return scored


def _enhancer(working_set: int, corpus: wmjax.Corpus, form: str) -> Enhance:
    labels = wmjax.Alignment(corpus.states, corpus.log_likelihoods).phones
    settings = MatchSettings(wmjax.SearchSettings(working_set=working_set))
    told: dict[str, np.ndarray] = {}

    def oracle(clip: wmjax.Clip) -> np.ndarray:
        spoken = np.resize(told["spoken"], wmjax.GRID.frames(len(clip.audio)))
        return np.where(spoken[:, None] == np.arange(len(corpus.phones)), 0, -np.inf)

    if form == "true":
        scoring = wmjax.frame_scoring(labels, oracle, settings.search)
        settings = dataclasses.replace(settings, scoring=lambda *_: scoring)
    matcher = published.prepare(settings, published.PublishedParams(), corpus)

    def enhance(
        noisy: np.ndarray, spoken: np.ndarray, params: published.PublishedParams
    ) -> tuple[np.ndarray, np.ndarray]:
        told["spoken"], clip = spoken, wmjax.pad(noisy)
        analysis = wmjax.analyse(clip, corpus.mel.shape[1])
        problem = published.pose(settings, params, matcher, analysis, clip)
        chain = search(problem, matcher.source, segment_start(problem, matcher.source)).chain
        audio = np.asarray(published.reconstruct(settings, params, corpus, clip, chain))
        frames = corpus_frames(settings.search, chain.segments.index, clip)
        return audio[: len(noisy)], labels[frames]

    return enhance


if __name__ == "__main__":
    runner.main()
