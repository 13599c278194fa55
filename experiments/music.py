"""Ming and Crookes, Table IV and Fig. 2: a second database, in a ringtone and a song.

With the paper's data: --speech wsj0:si_et_05 --corpus timit-train:TIMIT --seconds ''

Example:
  python -m experiments.music --data DATA
"""

from __future__ import annotations

from experiments.common import runner
from experiments.common.matching import design, paper, tables
from experiments.lab import Lab
from wmjax import RATE
from wmjax.datasets.suites import read_noise
from wmjax.files.figures import spectrogram_figure

define = design.define_variants


def run(lab: Lab) -> None:
    mixtures = design.mixtures(lab)
    tables.compare(lab, mixtures, paper.TABLE_IV, "table_4")
    excerpts = {
        mixture.noise.stem: read_noise(mixture.noise)[mixture.offset :][: 3 * RATE]
        for mixture in reversed(mixtures)
        if mixture.noise
    }
    lab.figure("figure_2", spectrogram_figure(dict(sorted(excerpts.items()))))


if __name__ == "__main__":
    runner.main()
