"""The loops of a pass: a tile of the corpus by a chunk of positions, and each position's best.

Frames are multiplied by frames, and summed along diagonals. Each tile's scores are reduced to the
best of each block while they are in cache.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.search.chain import pick

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from wmjax.search.settings import SearchSettings

SLAB = 65_536
"""Segments whose blocks are ranked together, which bounds the memory of a pass."""

_GROUP = 16

matmul = functools.partial(jnp.matmul, precision="highest")


class Packing(NamedTuple):
    """The wanted positions moved up together, so that a few of them fill few chunks.

    Each is followed by the positions that start within it, whose frames it shares.

    Attributes:
        order: The position in each column. Those past the query's last only lend their frames.
        column: Where each wanted position stands.
        used: The columns up to the last wanted position.
    """

    settings: SearchSettings
    order: Int[Array, " columns"]
    column: Int[Array, " positions"]
    used: Int[Array, ""]

    @property
    def positions(self) -> Int[Array, " positions"]:
        """The position that each column is scored as."""
        return jnp.minimum(self.order[: len(self.column)], len(self.column) - 1)

    def values(self, tree: Any) -> Any:
        """Cut values that have a row for each position into chunks."""
        return in_chunks(pick(tree, self.positions), self.settings.chunk_size)

    def frames(self, frames: Float[Array, "reach features"]) -> Float[Array, "chunks features _"]:
        """Each chunk's frames, as `segment_products` takes them."""
        size, hop = self.settings.chunk_size, self.settings.hop
        time = np.arange(0, len(self.column), size)[:, None] * hop + _by_phase(self.settings)
        time = self.order[np.minimum(time // hop, len(self.order) - 1)] * hop + time % hop
        return frames[jnp.minimum(time, len(frames) - 1)].mT


def pack(settings: SearchSettings, wanted: Bool[Array, " positions"]) -> Packing:
    following = (settings.length - 1) // settings.hop
    shifts = (jnp.pad(wanted, (by, following - by)) for by in range(following + 1))
    needed = functools.reduce(jnp.logical_or, shifts)
    column = jnp.maximum(jnp.cumsum(needed)[: len(wanted)] - 1, 0)
    return Packing(settings, jnp.argsort(~needed), column, jnp.maximum(needed.sum() - following, 0))


def segment_products(
    settings: SearchSettings, tile: Float[Array, "frames features"], chunk: Array
) -> Float[Array, "tile chunk"]:
    """The inner product of each corpus segment with each position's."""
    return joint_products(settings, tile, chunk)[0]


def joint_products(
    settings: SearchSettings, tile: Float[Array, "frames features"], chunk: Array, *vectors: Array
) -> list[Float[Array, "tile chunk"]]:
    """`segment_products`, then each segment's sum of frames times each of `vectors`.

    Those have a column for each position. One matrix product serves them all.
    """
    rows, columns, length = settings.tile_size, settings.chunk_size, settings.length
    dtype = jnp.result_type(tile, jnp.float32)
    products = matmul(tile, jnp.hstack([chunk, *vectors]), preferred_element_type=dtype)

    def summed(corners: np.ndarray) -> Array:
        terms = [products[i : i + rows, at : at + columns] for i, at in enumerate(corners)]
        return sum(terms[1:], terms[0])

    upright = [np.full(length, at) for at in range(chunk.shape[1], products.shape[1], columns)]
    return [summed(corners) for corners in (np.argsort(_by_phase(settings))[:length], *upright)]


def _by_phase(settings: SearchSettings) -> np.ndarray:
    """A chunk's frames, ordered so that frame i of successive positions lies side by side."""
    reach = (settings.chunk_size - 1) * settings.hop + settings.length
    return np.argsort(np.arange(reach) % settings.hop, kind="stable")


def best_blocks(
    packing: Packing,
    chunks: Any,
    segments: int,
    read_tile: Callable[[Array], Any],
    score: Callable[[Any, Any], Float[Array, "blocks chunk"]],
) -> tuple[Float[Array, "positions blocks"], Int[Array, "positions blocks"]]:
    """Each wanted position's best blocks and their scores. Ties go to the lowest block.

    `read_tile` takes a tile's first segment. `score` takes one of `chunks` and a tile, and gives
    the best score in each block.
    """
    settings = packing.settings
    size, width, kept = settings.tile_size, settings.chunk_size, settings.working_set
    tiles, per_tile = segments // size, size // settings.block
    per_slab = -(-tiles // -(-segments // SLAB))
    count, needed = -(-len(packing.column) // width), -(-packing.used // width)
    dtype = jax.eval_shape(lambda: score(pick(chunks, 0), read_tile(jnp.int32(0)))).dtype

    def score_tile(number: Array, peaks: Array) -> Array:
        tile = read_tile(number * size)

        def score_chunk(at: Array, peaks: Array) -> Array:
            best = score(pick(chunks, at), tile)
            corner = jnp.array([at, number % per_slab * per_tile, 0], jnp.int32)
            return jax.lax.dynamic_update_slice(peaks, best[None], corner)

        return jax.lax.fori_loop(0, needed, score_chunk, peaks)

    def rank_slab(best: tuple[Array, Array], first: Array) -> tuple[tuple[Array, Array], None]:
        peaks = jnp.full(
            (count, -(-per_slab * per_tile // _GROUP) * _GROUP, width), -jnp.inf, dtype
        )
        peaks = jax.lax.fori_loop(first, jnp.minimum(first + per_slab, tiles), score_tile, peaks)

        def rank_chunk(at: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            # The best blocks lie in the best groups of blocks, which are fewer to rank.
            tops = peaks[at].reshape(-1, _GROUP, width).max(1).T
            groups = jnp.sort(jax.lax.top_k(tops, min(kept, tops.shape[1]))[1])
            blocks = jax.lax.collapse(
                groups[..., None] * _GROUP + np.arange(_GROUP, dtype=np.int32)[None, None], 1
            )
            scores = jnp.hstack([best[0][at], peaks[at, blocks, np.arange(width)[:, None]]])
            blocks = jnp.hstack([best[1][at], first * per_tile + blocks])
            scores, rank = jax.lax.top_k(scores, kept)
            blocks = jnp.take_along_axis(blocks, rank, axis=1)
            return best[0].at[at].set(scores), best[1].at[at].set(blocks)

        return jax.lax.fori_loop(0, needed, rank_chunk, best), None

    shape = count, width, kept
    nothing = jnp.full(shape, -jnp.inf, dtype), jnp.zeros(shape, jnp.int32)
    best = jax.lax.scan(rank_slab, nothing, jnp.arange(0, tiles, per_slab, dtype=jnp.int32))[0]
    return best[0].reshape(-1, kept)[packing.column], best[1].reshape(-1, kept)[packing.column]


def in_chunks(tree: Any, size: int) -> Any:
    def cut(leaf: Array) -> Array:
        padding = [(0, -len(leaf) % size)] + [(0, 0)] * (leaf.ndim - 1)
        return jnp.pad(leaf, padding, mode="edge").reshape(-1, size, *leaf.shape[1:])

    return jax.tree.map(cut, tree)
