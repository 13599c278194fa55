"""The discrete half of `wide`: pose the problem, search, and keep the best candidates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.errors import InputError
from wmjax.estimate.matcher import IndexSettings, Matcher, features, make_matcher, with_compression
from wmjax.search.engine import search, top_k
from wmjax.search.index import MARGIN
from wmjax.search.objective import Correlation, HeldScale
from wmjax.search.problem import Problem, make_query
from wmjax.search.start import parallel_start
from wmjax.signal import safe
from wmjax.signal.mel import across_bands
from wmjax.signal.tracing import detached, traced

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float, Int

    from wmjax.corpus.corpus import Corpus
    from wmjax.estimate.params import Params
    from wmjax.search.engine import TopK
    from wmjax.search.start import Sample
    from wmjax.signal.analysis import Analysis
    from wmjax.signal.clip import Clip

_SAMPLE = 2048


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings(IndexSettings):
    """The static settings of `wide`.

    Attributes:
        hold_scale: False maximises eq. 8's correlation, and sets the level afterwards.
    """

    hold_scale: bool = True


class Prepared(NamedTuple):
    matcher: Matcher
    sample: Sample
    compression: ArrayLike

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
    compression = params.compression
    if not traced(compression):
        compression = float(np.asarray(compression))
    elif settings.mesh is not None:
        raise InputError("with a mesh, params.compression cannot be traced; close over it")
    matcher = make_matcher(settings, corpus, compression)
    return Prepared(matcher, matcher.corpus_index.sample(_SAMPLE), compression)


def refresh(settings: Settings, params: Params, prepared: Prepared) -> Prepared:
    """What `prepare` would give. Only a new `compression` costs anything: the features."""
    compression = float(np.asarray(params.compression))
    if compression == prepared.compression:
        return prepared
    matcher = with_compression(settings, prepared.matcher, compression)
    return Prepared(matcher, matcher.corpus_index.sample(_SAMPLE), compression)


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


def find(
    settings: Settings,
    params: Params,
    prepared: Prepared,
    clip: Clip,
    analysis: Analysis,
    barred: int = -1,
) -> tuple[Kept, Report]:
    """Search the whole corpus, but for the speaker numbered `barred`. This has no gradient.

    The features come from `analysis`. Only a recognizer's score may listen to `clip`.
    """
    corpus_index, source = prepared.matcher
    params, analysis, grammar = detached((params, analysis, corpus_index.scoring.grammar_for(clip)))
    problem = pose(settings, params, analysis)._replace(barred_speaker=np.int32(barred))
    start = parallel_start(problem, prepared.sample)
    if traced(params.lam) or np.asarray(params.lam) != 0:
        problem = problem._replace(grammar=grammar)
    large = len(corpus_index.corpus.mel) >= settings.search.bfloat16_from
    result = search(problem, source, start, bfloat16=large)
    best = top_k(problem, result, grammar)
    kept = Kept(best, *_fetch(settings, corpus_index.corpus, best.index), result.chain.gain)
    return kept, Report(result.trace, result.sweeps, result.rounds, result.converged)


def _fetch(settings: Settings, corpus: Corpus, index: Array) -> tuple[Array, Array]:
    """`Kept.mel` and `Kept.bounds`. On the host, only those frames are read from the file."""
    xp: Any = jnp if traced(index) else np
    margin, frame_bounds = MARGIN * settings.deltas, xp.asarray(corpus.frame_bounds)
    first = xp.minimum(xp.asarray(index), len(corpus.mel) - 1)[..., None]
    frames = first + np.arange(-margin, settings.search.length + margin)[None, None]
    sentence = xp.searchsorted(frame_bounds, first, side="right")
    ends = xp.concatenate([frame_bounds[sentence - 1], frame_bounds[sentence] - 1], -1)
    mel = xp.take(xp.asarray(corpus.mel), frames, axis=0, mode="clip")
    return jax.device_put((mel, (ends - frames[..., :1]).astype(np.int32)))
