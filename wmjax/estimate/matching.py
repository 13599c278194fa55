"""The discrete half of `wide`: pose the problem, search, and keep the best candidates."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.errors import InputError
from wmjax.estimate.matcher import IndexSettings, Matcher, features, make_matcher, with_compression
from wmjax.search.engine import Result, search, top_k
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
    from wmjax.estimate.indexed import IndexedCorpus
    from wmjax.estimate.params import Params
    from wmjax.search.chain import Chain
    from wmjax.search.engine import Source, TopK
    from wmjax.search.recognition import Scoring
    from wmjax.search.start import Sample
    from wmjax.signal.analysis import Analysis
    from wmjax.signal.clip import Clip

SAMPLE_SIZE = 2048
"""The corpus segments from which the search's first chain is chosen."""


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings(IndexSettings):
    """The static settings of `wide` and `fused`. Changing one compiles the search again.

    Attributes:
        search: The segments' length and hop, and the search's tolerance, caps and tile sizes.
        deltas: Append deltas and delta-deltas to the features, as in the paper's Table III.
        scoring: `scoring(corpus, search)` makes the recognizer's score, a `Scoring`.
        mesh: Devices to split the corpus over; see `make_mesh`.
        memory: Corpus features of more bytes than this are streamed from the file. None is a
            quarter of an accelerator's memory, or 1 GB on a CPU.
        hold_scale: False maximises eq. 8's correlation, and sets the level afterwards.
    """

    hold_scale: bool = True


class Searchable(NamedTuple):
    """All that `find` reads of a corpus. `mel` and `frame_bounds` are the `Corpus`'s."""

    source: Source
    sample: Sample
    scoring: Scoring
    mel: Float[ArrayLike, "frames bands"]
    frame_bounds: Int[ArrayLike, " bounds"]


class Prepared(NamedTuple):
    """A corpus whose features are on a device, spread over a mesh, or streamed from its file."""

    matcher: Matcher
    sample: Sample
    compression: ArrayLike

    @property
    def bands(self) -> int:
        return self.matcher.corpus_index.corpus.mel.shape[1]

    def searchable(self, compression: ArrayLike) -> Searchable:
        """The features are ready, for the compression that `prepare` was given."""
        corpus_index, source = self.matcher
        corpus = corpus_index.corpus
        return Searchable(
            source, self.sample, corpus_index.scoring, corpus.mel, corpus.frame_bounds
        )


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

    @classmethod
    def of(cls, result: Result) -> Report:
        return cls(result.trace, result.sweeps, result.rounds, result.converged)


def prepare(settings: Settings, params: Params, corpus: Corpus) -> Prepared:
    """Of the parameters, only `compression` matters here."""
    compression = params.compression
    if not traced(compression):
        compression = float(np.asarray(compression))
    elif settings.mesh is not None:
        raise InputError("with a mesh, params.compression cannot be traced; close over it")
    matcher = make_matcher(settings, corpus, compression)
    return Prepared(matcher, matcher.corpus_index.sample(SAMPLE_SIZE), compression)


def refresh(settings: Settings, params: Params, prepared: Prepared) -> Prepared:
    """What `prepare` would give. Only a new `compression` costs anything: the features."""
    compression = float(np.asarray(params.compression))
    if compression == prepared.compression:
        return prepared
    matcher = with_compression(settings, prepared.matcher, compression)
    return Prepared(matcher, matcher.corpus_index.sample(SAMPLE_SIZE), compression)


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
    prepared: Prepared | IndexedCorpus,
    clip: Clip,
    analysis: Analysis,
    barred: ArrayLike = -1,
) -> tuple[Kept, Report]:
    """Search the whole corpus, but for the speaker numbered `barred`. This has no gradient.

    The features come from `analysis`. Only a recognizer's score may listen to `clip`.
    """
    corpus = prepared.searchable(detached(params.compression))
    params, analysis, grammar = detached((params, analysis, corpus.scoring.grammar_for(clip)))
    problem = pose(settings, params, analysis)
    problem = problem._replace(barred_speaker=jnp.asarray(barred, jnp.int32))
    start = parallel_start(problem, corpus.sample)
    large = np.shape(corpus.mel)[0] >= settings.search.bfloat16_from

    def solve(problem: Problem) -> tuple[TopK, Chain, Report]:
        result = search(problem, corpus.source, start, bfloat16=large)
        return top_k(problem, result, grammar), result.chain, Report.of(result)

    # Without log H the search has a bound and a screen, which save about half of its work.
    with_log_h, without = (
        functools.partial(solve, problem._replace(grammar=each)) for each in (grammar, None)
    )
    if traced(params.lam):
        best, chain, report = jax.lax.cond(params.lam != 0, with_log_h, without)
    else:
        best, chain, report = with_log_h() if np.asarray(params.lam) != 0 else without()
    return keep(settings, corpus, best, chain.gain), report


def keep(
    settings: IndexSettings,
    corpus: Searchable | Corpus,
    best: TopK,
    gain: Float[Array, " positions"],
) -> Kept:
    """Fetch the candidates' mel power. On the host, only those frames are read from the file."""
    xp: Any = jnp if traced(best.index) or isinstance(corpus.mel, jax.Array) else np
    margin, frame_bounds = MARGIN * settings.deltas, xp.asarray(corpus.frame_bounds)
    first = xp.minimum(xp.asarray(best.index), frame_bounds[-1] - 1)[..., None]
    frames = first + np.arange(-margin, settings.search.length + margin)[None, None]
    sentence = xp.searchsorted(frame_bounds, first, side="right")
    ends = xp.concatenate([frame_bounds[sentence - 1], frame_bounds[sentence] - 1], -1)
    mel = xp.take(xp.asarray(corpus.mel), frames, axis=0, mode="clip")
    mel, bounds = jax.device_put((mel, (ends - frames[..., :1]).astype(np.int32)))
    return Kept(best, mel, bounds, gain)
