"""One batched pass: every position against every segment of a shard.

Frames are multiplied by frames, a tile of the corpus by a chunk of positions, and summed along
diagonals. Each tile's scores are reduced to the best of each block while they are in cache.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.search.chain import (
    dot,
    leave_each_out,
    net_length,
    pick,
    recognition_change,
    score_swaps,
)
from wmjax.search.objective import Terms
from wmjax.search.shard import admits, read_blocks, reciprocal_norm, running_shapes, shape_of

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

    from wmjax.search.chain import Candidates, Chain, LeaveOneOut
    from wmjax.search.problem import Problem
    from wmjax.search.settings import SearchSettings
    from wmjax.search.shard import Shard

SLAB = 65_536
"""Segments whose blocks are ranked together, which bounds the memory of a pass."""

_matmul = functools.partial(jnp.matmul, precision="highest")


class Shortlist(NamedTuple):
    """Each position's best blocks, best first, with their members' segment ZNCC."""

    score: Float[Array, "positions blocks"]
    candidates: Candidates
    correlation: Float[Array, "positions blocks block"]


class _Tile(NamedTuple):
    """A run of corpus segments. `scale` is one over each one's zero-mean norm."""

    frames: Float[Array, "tile+length-1 features"]
    total: Float[Array, "tile features"]
    spread: Float[Array, " tile"]
    scale: Float[Array, " tile"]
    speaker: Int[Array, " tile"]
    kind: Int[Array, " tile"]
    own: Float[Array, " tile"]


class _Chunk(NamedTuple):
    """A run of positions, which lie along the last axis, where they fill a CPU's vectors."""

    frames: Float[Array, "features reach"]
    mean: Float[Array, "features chunk"]
    scale: Float[Array, " chunk"]
    context: LeaveOneOut | None
    log_h: Float[Array, "kinds chunk"] | None


@jax.jit
@jax.custom_batching.sequential_vmap
def shortlist(problem: Problem, chain: Chain | None, shard: Shard) -> Shortlist:
    """Find the blocks that would add most to `chain`, or with no chain, those of best ZNCC.

    The rows of positions that the problem does not want mean nothing. Under `vmap` the passes
    take turns: each skips its own padding, and the memory of a pass does not grow with the batch.
    """
    query, settings = problem.query, problem.query.settings
    score, blocks = _best_blocks(problem, _chunks(problem, chain), shard)
    positions = len(query.mask)
    found = _map_first(
        lambda one: read_blocks(problem, shard, *one),
        (query.segments(), blocks[:positions]),
        query.mask.sum(),
        batch=1 if jax.default_backend() == "cpu" else settings.chunk_size,
    )
    return Shortlist(score[:positions], *found)


@jax.jit
def merge(shortlists: list[Shortlist]) -> Shortlist:
    """Keep the best blocks of consecutive shards."""
    joined = jax.tree.map(lambda *leaves: jnp.concatenate(leaves, axis=1), *shortlists)
    _, best = jax.lax.top_k(joined.score, shortlists[0].score.shape[1])
    return jax.tree.map(lambda leaf: jax.vmap(lambda row, at: row[at])(leaf, best), joined)


