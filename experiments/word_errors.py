"""A pretrained recognizer's word error rate on suites, in %, before and after enhancement.

It needs the `asr` extra, and finds the transcripts in `--speech`. The change has its paired
95% interval.

Example:
  python -m experiments.word_errors --data DATA
"""

from __future__ import annotations

from statistics import fmean
from typing import Any

from absl import flags
from tqdm import tqdm

from experiments.common import runner
from experiments.common.variants import define_methods
from experiments.common.words import accuracy, define_recognizer, transcriber
from experiments.lab import UNPROCESSED, Lab
from wmjax import InputError
from wmjax.metrics import paired_interval


def define(options: flags.FlagValues) -> None:
    define_methods(options, "The methods to score.")
    flags.DEFINE_list("suites", None, "Names or CSV files.", options)
    define_recognizer(options)


def run(lab: Lab) -> None:
    transcribe = transcriber(lab)
    texts = {sentence.path: sentence.text or "" for sentence in lab.speech()}
    table: list[dict[str, Any]] = []
    suites = {suite: lab.suite(suite) for suite in lab.flags.suites}
    if untold := [
        one.clean for each in suites.values() for one in each if not texts.get(one.clean)
    ]:
        raise InputError(f"{untold[0]}: has no transcript in {lab.flags.speech}")
    for suite, mixtures in suites.items():
        errors = {}
        for method in dict.fromkeys((UNPROCESSED, *lab.methods)):
            system = lab.system(method)
            rows = [
                accuracy(texts[one.clean], transcribe(system(one.signals()[1])))
                for one in tqdm(mixtures, f"{method} on {suite}", leave=False, disable=None)
            ]
            words = fmean(row["weight"] for row in rows)
            errors[method] = [(100 - row["accuracy"]) * row["weight"] / words for row in rows]
            table.append({"suite": suite, "method": method, "word errors": fmean(errors[method])})
            if method != UNPROCESSED:
                table[-1]["change"] = paired_interval(errors[method], errors[UNPROCESSED])
    lab.table("word_errors", table)


if __name__ == "__main__":
    runner.main()
