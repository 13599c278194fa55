"""Measure a corpus's recognizer: its phone accuracy, and where it puts phone boundaries.

Example:
  python -m experiments.recognizer --data DATA --corpus corpus.safetensors --speech speech/dev

The reference is a sentence's phone file if it has one. Otherwise its phones are the dictionary's
first pronunciations, and its boundaries are those of PocketSphinx's aligner. A sentence with a word
that the dictionary lacks then has no reference, and is left out.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from tqdm import tqdm

import wmjax
from experiments.common import runner
from experiments.lab import Lab
from wmjax.corpus.analysis import to_pcm
from wmjax.datasets.annotations import read_phn
from wmjax.datasets.databases import Utterance
from wmjax.errors import InputError
from wmjax.files.audio import read_mono
from wmjax.recognizer.lexicon import pronunciations, words
from wmjax.recognizer.phones import SILENCE, Interval, fold

TOLERANCES_MS = (10, 20, 30, 50)
_SPHINX_DELAY = (410 - 160) / 2 / wmjax.RATE
"""PocketSphinx numbers a frame by its start. Its frames' centres meet this much later."""


def run(lab: Lab) -> None:
    rows = []
    utterances = lab.limited(lab.speech())
    for utterance in tqdm(utterances, "recognizer", leave=False, disable=None):
        spoken = words(utterance.text or "")
        if spoken and (utterance.phone_file or all(map(pronunciations, spoken))):
            audio = read_mono(utterance.path)
            count = functools.partial(_count, lab.corpus, audio, utterance)
            rows.append({"id": utterance.path.stem} | lab.cached((audio, spoken), count))
    if not rows:
        raise InputError(f"{lab.flags.speech}: no sentence has a transcript of known words")
    total = {name: sum(row[name] for row in rows) for name in rows[0] if name != "id"}
    summary = {
        "sentences": len(rows),
        "left out": len(utterances) - len(rows),
        "phones": total["phones"],
        "accuracy %": 100 * (1 - total["errors"] / total["phones"]),
    }
    for name in (f"within {ms} ms" for ms in TOLERANCES_MS):
        summary[f"{name} %"] = 100 * total[name] / total["boundaries"]
    lab.csv("files", rows)
    lab.table("recognizer", [summary])


def _count(corpus: wmjax.Corpus, audio: np.ndarray, utterance: Utterance) -> dict[str, Any]:
    text = utterance.text or ""
    decoded, aligned = (
        _speech(wmjax.align(corpus, audio, given).intervals(corpus.phones)) for given in ("", text)
    )
    if utterance.phone_file:
        reference = _speech(read_phn(utterance.phone_file))
        said, recognised = _names(reference), list(map(fold, _names(decoded)))
    else:
        reference = _speech(sphinx_alignment(audio, text))
        said = [phone for word in words(text) for phone in pronunciations(word)[0]]
        recognised = _names(decoded)
    pairs = paired(_names(aligned), _names(reference))
    gaps = np.array([abs(aligned[i].start - reference[j].start) for i, j in pairs])
    return {
        "phones": len(said),
        "errors": Levenshtein.distance(recognised, said),
        "boundaries": len(aligned),
        **{f"within {ms} ms": int((gaps <= ms / 1000).sum()) for ms in TOLERANCES_MS},
    }


def _speech(intervals: Sequence[Interval]) -> list[Interval]:
    return [interval for interval in intervals if interval.phone != SILENCE]


def _names(intervals: Sequence[Interval]) -> list[str]:
    return [interval.phone for interval in intervals]


def paired(ours: Sequence[str], theirs: Sequence[str]) -> list[tuple[int, int]]:
    """The positions that a cheapest edit matches or substitutes."""
    return [
        (edit.src_start + step, edit.dest_start + step)
        for edit in Levenshtein.opcodes(ours, theirs)
        if edit.tag in ("equal", "replace")
        for step in range(edit.src_end - edit.src_start)
    ]


def sphinx_alignment(audio: np.ndarray, text: str) -> list[Interval]:
    """Align words, then their phones, with PocketSphinx's English triphones."""
    decoder = _sphinx()

    def process() -> None:
        decoder.start_utt()
        decoder.process_raw(to_pcm(audio).tobytes(), full_utt=True)
        decoder.end_utt()

    decoder.set_align_text(" ".join(words(text)))
    process()
    try:
        decoder.set_alignment()
    except RuntimeError as error:
        raise InputError(f"PocketSphinx cannot align {text!r}") from error
    process()
    return [
        Interval(
            phone.start / 100 + _SPHINX_DELAY,
            (phone.start + phone.duration) / 100 + _SPHINX_DELAY,
            SILENCE if phone.name.startswith("+") else phone.name.lower(),
        )
        for phone in decoder.get_alignment().phones()
    ]


@functools.cache
def _sphinx() -> Any:
    try:
        from pocketsphinx import Decoder
    except ImportError as error:
        raise InputError("the reference aligner is missing: pip install pocketsphinx") from error
    return Decoder(samprate=wmjax.RATE, lm=None, bestpath=False, loglevel="FATAL")


if __name__ == "__main__":
    runner.main()
