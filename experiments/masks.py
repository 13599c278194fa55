"""Zhan et al., Fig. 3: the soft masks in white noise, and how often they err.

A false alarm is the mean presence in the bins whose speech is 10 dB or more below the noise's
mean, and a miss is the mean absence where it is 10 dB or more above.

Example:
  python -m experiments.masks --data DATA
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from absl import flags

from experiments.common import runner
from experiments.common.joined import Trial, generated_noise, joined_pairs, trials
from experiments.common.summary import gains, means
from experiments.common.variants import define_methods, method_name, variant
from experiments.lab import Lab
from wmjax.files.masks import mask_figure
from wmjax.presence.masks import MASKS
from wmjax.presence.stream import spectra, stream_masks

_ERRORS = ("false alarms", "misses")


def define(options: flags.FlagValues) -> None:
    define_methods(options, "The masks. Differences are from the last one.", among=MASKS, own=())
    flags.DEFINE_float("lead", None, "Seconds of noise before the speech.", 0, flag_values=options)


def run(lab: Lab) -> None:
    methods, seed = lab.methods, lab.flags.seed
    pairs, noise = joined_pairs(lab), generated_noise("white", seed)
    table: list[dict[str, Any]] = []
    for snr in lab.snrs:
        mixed = trials(pairs, noise, snr, lab.flags.lead, seed)
        masks = {method: _soft(lab, method, mixed[0].noisy) for method in methods}
        lab.figure(f"masks_{snr:g}dB", mask_figure("Clean speech", mixed[0].clean, masks))
        errors = {
            method: [
                lab.cached((method, *trial), functools.partial(_errors, lab, method, trial))
                for trial in mixed
            ]
            for method in methods
        }
        for method, rows in errors.items():
            label = {"snr_db": f"{snr:g}", "method": method, "pairs": len(rows)}
            more = {} if method == methods[-1] else gains(rows, errors[methods[-1]], _ERRORS)
            table.append(label | means(rows, _ERRORS) | more)
    lab.table("errors", table)


def _blocks(audio: np.ndarray) -> list[np.ndarray]:
    return [audio.astype(np.float32)[:, None]]


def _soft(lab: Lab, word: str, noisy: np.ndarray) -> np.ndarray:
    method, params, _ = variant(lab, word)
    pieces = stream_masks(method.settings, params, lambda: _blocks(noisy / noisy.std()))
    return np.vstack([piece.soft for piece in pieces])


def _errors(lab: Lab, word: str, trial: Trial) -> dict[str, float]:
    grid, soft = MASKS[method_name(word)][0].settings.grid, _soft(lab, word, trial.noisy)
    speech, noise = (
        np.vstack(list(spectra(_blocks(audio), grid)))
        for audio in (trial.clean, trial.noisy - trial.clean)
    )
    ratio = speech / noise.mean()
    errors = soft[ratio <= 0.1].mean(), 1 - soft[ratio >= 10].mean()
    return dict(zip(_ERRORS, map(float, errors), strict=True))


if __name__ == "__main__":
    runner.main()
