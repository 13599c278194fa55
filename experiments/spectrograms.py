"""Ming and Crookes, Fig. 4: one sentence in street noise, before and after each method.

Example:
  python -m experiments.spectrograms --data DATA
"""

from __future__ import annotations

from experiments.common import runner
from experiments.common.matching import design, tables
from experiments.lab import Lab
from wmjax.files.figures import spectrogram_figure

define = design.define_variants


def run(lab: Lab) -> None:
    mixtures = design.mixtures(lab)
    scored = tables.score(lab, mixtures)
    lab.table("scores", tables.overall(scored, {}))
    clean, noisy = mixtures[0].signals()
    panels = {"clean": clean} | {word: lab.system(word)(noisy) for word in scored}
    lab.figure("figure_4", spectrogram_figure(panels))


if __name__ == "__main__":
    runner.main()
