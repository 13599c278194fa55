"""Quality against the size of the corpus, whose sentences are drawn at random.

Every size keeps the labels and the recognizer of the whole corpus.

Example:
  python -m experiments.corpus_size --data DATA --corpus CORPUS
"""

from __future__ import annotations

from absl import flags

from experiments.common import runner
from experiments.common.matching import design, tables
from experiments.common.matching.plots import curves, line_figure
from experiments.common.options import define_numbers
from experiments.common.variants import define_methods, duration
from experiments.lab import UNPROCESSED, Lab
from wmjax.methods.table import NAMES, find_method


def define(options: flags.FlagValues) -> None:
    define_methods(options, among=[name for name in NAMES if find_method(name).prepare], own=())
    design.define_design(options)
    define_numbers(options, "minutes", None, "Sizes besides the whole.", least=0.01, adds=True)


def run(lab: Lab) -> None:
    mixtures, metrics = design.mixtures(lab), list(tables.DIGITS)
    whole = duration(lab.corpus)
    sizes = {f"+minutes={size:g}": size for size in sorted(lab.flags.minutes) if size < whole}
    scored = {UNPROCESSED: lab.scores(lab.system(UNPROCESSED), mixtures, metrics)}
    swept: dict[str, list[dict[str, float]]] = {}
    for method in lab.methods:
        for change, minutes in (sizes | {"": whole}).items():
            word = method + change
            scored[word] = lab.scores(lab.system(word), mixtures, metrics, word)
            swept.setdefault(method, []).extend(row | {"minutes": minutes} for row in scored[word])
    tables.write_files(lab, scored)
    lab.table("corpus_size", tables.overall(scored, {}))
    panels = {metric: curves(swept, metric, "minutes") for metric in metrics}
    figure = line_figure("minutes of speech in the corpus", panels)
    for axes in figure.axes:
        axes.set_xscale("log")
    lab.figure("corpus_size", figure)


if __name__ == "__main__":
    runner.main()
