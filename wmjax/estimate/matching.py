"""The discrete half of `wide`: pose the problem, search, and keep the best candidates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.estimate.matcher import Matcher, MatchSettings, features, make_matcher
from wmjax.search.engine import search, top_k
from wmjax.search.index import MARGIN
from wmjax.search.objective import Correlation, HeldScale
from wmjax.search.problem import Problem, make_query
from wmjax.search.start import parallel_start
from wmjax.signal import safe
from wmjax.signal.mel import across_bands

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from wmjax.corpus.corpus import Corpus
    from wmjax.estimate.params import Params
    from wmjax.search.engine import Result, TopK
    from wmjax.search.start import Sample
    from wmjax.signal.analysis import Analysis

_SAMPLE = 2048


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings(MatchSettings):
    """The static settings of `wide`.

    Attributes:
        hold_scale: False maximises eq. 8's correlation, and sets the level afterwards.
    """

    hold_scale: bool = True


class Prepared(NamedTuple):
    matcher: Matcher
    sample: Sample

    @property
    def bands(self) -> int:
        return self.matcher.corpus_index.corpus.mel.shape[1]


class Kept(NamedTuple):
    """Each position's best candidates, the chain's own first.

    Attributes:
        mel: Their uncompressed mel power. With deltas it has a margin on both sides,
        bounds: and these are the first and last frame of their sentences, counted within it.
        gain: The chain's gains, on the compressed features.
    """

    top_k: TopK
    mel: Float[Array, "positions kept frames bands"]
    bounds: Int[Array, "positions kept 2"]
    gain: Float[Array, " positions"]


class Report(NamedTuple):
    """How the search went; see `search.engine.Result`."""

    trace: Float[Array, " max_sweeps+1"]
    sweeps: Int[Array, ""]
    rounds: Int[Array, ""]
    converged: Bool[Array, ""]


def prepare(settings: Settings, params: Params, corpus: Corpus) -> Prepared:
    """Of the parameters, only `compression` matters here."""
    matcher = make_matcher(settings, corpus, float(np.asarray(params.compression)))
    return Prepared(matcher, matcher.corpus_index.sample(_SAMPLE))


@jax.jit
def pose(settings: Settings, params: Params, analysis: Analysis) -> Problem:
    """The problem, less the recognizer."""
    bands, length = analysis.mel.shape[1], analysis.frame_mask.sum()
    weights = 10 ** (across_bands(params.band_weights, bands) * params.compression / 10)
    weights = jnp.tile(weights * analysis.band_mask, 3 if settings.deltas else 1)
    weighted = weights * features(settings, params.compression, analysis.mel, 0, length - 1)
    query = make_query(settings.search, weighted, length)
    low, high = params.gain_low**params.compression, params.gain_high**params.compression
    # Silence has no norm. Any scale then gives the same nothing.
    scale = params.scale / jnp.where(query.norm > safe.TINY, query.norm, 1)
    objective = HeldScale(low, high, scale) if settings.hold_scale else Correlation(low, high)
    return Problem(query, weights, objective, lam=params.lam)


def solve(
    settings: Settings, params: Params, prepared: Prepared, analysis: Analysis, barred: int = -1
) -> tuple[Problem, Result]:
    """Search the whole corpus, but for the speaker numbered `barred`."""
    problem = pose(settings, params, analysis)._replace(barred_speaker=np.int32(barred))
    start = parallel_start(problem, prepared.sample)
    if np.asarray(params.lam) != 0:
        problem = problem._replace(grammar=prepared.matcher.corpus_index.scoring.grammar)
    return problem, search(problem, prepared.matcher.source, start)


def find(
    settings: Settings, params: Params, prepared: Prepared, analysis: Analysis, barred: int = -1
) -> tuple[Kept, Report]:
    """`solve`, and fetch the kept candidates from the corpus, which may lie in its file."""
    problem, result = solve(settings, params, prepared, analysis, barred)
    corpus_index = prepared.matcher.corpus_index
    best = top_k(problem, result, corpus_index.scoring.grammar)

    corpus, margin = corpus_index.corpus, MARGIN * settings.deltas
    index = np.minimum(np.asarray(best.index), len(corpus.mel) - 1)
    frames = index[..., None] + np.arange(-margin, settings.search.length + margin)
    sentence = np.searchsorted(corpus.frame_bounds, index, side="right")
    bounds = corpus.frame_bounds[np.stack([sentence - 1, sentence], -1)] - [0, 1] - frames[..., :1]
    mel = jax.device_put(np.take(corpus.mel, frames, axis=0, mode="clip"))
    report = Report(result.trace, result.sweeps, result.rounds, result.converged)
    return Kept(best, mel, jax.device_put(bounds.astype(np.int32)), result.chain.gain), report
