"""Ming and Crookes, Table V: the word accuracy of a pretrained recognizer, in %.

It needs the `asr` extra. Accuracy is 100 less the word error rate, so insertions can take it
below zero. Case and punctuation do not count.

Example:
  python -m experiments.word_accuracy --data DATA --corpus CORPUS
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from tqdm import tqdm

from experiments.common import runner
from experiments.common.matching import design, paper, tables
from experiments.common.matching.variants import define_variants, system
from experiments.lab import UNPROCESSED, Lab
from wmjax import RATE, InputError
from wmjax.datasets.suites import Mixture


def define(options: flags.FlagValues) -> None:
    define_variants(options)
    flags.DEFINE_string(
        "recognizer", None, "A model on the Hugging Face hub, or a folder.", options
    )


def accuracy(said: str, heard: str) -> dict[str, float]:
    """A sentence's word accuracy, and its number of words as its weight in a mean."""
    import jiwer

    plain = jiwer.Compose(
        [
            jiwer.ToLowerCase(),
            jiwer.SubstituteRegexes({r"[-\s]+": " "}),
            jiwer.RemovePunctuation(),
            jiwer.ReduceToListOfListOfWords(),
        ]
    )
    found = jiwer.process_words(said, heard, plain, plain)
    return {"accuracy": 100 * (1 - found.wer), "weight": len(found.references[0])}


def run(lab: Lab) -> None:
    if not all(map(find_spec, ("jiwer", "torch", "transformers"))):
        raise InputError("word accuracy needs the asr extra: pip install -e '.[asr]'")
    noisy = design.mixtures(lab)
    texts = {sentence.path: sentence.text or "" for sentence in lab.speech()}
    clean = [Mixture(f"clean_{path.stem}", path) for path in dict.fromkeys(m.clean for m in noisy)]
    for mixture in clean:
        if not texts[mixture.clean]:
            raise InputError(f"{mixture.clean}: has no transcript")

    transcribe, scored = _transcriber(lab), {}
    for word in dict.fromkeys((UNPROCESSED, *lab.flags.methods)):
        enhance, rows = system(lab, word), []
        mixtures = noisy + clean if word == UNPROCESSED else noisy
        for one in tqdm(mixtures, word, leave=False, disable=None):
            heard = transcribe(enhance(one.signals()[1]))
            rows.append(one.label() | accuracy(texts[one.clean], heard) | {"heard": heard})
        scored[word] = rows
    tables.write_files(lab, scored)
    lab.table("table_5", tables.by_snr(scored, "accuracy", 1, paper.TABLE_V))
    tables.write_margins(lab, scored, ("wide-2017", "wide"), ["accuracy"])


def _transcriber(lab: Lab) -> Callable[[np.ndarray], str]:
    @functools.cache
    def model() -> Any:
        from transformers import pipeline

        try:
            return pipeline("automatic-speech-recognition", lab.flags.recognizer)
        except (OSError, ValueError) as error:
            raise InputError(f"{lab.flags.recognizer}: cannot be loaded: {error}") from error

    def transcribe(audio: np.ndarray) -> str:
        return model()({"raw": audio.astype(np.float32), "sampling_rate": RATE})["text"]

    # A model that is trained again keeps its folder's name, and must not keep its transcripts.
    files = sorted(Path(lab.flags.recognizer).glob("*"))
    version = [(path.name, path.stat().st_mtime_ns) for path in files]
    return lambda audio: lab.cached((version, audio), lambda: transcribe(audio))


if __name__ == "__main__":
    runner.main()
