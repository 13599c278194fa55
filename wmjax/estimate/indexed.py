"""A corpus as a pytree, so that a compiled search takes it as an argument."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.errors import InputError
from wmjax.estimate.matcher import features, index_of
from wmjax.estimate.matching import SAMPLE_SIZE, Searchable, Settings
from wmjax.search.index import Resident
from wmjax.search.shard import Shard
from wmjax.search.start import Sample

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float, Int

    from wmjax.corpus.corpus import Corpus
    from wmjax.estimate.matching import Prepared
    from wmjax.search.index import CorpusIndex
    from wmjax.search.recognition import Scoring


class IndexedCorpus(NamedTuple):
    """What the search needs of a corpus, on one device. One index serves any `Params`.

    Attributes:
        mel: The corpus's uncompressed mel power.
        frame_bounds: The frame at which each sentence starts, and the end of the last.
        speaker: The speaker of the segment that starts at each frame, or -1 where none starts.
        sampled: The first frames of the segments from which the first chain is chosen.
    """

    settings: Settings
    mel: Float[Array, "frames bands"]
    frame_bounds: Int[Array, " bounds"]
    speaker: Int[Array, " frames"]
    scoring: Scoring
    sampled: Int[Array, " count"]

    @property
    def bands(self) -> int:
        return self.mel.shape[1]

    def searchable(self, compression: ArrayLike) -> Searchable:
        """Compute the features, which takes a small share of the time of one pass over them."""
        source, sample = _featurized(self, compression)
        return Searchable(source, sample, self.scoring, self.mel, self.frame_bounds)


def index_corpus(corpus: Corpus, settings: Settings | None = None) -> IndexedCorpus:
    """Put a corpus on the device, as a pytree that `match` takes in the corpus's place.

    `jax.jit(match)(audio, index, params)` then gets the corpus as an argument, so the compiled
    program holds no copy of it. The whole index lies on one device, whatever `settings.memory` is.

    Args:
        corpus: The clean speech to search.
        settings: The static settings of the search, which the index carries. They may not name
            a mesh. None is `Settings()`.

    Returns:
        An `IndexedCorpus`, whose largest leaf is the mel power, of shape `[frames, bands]`.
    """
    settings = settings or Settings()
    if settings.mesh is not None:
        raise InputError("an index lies on one device; with a mesh, give match the corpus itself")
    return _on_device(settings, index_of(settings, corpus, 1.0))


def resident_index(settings: Settings, prepared: Prepared) -> IndexedCorpus | None:
    """The index of a prepared corpus, unless that is split among devices, cores or reads."""
    corpus_index, source = prepared.matcher
    return _on_device(settings, corpus_index) if isinstance(source, Resident) else None


def _on_device(settings: Settings, corpus_index: CorpusIndex) -> IndexedCorpus:
    corpus, scoring = corpus_index.corpus, corpus_index.scoring
    if callable(scoring.grammar):  # A function is no array, but its `Partial` is a pytree.
        scoring = scoring._replace(grammar=jax.tree_util.Partial(scoring.grammar))
    arrays = np.asarray(corpus.mel), corpus.frame_bounds.astype(np.int32), corpus_index.speaker
    sampled = corpus_index.spaced(SAMPLE_SIZE)
    return IndexedCorpus(settings, *jax.device_put((*arrays, scoring, sampled)))


@jax.jit
def _featurized(index: IndexedCorpus, compression: ArrayLike) -> tuple[Resident, Sample]:
    search, bounds, frames = index.settings.search, index.frame_bounds, len(index.mel)
    sentence = jnp.searchsorted(bounds, jnp.arange(frames), side="right")
    rows = features(
        index.settings, compression, index.mel, bounds[sentence - 1], bounds[sentence] - 1
    )
    padding = 0, -frames % search.tile_size
    speaker = jnp.pad(index.speaker, padding, constant_values=-1)
    labels = speaker, jnp.pad(index.scoring.kind, padding), jnp.pad(index.scoring.own, padding)
    rows = jnp.pad(rows, [(0, padding[1] + search.length), (0, 0)])
    segments = rows[index.sampled[:, None] + jnp.arange(search.length)[None]]
    sample = Sample(segments, index.sampled, *(each[index.sampled] for each in labels))
    return Resident(Shard(rows, *labels, jnp.int32(0))), sample
