"""Ming and Crookes, Table I: L = (2 gamma + 1) K, the frames in a sentence's chain.

Example:
  python -m experiments.chain_lengths --data DATA
"""

from __future__ import annotations

from statistics import fmean

from absl import flags

import wmjax
from experiments.common import runner
from experiments.common.matching import paper
from experiments.common.matching.tables import beside
from experiments.lab import Lab
from wmjax.files.audio import read_mono


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("second", None, "The second database, as for --speech.", options)


def chain_length(samples: int) -> int:
    settings = wmjax.SearchSettings()
    return settings.length * len(range(0, wmjax.GRID.frames(samples), settings.hop))


def run(lab: Lab) -> None:
    table = []
    for source, theirs in zip((lab.flags.speech, lab.flags.second), paper.TABLE_I, strict=True):
        samples = [len(read_mono(sentence.path)) for sentence in lab.limited(lab.speech(source))]
        lengths = list(map(chain_length, samples))
        ours = {"least": min(lengths), "most": max(lengths), "mean": fmean(lengths)}
        row = {"speech": source, "for": theirs, "sentences": len(samples)}
        row |= {
            name: beside(ours[name], figure, 0)
            for name, figure in zip(ours, paper.TABLE_I[theirs], strict=True)
        }
        table.append(row | {"mean seconds": fmean(samples) / wmjax.RATE})
    lab.table("table_1", table)


if __name__ == "__main__":
    runner.main()
