"""Audit `wide`'s chains in float64 NumPy: the best swap that the whole corpus still offers.

Example:
  python -m experiments.exactness --data DATA
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from absl import flags

import wmjax
from experiments.common import runner
from experiments.common.speed.paper_sweep import LENGTH, segment_starts, segments_of
from experiments.common.variants import define_set
from experiments.lab import Lab
from wmjax.signal.mel import filterbank
from wmjax.signal.stft import GRID

_SLICE = 8192


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("suite", None, "The suite to search.", flag_values=options)
    flags.DEFINE_integer(
        "audited", None, "How many of its chains to audit.", 1, flag_values=options
    )
    define_set(options, "wide", varied=["lam"])


def run(lab: Lab) -> None:
    mixtures, params = lab.suite(lab.flags.suite), lab.params("wide")._replace(lam=0.0)
    audited = lab.limited(mixtures, lab.flags.audited)
    rows = []
    for mixture in mixtures:
        noisy, audit = mixture.signals()[1], mixture in audited
        measure = functools.partial(_measure, noisy, lab.corpus, params, audit)
        rows.append({"id": mixture.id} | lab.cached((noisy, audit), measure))
    lab.csv("files", rows)
    swaps = [row["best swap"] for row in rows if row["best swap"] is not None]
    summary = {
        "sentences": len(rows),
        "converged": sum(row["converged"] for row in rows),
        "mean passes": float(np.mean([row["passes"] for row in rows])),
        "mean sweeps": float(np.mean([row["sweeps"] for row in rows])),
        "largest fall": f"{max(row['fall'] for row in rows):.1e}",
        "audited": len(swaps),
        "best swap left": f"{max(swaps):.1e}",
    }
    lab.table("exactness", [summary])


def _measure(
    noisy: np.ndarray, corpus: wmjax.Corpus, params: wmjax.Params, audit: bool
) -> dict[str, Any]:
    match = wmjax.match(noisy, corpus, params)
    trace = np.asarray(match.trace, float)
    chain, gains = np.asarray(match.chain), np.asarray(match.gains, float)
    return {
        "converged": bool(match.converged),
        "passes": int(match.report.rounds),
        "sweeps": int(match.report.sweeps),
        "fall": max(0.0, float(np.diff(trace).min() / trace[-1])),
        "best swap": best_swap(noisy, corpus, params, chain, gains) if audit else None,
    }


def best_swap(
    noisy: np.ndarray, corpus: wmjax.Corpus, params: Any, chain: np.ndarray, gains: np.ndarray
) -> float:
    """The most that one change of segment and gain adds to -|Y - beta S|^2, as a share of it."""
    bands, beta, compression = corpus.mel.shape[1], float(params.scale), float(params.compression)
    knots = np.linspace(0, bands - 1, len(params.band_weights))
    weights = 10 ** (np.interp(np.arange(bands), knots, params.band_weights) / 10)
    features = beta * (corpus.mel * weights) ** compression
    y = segments_of((_mel(noisy, bands) * weights) ** compression)
    y = y - y.mean((0, 1))
    s = gains[:, None, None] * features[chain[:, None] + np.arange(LENGTH)]
    span, now = len(y) * LENGTH, np.sum((y - s + s.mean((0, 1))) ** 2)

    # With position k emptied, the cost of g s there is emptied - 2 g linear + g^2 quadratic.
    others = s.sum((0, 1)) - s.sum(1)
    apart = np.sum((y - s) ** 2, axis=(1, 2))
    emptied = apart.sum() - apart + np.sum(y**2, axis=(1, 2)) - np.sum(others**2, 1) / span
    targets = (y + others[:, None] / span).reshape(len(y), -1)
    low, high = (float(gain) ** compression for gain in (params.gain_low, params.gain_high))
    starts, least = segment_starts(corpus), np.inf
    for part in np.array_split(starts, -(-len(starts) // _SLICE)):
        segments = features[part[:, None] + np.arange(LENGTH)]
        linear = targets @ segments.reshape(len(part), -1).T
        quadratic = np.sum(segments**2, axis=(1, 2)) - np.sum(segments.sum(1) ** 2, 1) / span
        gain = np.clip(linear / np.maximum(quadratic, 1e-300), low, high)
        least = min(least, np.min(emptied[:, None] - gain * (2 * linear - gain * quadratic)))
    return float(1 - least / now)


def _mel(audio: np.ndarray, bands: int) -> np.ndarray:
    """Mel power over the speech's level."""
    padded = np.pad(audio, (GRID.size // 2, GRID.size))
    windows = np.lib.stride_tricks.sliding_window_view(padded, GRID.size)[:: GRID.hop]
    spectra = np.fft.rfft(windows[: GRID.frames(len(audio))] * GRID.taper())
    mel = np.abs(spectra) ** 2 @ filterbank(bands).T
    above = np.maximum(mel.sum(1) - np.sort(mel.sum(1))[len(mel) // 5], 0)
    return mel / above[above > 0.03 * above.mean()].mean()


if __name__ == "__main__":
    runner.main()
