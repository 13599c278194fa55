"""A corpus made ready for the methods that search it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import jax

from wmjax.search.index import CorpusIndex
from wmjax.search.recognition import posterior_scoring, viterbi_scoring
from wmjax.search.settings import SearchSettings
from wmjax.signal import safe
from wmjax.signal.mel import with_deltas

if TYPE_CHECKING:
    from jax.sharding import Mesh
    from jaxtyping import Array, ArrayLike, Float

    from wmjax.corpus.corpus import Corpus
    from wmjax.search.engine import Source
    from wmjax.search.recognition import Scoring


@jax.tree_util.register_static
@dataclass(frozen=True)
class IndexSettings:
    """The static settings of every wide-matching method.

    Attributes:
        deltas: Append deltas and delta-deltas to the features, as in the paper's Table III.
        scoring: Makes the recognizer's score, log H, for a corpus.
        mesh: Devices to split the corpus over; see `make_mesh`.
        memory: Corpus features of more bytes than this are streamed from the file. None is a
            quarter of an accelerator's memory, or 1 GB on a CPU.
    """

    search: SearchSettings = field(default_factory=SearchSettings)
    deltas: bool = False
    scoring: Callable[[Corpus, SearchSettings], Scoring] = viterbi_scoring
    mesh: Mesh | None = None
    memory: int | None = None


@jax.tree_util.register_static
@dataclass(frozen=True)
class MatchSettings(IndexSettings):
    """The static settings of `wide-2017`, `fsc` and `segment`.

    It also has the `search`, `deltas`, `mesh` and `memory` of `wmjax.Settings`. The defaults below
    depart from the paper, and `wmjax.methods.published.LITERAL` undoes all three.

    Attributes:
        scoring: Makes the recognizer's score. The default takes log b as a state's posterior.
        magnitude_features: Match the square root of mel power, not the power.
        magnitude_filter: Apply eqs. 16 to 18 to magnitudes, not to power.
    """

    scoring: Callable[[Corpus, SearchSettings], Scoring] = posterior_scoring
    magnitude_features: bool = True
    magnitude_filter: bool = True


class Matcher(NamedTuple):
    corpus_index: CorpusIndex
    source: Source


def index_of(settings: IndexSettings, corpus: Corpus, compression: ArrayLike) -> CorpusIndex:
    featurize = functools.partial(features, settings, compression)
    return CorpusIndex(
        settings.search, corpus, featurize, settings.scoring(corpus, settings.search)
    )


def make_matcher(settings: IndexSettings, corpus: Corpus, compression: ArrayLike) -> Matcher:
    corpus_index = index_of(settings, corpus, compression)
    return Matcher(corpus_index, corpus_index.source(settings.mesh, settings.memory))


def with_compression(settings: IndexSettings, matcher: Matcher, compression: ArrayLike) -> Matcher:
    """The same corpus and recognizer's score, with other features."""
    featurize = functools.partial(features, settings, compression)
    corpus_index = replace(matcher.corpus_index, featurize=featurize)
    return Matcher(corpus_index, corpus_index.source(settings.mesh, settings.memory))


@jax.jit
def features(
    settings: IndexSettings,
    compression: ArrayLike,
    mel: Float[Array, "frames bands"],
    first: ArrayLike,
    last: ArrayLike,
) -> Float[Array, "frames features"]:
    """Mel power raised to `compression`. Deltas stay between the frames `first` and `last`."""
    compressed = safe.root(mel, compression)
    return with_deltas(compressed, first=first, last=last) if settings.deltas else compressed
