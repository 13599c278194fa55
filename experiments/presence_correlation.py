"""Zhan et al., Fig. 1: how often a bin holds speech, given that a bin near it does.

The paper's labels were made by hand. Here a bin of clean speech holds speech when it lies within
--range_db of its sentence's strongest bin. `chance` is the share of all bins that do, and `same
frame` is the probability for any two bins of one frame.

Example:
  python -m experiments.presence_correlation --data DATA
"""

from __future__ import annotations

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from experiments.common import runner
from experiments.common.options import define_numbers
from experiments.lab import Lab
from wmjax.datasets.suites import mix
from wmjax.files.audio import read_mono
from wmjax.presence.stream import spectra
from wmjax.signal.stft import HALF_OVERLAP


def define(options: flags.FlagValues) -> None:
    define_numbers(options, "range_db", None, "The depths at which to label.", least=0, adds=True)
    flags.DEFINE_integer(
        "reach", None, "The widest spacing, in bins.", 1, HALF_OVERLAP.bins - 1, options
    )


def run(lab: Lab) -> None:
    powers = []
    for sentence in lab.limited(lab.speech()):
        audio = mix(read_mono(sentence.path), None, 0)[0].astype(np.float32)
        power = np.vstack(list(spectra([audio[:, None]], HALF_OVERLAP)))
        powers.append(power / power.max())
    power, spacings = np.vstack(powers), range(1, lab.flags.reach + 1)

    rows, figure = [], Figure(figsize=(6, 3.5), dpi=100, layout="constrained")
    axes = figure.subplots()
    for depth in lab.flags.range_db:
        present = power >= 10 ** (-depth / 10)
        curve = [_given(present[:, :-spacing], present[:, spacing:]) for spacing in spacings]
        (line,) = axes.plot(spacings, curve, "o-", label=f"within {depth:g} dB")
        axes.axhline(present.mean(), color=line.get_color(), linestyle=":")
        rows.append(
            {"range_db": f"{depth:g}", "sentences": len(powers), "chance": present.mean()}
            | {"same frame": np.mean(present.mean(1) ** 2) / present.mean()}
            | {"next frame": _given(present[1:], present[:-1])}
            | {f"d = {spacing}": share for spacing, share in zip(spacings, curve, strict=True)}
        )
    axes.set(xlabel="spacing in bins (dotted: chance)", ylabel="presence to presence", ylim=(0, 1))
    axes.legend()
    lab.figure("presence_correlation", figure)
    lab.table("presence_correlation", rows)


def _given(present: np.ndarray, known: np.ndarray) -> float:
    return float(np.sum(present & known) / max(known.sum(), 1))


if __name__ == "__main__":
    runner.main()
