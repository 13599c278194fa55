"""Section IV-B of Ming and Crookes in float64 NumPy, sharing no code with `wmjax.search`.

It is vectorised over candidates and keeps running sums, as a careful reader would write it.
The benchmark is measured beside it, and the tests hold the engine to its indices.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wmjax.corpus.corpus import Corpus

LENGTH, HOP = 11, 3
_FORBIDDEN = np.log(1e-6)
_GOLDEN = (5**0.5 - 1) / 2


def segments_of(features: np.ndarray) -> np.ndarray:
    """The input's chain: positions by frames by bands."""
    padded = np.pad(np.asarray(features, float), [(LENGTH // 2,) * 2, (0, 0)], "reflect")
    return sliding_window_view(padded, LENGTH, axis=0)[::HOP].transpose(0, 2, 1)


def segment_starts(corpus: Corpus) -> np.ndarray:
    """The first frame of every segment that lies within one sentence."""
    spans = itertools.pairwise(corpus.frame_bounds)
    return np.concatenate([np.arange(first, end - LENGTH + 1) for first, end in spans])


def golden_section(
    score: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray, steps: int
) -> np.ndarray:
    """Maximise element by element, with one new evaluation a step."""
    kept = low + _GOLDEN * (high - low)
    best = score(kept)
    for _ in range(steps):
        trial = low + high - kept
        value = score(trial)
        better = value > best
        kept, dropped = np.where(better, trial, kept), np.where(better, kept, trial)
        best = np.maximum(value, best)
        low, high = np.where(dropped < kept, dropped, low), np.where(dropped < kept, high, dropped)
    return kept


class PaperSweep:
    """A corpus unfolded into segments. `steps` golden sections shrink the range by 0.618 each."""

    def __init__(self, corpus: Corpus, steps: int = 16) -> None:
        self.starts = segment_starts(corpus)
        frames = self.starts[:, None] + np.arange(LENGTH)
        self.segments = np.asarray(corpus.mel, float)[frames]
        self.totals = self.segments.sum(1)
        self.energies = np.einsum("nlb,nlb->n", self.segments, self.segments)
        self.squared_totals = np.einsum("nb,nb->n", self.totals, self.totals)
        net = frames[:, (LENGTH - HOP) // 2 :][:, :HOP]
        self.runs, self.kinds = np.unique(corpus.states[net], axis=0, return_inverse=True)
        self.acoustic = np.asarray(corpus.log_likelihoods, float)[net].sum(1)
        model = corpus.recognizer
        self.transitions = np.maximum(np.asarray(model.log_transitions, float), _FORBIDDEN)
        self.durations = [
            (1, np.asarray(model.log_state_durations, float)),
            (3, np.asarray(model.log_phone_durations, float)),
        ]
        self.steps = steps

    def __call__(
        self, mel: np.ndarray, lam: float, tolerance: float = 5e-7, least: float = 0.1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sweep to a fixed point. Return the segments' first frames, and their gains."""
        x = segments_of(mel)
        flat = self.segments.reshape(len(self.segments), -1)
        own = (x - x.mean(1, keepdims=True)).reshape(len(x), -1)
        norms = np.sqrt(np.maximum(self.energies - self.squared_totals / LENGTH, 1e-300))
        zncc = own @ flat.T / norms / np.linalg.norm(own, axis=1, keepdims=True)
        centred = (x - x.mean((0, 1))).reshape(len(x), -1)
        products = centred @ flat.T / np.linalg.norm(centred)
        chain, gains = zncc.argmax(1), np.ones(len(x))

        moved = True
        while moved:
            moved, threshold = False, tolerance * abs(self._worth(products, chain, gains, lam))
            for k in range(len(x)):
                options = np.append(np.flatnonzero(zncc[k] >= least), chain[k])
                gain, rise = self._swaps(products, chain, gains, k, options)
                if lam:
                    log_h = self._log_h(chain, k)[self.kinds[options]] + self.acoustic[options]
                    rise += lam * (log_h - log_h[-1]) / (HOP * len(x))
                if rise.max() > threshold:
                    moved, chain[k], gains[k] = True, options[rise.argmax()], gain[rise.argmax()]
        return self.starts[chain], gains

    def _swaps(
        self, products: np.ndarray, chain: np.ndarray, gains: np.ndarray, k: int, at: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each option's gain by golden section, and what it adds to log R (eqs. 8 to 10)."""
        span, others = LENGTH * len(chain), np.where(np.arange(len(chain)) == k, 0, gains)
        product = others @ products[np.arange(len(chain)), chain]
        total = others @ self.totals[chain]
        spread = others**2 @ self.energies[chain] - total @ total / span
        own, cross = products[k, at], -2 * (self.totals @ total)[at] / span
        energy = self.energies[at] - self.squared_totals[at] / span

        def correlation(gain: np.ndarray) -> np.ndarray:
            return (product + gain * own) / np.sqrt(spread + gain * (cross + gain * energy))

        low, high = np.full(len(at), 0.5), np.full(len(at), 2.0)
        inner = golden_section(correlation, low, high, self.steps)
        tried = np.stack([inner, low, high])
        values = correlation(tried)
        gain = np.choose(values.argmax(0), tried)
        now = correlation(np.full(len(at), gains[k]))[-1]
        return gain, np.log(np.maximum(values.max(0), 1e-300) / now)

    def _log_h(self, chain: np.ndarray, k: int) -> np.ndarray:
        """The terms of eqs. 12 and 15 that position k touches, for each run of states."""
        path = self.runs[self.kinds[chain]].ravel()
        before, after = path[: k * HOP], path[(k + 1) * HOP :]
        score = self.transitions[before[-1] if k else 0, self.runs[:, 0]]
        score = score + self.transitions[self.runs[:, :-1], self.runs[:, 1:]].sum(1)
        if len(after):
            score += self.transitions[self.runs[:, -1], after[0]]
        for span, table in self.durations:
            pieces: list[tuple[np.ndarray, Any]] = [
                *_first_run(before[::-1] // span),
                *((labels, 1) for labels in self.runs.T // span),
                *_first_run(after // span),
            ]
            (label, stay), longest = pieces[0], table.shape[1]
            for following, frames in pieces[1:]:
                ends = following != label
                score += ends * table[label, np.minimum(stay, longest) - 1]
                label, stay = following, np.where(ends, 0, stay) + frames
            score += table[label, np.minimum(stay, longest) - 1]
        return score

    def _worth(
        self, products: np.ndarray, chain: np.ndarray, gains: np.ndarray, lam: float
    ) -> float:
        """Eq. 11."""
        total = gains @ self.totals[chain]
        spread = gains**2 @ self.energies[chain] - total @ total / (LENGTH * len(chain))
        correlation = gains @ products[np.arange(len(chain)), chain] / np.sqrt(spread)
        return np.log(correlation) + lam * self.log_h(chain)

    def log_h(self, chain: np.ndarray) -> float:
        """Eqs. 12 and 15, for a chain of places in `starts`."""
        path = self.runs[self.kinds[chain]].ravel()
        score = self.transitions[np.append(0, path[:-1]), path].sum() + self.acoustic[chain].sum()
        for span, table in self.durations:
            labels = path // span
            ends = np.flatnonzero(np.diff(labels, append=-1))
            stays = np.minimum(np.diff(ends, prepend=-1), table.shape[1])
            score += table[labels[ends], stays - 1].sum()
        return float(score / len(path))


def _first_run(labels: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """The label that opens a path and its stay; nothing for an empty path."""
    if not len(labels):
        return []
    return [(labels[0], int(np.flatnonzero(np.diff(labels, append=-1))[0]) + 1)]
