"""Ming and Crookes, Table V: the word accuracy of a pretrained recognizer, in %.

It needs the `asr` extra. Accuracy is 100 less the word error rate, so insertions can take it
below zero. Case and punctuation do not count.

Example:
  python -m experiments.word_accuracy --data DATA
"""

from __future__ import annotations

from absl import flags
from tqdm import tqdm

from experiments.common import runner
from experiments.common.matching import design, paper, tables
from experiments.common.words import accuracy, define_recognizer, transcriber
from experiments.lab import UNPROCESSED, Lab
from wmjax import InputError
from wmjax.datasets.suites import Mixture


def define(options: flags.FlagValues) -> None:
    design.define_variants(options)
    define_recognizer(options)


def run(lab: Lab) -> None:
    transcribe, noisy = transcriber(lab), design.mixtures(lab)
    texts = {sentence.path: sentence.text or "" for sentence in lab.speech()}
    clean = [Mixture(f"clean_{path.stem}", path) for path in dict.fromkeys(m.clean for m in noisy)]
    for mixture in clean:
        if not texts[mixture.clean]:
            raise InputError(f"{mixture.clean}: has no transcript")

    scored = {}
    for word in dict.fromkeys((UNPROCESSED, *lab.methods)):
        enhance, rows = lab.system(word), []
        mixtures = noisy + clean if word == UNPROCESSED else noisy
        for one in tqdm(mixtures, word, leave=False, disable=None):
            heard = transcribe(enhance(one.signals()[1]))
            rows.append(one.label() | accuracy(texts[one.clean], heard) | {"heard": heard})
        scored[word] = rows
    tables.write_files(lab, scored)
    lab.table("table_5", tables.by_snr(scored, "accuracy", 1, paper.TABLE_V))
    tables.write_margins(lab, scored, ("wide-2017", "wide"), ["accuracy"])


if __name__ == "__main__":
    runner.main()
