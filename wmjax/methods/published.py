"""The wide matching of Ming and Crookes (2017), and their two reduced forms.

Read to the letter, the method makes speech worse. It works with magnitudes where the paper says
power, in the features and in eqs. 16 to 18, and with log b as a state posterior. `LITERAL` undoes
these three departures, and docs/reproduction.md gives the effect of each.

Where the paper is silent, each corpus sentence and the input are divided by their levels, the
chain's ends are padded by reflection, and eq. 17 starts from its first ten frames. Under either
reading the gain is found in closed form (`search.objective.Correlation`), and a step
that the HMMs forbid has a finite cost (`search.recognition.FORBIDDEN`).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.estimate.blend import overlap_average
from wmjax.estimate.matcher import MatchSettings, features, make_matcher
from wmjax.estimate.matching import Report, keep
from wmjax.estimate.noise import recursive_noise
from wmjax.methods.method import Method
from wmjax.methods.wide import Match
from wmjax.search.chain import worth
from wmjax.search.engine import TopK, search
from wmjax.search.objective import Correlation
from wmjax.search.problem import Problem, make_query
from wmjax.search.recognition import viterbi_scoring
from wmjax.search.start import segment_start
from wmjax.signal import safe
from wmjax.signal.analysis import analyse
from wmjax.signal.stft import istft

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

    from wmjax.corpus.corpus import Corpus
    from wmjax.estimate.matcher import Matcher
    from wmjax.search.chain import Chain
    from wmjax.signal.analysis import Analysis
    from wmjax.signal.clip import Clip


LITERAL = MatchSettings(scoring=viterbi_scoring, magnitude_features=False, magnitude_filter=False)
"""The settings that follow the paper to the letter: power throughout, and log b as a density."""


class PublishedParams(NamedTuple):
    """The parameters of `wide-2017`, `fsc` and `segment`. All but `level` have the paper's values.

    Attributes:
        lam: Lambda of eq. 11, the weight of the recognizer's score.
        gain_low: The least gain of a segment.
        gain_high: The greatest gain of a segment.
        least_correlation: R_min, the ZNCC that a segment must reach to be a candidate.
        alpha: The smoothing of the noise estimate in eq. 17.
        level: A factor on eq. 16. It is the corpus's level against the input's, which the paper
            leaves unset and its correlation ignores. It was chosen among 1, 2 and 3 on development
            speech.
    """

    lam: ArrayLike = 0.1
    gain_low: ArrayLike = 0.5
    gain_high: ArrayLike = 2.0
    least_correlation: ArrayLike = 0.1
    alpha: ArrayLike = 0.95
    level: ArrayLike = 2.0


def prepare(settings: MatchSettings, params: PublishedParams, corpus: Corpus) -> Matcher:
    """Index a corpus for `wide-2017`, `fsc` or `segment`.

    Args:
        settings: The method's settings, such as `MatchSettings()` or `LITERAL`.
        params: The method's parameters. The index does not depend on them.
        corpus: The clean speech to search.

    Returns:
        A `Matcher`. Its `source` is what `search` and `segment_start` read.
    """
    return make_matcher(settings, corpus, _compression(settings))


def _compression(settings: MatchSettings) -> float:
    """A departure: on power, a few loud vowels decide the correlation."""
    return 0.5 if settings.magnitude_features else 1.0


def pose(
    settings: MatchSettings,
    params: PublishedParams,
    matcher: Matcher,
    heard: Analysis,
    clip: Clip | None = None,
) -> Problem:
    """State the search problem of eq. 11 for one input.

    Args:
        settings: The settings that `prepare` was given.
        params: Lambda, the range of gains and R_min.
        matcher: The result of `prepare`.
        heard: The result of `analyse` for the input.
        clip: The input. It is needed only by a recognizer's score that listens to the input.

    Returns:
        A `Problem` for `search` and `segment_start`.
    """
    problem = _pose(settings, params, heard)
    if np.asarray(params.lam) == 0:
        return problem
    return problem._replace(grammar=matcher.corpus_index.scoring.grammar_for(clip))


@jax.jit
def _pose(settings: MatchSettings, params: PublishedParams, analysis: Analysis) -> Problem:
    length = analysis.frame_mask.sum()
    weights = jnp.tile(analysis.band_mask.astype(analysis.mel.dtype), 3 if settings.deltas else 1)
    weighted = weights * features(settings, _compression(settings), analysis.mel, 0, length - 1)
    return Problem(
        make_query(settings.search, weighted, length),
        weights,
        Correlation(params.gain_low, params.gain_high),
        lam=params.lam,
        least_correlation=params.least_correlation,
    )


def reconstruct(
    settings: MatchSettings, params: PublishedParams, corpus: Corpus, clip: Clip, chain: Chain
) -> Float[Array, " samples"]:
    """Filter the input by the spectra of a chain (section IV-C, eqs. 16 to 18).

    Args:
        settings: The settings that `prepare` was given.
        params: The method's parameters, of which `level` and `alpha` are read.
        corpus: The corpus that was searched.
        clip: The padded input.
        chain: The `chain` of the search's result.

    Returns:
        The enhanced audio, in the shape of `clip.audio`.
    """
    frames = np.asarray(chain.segments.index)[:, None] + np.arange(settings.search.length)
    spectra = corpus.spectra(np.minimum(frames, len(corpus.mel) - 1))
    analysis = analyse(clip, corpus.mel.shape[1])
    return _filter(settings, params, clip, analysis, spectra, chain.gain)


@jax.jit
def _filter(
    settings: MatchSettings,
    params: PublishedParams,
    clip: Clip,
    analysis: Analysis,
    spectra: Float[Array, "positions length bins"],
    gain: Float[Array, " positions"],
) -> Float[Array, " samples"]:
    """Eqs. 16, 17 and 18."""
    weight = jnp.broadcast_to(gain[:, None] > 0, spectra.shape[:2]).astype(gain.dtype)
    noisy = analysis.power
    if settings.magnitude_filter:
        # A departure: on power, another voice's harmonics cut deep holes in the talker's.
        noisy, spectra = safe.root(noisy), safe.root(spectra)
    if settings.magnitude_filter != settings.magnitude_features:
        gain = safe.root(gain, 0.5 if settings.magnitude_filter else 2.0)
    segments = params.level * gain[:, None, None] * spectra
    speech = overlap_average(segments, weight, settings.search.hop, len(noisy))
    noise = recursive_noise(noisy, speech, params.alpha)
    return istft(safe.divide(speech, speech + noise) * analysis.spectrum, len(clip.audio))


def _search(
    settings: MatchSettings, params: PublishedParams, matcher: Matcher, clip: Clip
) -> tuple[Chain, Report]:
    heard = analyse(clip, matcher.corpus_index.corpus.mel.shape[1])
    problem = pose(settings, params, matcher, heard, clip)
    result = search(problem, matcher.source, segment_start(problem, matcher.source))
    return result.chain, Report.of(result)


def _start(
    settings: MatchSettings, params: PublishedParams, matcher: Matcher, clip: Clip
) -> tuple[Chain, Report]:
    """The paper's step 1 alone: one pass over the corpus, and no sweep."""
    problem = _pose(settings, params, analyse(clip, matcher.corpus_index.corpus.mel.shape[1]))
    chain = segment_start(problem, matcher.source)
    counts = jax.device_put((np.int32(0), np.int32(1), np.False_))
    return chain, Report(jax.jit(worth)(problem, chain)[None], *counts)


