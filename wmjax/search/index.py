"""The corpus as the search reads it: on one device, over a mesh, or streamed from its file."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from wmjax.errors import InputError
from wmjax.search.mesh import spread_over
from wmjax.search.scan import merge, shortlist
from wmjax.search.shard import Shard
from wmjax.search.start import Sample
from wmjax.signal.tracing import traced

if TYPE_CHECKING:
    from jax.sharding import Mesh
    from jaxtyping import Array, Int

    from wmjax.corpus.corpus import Corpus
    from wmjax.search.chain import Chain
    from wmjax.search.engine import Source
    from wmjax.search.problem import Problem
    from wmjax.search.recognition import Scoring
    from wmjax.search.scan import Shortlist
    from wmjax.search.settings import SearchSettings

    Featurize = Callable[[np.ndarray, np.ndarray, np.ndarray], Array]
    """From mel power, and the first and last frame of each frame's sentence, to features."""

MARGIN = 4
"""How far on each side a frame's features may look; delta-deltas reach this far."""

_CORE_SHARE = 250_000
"""The fewest segments that are worth a core of their own."""


class Resident(NamedTuple):
    """The whole corpus on one device. It is a pytree, so `search` can run under `jit`."""

    shard: Shard

    def shortlist(self, problem: Problem, chain: Chain | None) -> Shortlist:
        return shortlist(problem, chain, self.shard)


@dataclass(frozen=True)
class Split:
    """A corpus in shards, which `workers` threads scan side by side.

    Each pass calls `read` again, so a streamed corpus has only the shards in work on the device.
    """

    read: Callable[[int], Shard]
    shards: int
    workers: int
    streamed: bool = False

    def shortlist(self, problem: Problem, chain: Chain | None) -> Shortlist:
        def scan(number: int) -> Shortlist:
            return jax.block_until_ready(shortlist(problem, chain, self.read(number)))

        if traced((problem, chain)):
            if self.streamed:
                raise InputError("under jit or vmap the corpus must fit in Settings.memory")
            return merge([shortlist(problem, chain, self.read(n)) for n in range(self.shards)])
        with ThreadPoolExecutor(self.workers) as pool:
            found = pool.map(scan, range(self.shards))
            return functools.reduce(lambda best, more: merge([best, more]), found)


@dataclass(frozen=True)
class CorpusIndex:
    """A corpus, the features that it is searched by, and its recognizer's score."""

    settings: SearchSettings
    corpus: Corpus
    featurize: Featurize
    scoring: Scoring

    @functools.cached_property
    def speaker(self) -> Int[np.ndarray, " frames"]:
        """The speaker of the segment that starts at each frame, or -1 where none starts."""
        bounds = self.corpus.frame_bounds
        numbers = np.unique(self.corpus.speakers, return_inverse=True)[1].astype(np.int32)
        speaker = np.repeat(numbers, np.diff(bounds))
        # Reaching back past a short sentence only marks frames that are marked already.
        speaker[np.maximum(bounds[1:, None] - np.arange(1, self.settings.length), 0)] = -1
        if speaker.max() < 0:
            raise InputError(f"the corpus has no sentence of {self.settings.length} frames")
        return speaker

    def source(self, mesh: Mesh | None = None, memory: int | None = None) -> Source:
        """Place the corpus. Features of more than `memory` bytes are streamed.

        By default that is a quarter of an accelerator's memory, or 1 GB on a CPU.
        """
        tile = self.settings.tile_size
        tiles = -(-len(self.speaker) // tile)
        if mesh is not None:
            size = -(-tiles // mesh.shape["corpus"]) * tile
            return spread_over(mesh, functools.partial(self.shard, size))
        memory = memory or (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0) // 4
        memory = memory or 2**30
        row = jax.eval_shape(self.featurize, *self._rows(np.zeros(1, int)))
        fitting = memory // (tile * row.size * row.dtype.itemsize)
        # XLA gains nothing by sharing a tile among a CPU's cores, so each core gets a shard.
        cores = (os.cpu_count() or 1) if jax.default_backend() == "cpu" else 1
        workers = max(min(cores, tiles * tile // _CORE_SHARE), 1)
        if tiles > fitting:
            part = max(fitting // (4 * workers), 1)
            read = functools.partial(self.shard, part * tile)
            return Split(read, -(-tiles // part), workers, streamed=True)
        shards = [self.shard(-(-tiles // workers) * tile, number) for number in range(workers)]
        return Split(shards.__getitem__, workers, workers) if shards[1:] else Resident(shards[0])

    def shard(self, size: int, number: int) -> Shard:
        """The `number`th run of `size` segments."""
        first = number * size
        features = self._features(np.array(first), size + self.settings.length)

        def cut(labels: np.ndarray | Array, padding: int) -> np.ndarray:
            part = labels[first : first + size]
            return np.pad(part, (0, size - len(part)), constant_values=padding)

        labels = cut(self.speaker, -1), cut(self.scoring.kind, 0), cut(self.scoring.own, 0)
        return Shard(*jax.device_put((features, *labels, np.int32(first))))

    def sample(self, count: int) -> Sample:
        """`count` segments, evenly spaced."""
        index = self.spaced(count)
        features = self._features(index, self.settings.length)
        labels = self.speaker[index], self.scoring.kind[index], self.scoring.own[index]
        return Sample(*jax.device_put((features, index, *labels)))

    def spaced(self, count: int) -> Int[np.ndarray, " count"]:
        """The first frames of `count` segments, evenly spaced."""
        starts = np.flatnonzero(self.speaker >= 0)
        return starts[np.arange(count) * len(starts) // count].astype(np.int32)

    def _features(self, first: Int[np.ndarray, "*runs"], length: int) -> Array:
        """The features of runs of consecutive frames. They never leave the device."""
        frames = first[..., None] + np.arange(-MARGIN, length + MARGIN)
        return _without_margins(self.featurize(*self._rows(frames.ravel())), frames.shape)

    def _rows(self, frames: Int[np.ndarray, " rows"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        bounds = self.corpus.frame_bounds
        frames = np.clip(frames, 0, bounds[-1] - 1)
        sentence = np.searchsorted(bounds, frames, side="right")
        shift = np.arange(len(frames)) - frames
        first, last = bounds[sentence - 1] + shift, bounds[sentence] - 1 + shift
        return self.corpus.mel[frames], first.astype(np.int32), last.astype(np.int32)


@functools.partial(jax.jit, static_argnums=1)
def _without_margins(features: Array, runs: tuple[int, ...]) -> Array:
    return features.reshape(*runs, -1)[..., MARGIN:-MARGIN, :]
