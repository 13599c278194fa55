"""What the search does inside `wide`, `wide-2017` and `fsc`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from absl import flags

import wmjax
from experiments.common.matching.design import define_design
from experiments.common.variants import define_methods, variant
from experiments.lab import Lab
from wmjax.methods import published, wide
from wmjax.search.chain import worth
from wmjax.search.engine import search
from wmjax.search.start import segment_start

_worth = jax.jit(worth)


class Searched(NamedTuple):
    """One search, as JSON can hold it.

    Attributes:
        frames: For each input frame, the corpus frame that its nearest segment puts there.
        trace: The objective at the start and after each sweep.
        passes: The passes over the whole corpus.
        correlation: Eq. 8's R at the start and at the end, if the objective holds it.
    """

    frames: list[int]
    trace: list[float]
    passes: int
    converged: bool
    correlation: list[float]


def define_searches(options: flags.FlagValues) -> None:
    """The design's flags, and the methods that `searcher` can watch."""
    define_methods(options, among=_SEARCHES, own=())
    define_design(options)


def searcher(lab: Lab, word: str) -> tuple[Callable[[np.ndarray], Searched], wmjax.Corpus]:
    """A cached function from noisy audio to its search, and the corpus that it searches."""
    method, params, changed = variant(lab, word)
    corpus = changed or lab.corpus
    observer = lab.observer(_SEARCHES[method.name], method, params, corpus)

    def searched(noisy: np.ndarray) -> Searched:
        windows = [Searched(*window) for window in observer(noisy)]
        if [len(one.frames) for one in windows] != [wmjax.GRID.frames(len(noisy))]:
            raise wmjax.InputError("a sentence is over 12 s long, or holds digital silence")
        return windows[0]

    return searched, corpus


def corpus_frames(settings: wmjax.SearchSettings, starts: Any, clip: wmjax.Clip) -> list[int]:
    """From the corpus frame at which each position's segment starts to `Searched.frames`."""
    time = np.arange(wmjax.GRID.frames(int(clip.length)))
    nearest = np.minimum(time + settings.hop // 2, time[-1]) // settings.hop
    offset = settings.length // 2 + time - nearest * settings.hop
    return (np.asarray(starts)[nearest] + offset).tolist()


def _published(settings: Any, params: Any, matcher: Any, clip: wmjax.Clip) -> Searched:
    analysis = wmjax.analyse(clip, matcher.corpus_index.corpus.mel.shape[1])
    problem = published.pose(settings, params, matcher, analysis, clip)
    start = segment_start(problem, matcher.source)
    result = search(problem, matcher.source, start)
    fit = problem._replace(grammar=None)
    ends = [_worth(fit, chain) for chain in (start, result.chain)]
    frames = corpus_frames(settings.search, result.chain.segments.index, clip)
    return _searched(frames, result, np.exp(ends).tolist())


def _repaired(settings: Any, params: Any, prepared: Any, clip: wmjax.Clip) -> Searched:
    match = wide.observe(settings, params, prepared, clip)
    return _searched(corpus_frames(settings.search, match.chain, clip), match.report, [])


def _searched(frames: list[int], report: Any, correlation: list[float]) -> Searched:
    trace = np.asarray(report.trace)[: int(report.sweeps) + 1].tolist()
    return Searched(frames, trace, int(report.rounds), bool(report.converged), correlation)


_SEARCHES = {"wide": _repaired, "wide-2017": _published, "fsc": _published}