def _method(
    name: str,
    summary: str,
    find: Callable[..., tuple[Chain, Report]],
    params: Callable[[], PublishedParams] = PublishedParams,
) -> Method:
    def run(settings: MatchSettings, params: Any, matcher: Matcher, clip: Clip) -> Array:
        chain, _ = find(settings, params, matcher, clip)
        return reconstruct(settings, params, matcher.corpus_index.corpus, clip, chain)

    def match(settings: MatchSettings, params: Any, matcher: Matcher, clip: Clip) -> Match:
        chain, report = find(settings, params, matcher, clip)
        index = chain.segments.index[:, None]
        alone = TopK(index, jnp.zeros(index.shape), clip.live()[:: settings.search.hop, None])
        kept = keep(settings, matcher.corpus_index.corpus, alone, chain.gain)
        return Match(settings, clip, kept, report, _compression(settings), len(clip.audio))

    return Method(name, summary, run, MatchSettings(), params, prepare, match=match)


WIDE_2017 = _method("wide-2017", "The paper's wide matching, on magnitudes.", _search)
FSC = _method(
    "fsc",
    "Full-sentence correlation alone: wide-2017 with lambda = 0.",
    _search,
    lambda: PublishedParams(lam=0.0),
)
SEGMENT = _method("segment", "Segment correlation alone: the initial chain of wide-2017.", _start)