def _best_blocks(problem: Problem, chunks: _Chunk, shard: Shard) -> tuple[Array, Array]:
    settings = problem.query.settings
    size, kept = settings.tile_size, settings.working_set
    tiles, per_tile = len(shard.speaker) // size, size // settings.block
    slabs = -(-tiles * size // SLAB)
    per_slab = -(-tiles // slabs)
    (count, width), dtype = chunks.scale.shape, chunks.scale.dtype
    wanted = problem.query.mask if problem.wanted is None else problem.wanted
    wanted = _in_chunks(wanted, width).any(1)
    order, needed = jnp.argsort(~wanted).astype(jnp.int32), wanted.sum()

    def score_tile(number: Array, peaks: Array) -> Array:
        tile = _tile(problem, shard, number * size)

        def score_chunk(turn: Array, peaks: Array) -> Array:
            at = order[turn]
            scores = _scores(problem, pick(chunks, at), tile)
            best = scores.reshape(1, 1, per_tile, settings.block, width).max(3)
            corner = jnp.array([at, number % per_slab, 0, 0], jnp.int32)
            return jax.lax.dynamic_update_slice(peaks, best, corner)

        return jax.lax.fori_loop(0, needed, score_chunk, peaks)

    def rank_slab(best: tuple[Array, Array], first: Array) -> tuple[tuple[Array, Array], None]:
        peaks = jnp.full((count, per_slab, per_tile, width), -jnp.inf, dtype)
        peaks = jax.lax.fori_loop(first, jnp.minimum(first + per_slab, tiles), score_tile, peaks)

        def rank_chunk(turn: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
            at = order[turn]
            score, blocks = pick(best, at)
            score, rank = jax.lax.top_k(jnp.hstack([score, peaks[at].reshape(-1, width).T]), kept)
            earlier = jnp.take_along_axis(blocks, jnp.minimum(rank, kept - 1), axis=1)
            blocks = jnp.where(rank < kept, earlier, first * per_tile + rank - kept)
            return best[0].at[at].set(score), best[1].at[at].set(blocks)

        return jax.lax.fori_loop(0, needed, rank_chunk, best), None

    shape = count, width, kept
    nothing = jnp.full(shape, -jnp.inf, dtype), jnp.zeros(shape, jnp.int32)
    best = jax.lax.scan(rank_slab, nothing, jnp.arange(0, tiles, per_slab, dtype=jnp.int32))[0]
    return best[0].reshape(-1, kept), best[1].reshape(-1, kept)


def _scores(problem: Problem, chunk: _Chunk, tile: _Tile) -> Float[Array, "tile chunk"]:
    """What each segment of the tile would add to RH at each position of the chunk."""
    settings = problem.query.settings
    rows, columns = len(tile.scale), len(chunk.scale)
    products = _matmul(tile.frames, chunk.frames)
    corners = np.argsort(_by_phase(settings))[: settings.length]
    diagonal = [products[i : i + rows, at : at + columns] for i, at in enumerate(corners)]
    product = sum(diagonal[1:], diagonal[0])
    correlation = (product - _matmul(tile.total, chunk.mean)) * tile.scale[:, None] * chunk.scale

    if chunk.context is None:
        score = correlation
    else:
        terms = Terms(product, _matmul(tile.total, chunk.context.offset.T), tile.spread[:, None])
        _, score = score_swaps(problem.objective, chunk.context, terms)
    if chunk.log_h is not None:
        log_h = chunk.log_h.at[tile.kind].get(mode="promise_in_bounds")
        score += problem.lam * (log_h + tile.own[:, None] / net_length(problem.query))
    return jnp.where(admits(problem, tile.speaker[:, None], correlation), score, -jnp.inf)


def _by_phase(settings: SearchSettings) -> np.ndarray:
    """A chunk's frames, ordered so that frame i of successive positions lies side by side."""
    reach = (settings.chunk_size - 1) * settings.hop + settings.length
    return np.argsort(np.arange(reach) % settings.hop, kind="stable")


def _tile(problem: Problem, shard: Shard, start: Array) -> _Tile:
    size, length = problem.query.settings.tile_size, problem.query.settings.length
    frames = jax.lax.dynamic_slice_in_dim(shard.features, start, size + length - 1)
    frames = jax.lax.optimization_barrier(frames * problem.weights)
    total, energy = running_shapes(frames, length)
    squared_total = dot(total, total)
    return _Tile(
        frames,
        total,
        problem.query.spread(energy, squared_total),
        reciprocal_norm(energy, squared_total, length),
        *(
            jax.lax.dynamic_slice_in_dim(labels, start, size)
            for labels in (shard.speaker, shard.kind, shard.own)
        ),
    )


def _chunks(problem: Problem, chain: Chain | None) -> _Chunk:
    query, settings = problem.query, problem.query.settings
    size, length, positions = settings.chunk_size, settings.length, len(query.mask)
    total, energy = shape_of(query.segments())
    context = None if chain is None else leave_each_out(query, chain)
    scale = reciprocal_norm(energy, dot(total, total), length)

    log_h = None
    if chain is not None and problem.grammar is not None:
        kinds = jnp.arange(problem.grammar.size)
        log_h = _map_first(
            lambda at: recognition_change(problem, chain, at, kinds, jnp.zeros(())),
            jnp.arange(positions),
            query.mask.sum(),
            batch=size,
        )
        log_h = _in_chunks(log_h, size).mT

    mean, scale, context = _in_chunks((total / length, scale, context), size)
    time = np.arange(len(scale))[:, None] * size * settings.hop + _by_phase(settings)
    frames = query.frames[np.minimum(time, len(query.frames) - 1)]
    return _Chunk(frames.mT, mean.mT, scale, context, log_h)


def _in_chunks(tree: Any, size: int) -> Any:
    def cut(leaf: Array) -> Array:
        padding = [(0, -len(leaf) % size)] + [(0, 0)] * (leaf.ndim - 1)
        return jnp.pad(leaf, padding, mode="edge").reshape(-1, size, *leaf.shape[1:])

    return jax.tree.map(cut, tree)


def _map_first(function: Callable[[Any], Any], items: Any, needed: Array, batch: int) -> Any:
    """`lax.map` in batches, stopping after `needed` items so that padding costs nothing."""
    batches, each = _in_chunks(items, batch), jax.jit(jax.vmap(function))

    def fill(at: Array, results: Any) -> Any:
        result = each(pick(batches, at))
        return jax.tree.map(lambda leaf, new: leaf.at[at].set(new), results, result)

    count, length = len(jax.tree.leaves(batches)[0]), len(jax.tree.leaves(items)[0])
    shapes = each.eval_shape(pick(batches, 0))
    empty = jax.tree.map(lambda leaf: jnp.zeros((count, *leaf.shape), leaf.dtype), shapes)
    results = jax.lax.fori_loop(0, -(-needed // batch), fill, empty)
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2)[:length], results)
