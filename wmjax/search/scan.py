"""One batched pass: every wanted position against every segment of a shard."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.search.chain import (
    dot,
    leave_each_out,
    net_length,
    pick,
    recognition_change,
    score_swaps,
)
from wmjax.search.objective import Terms
from wmjax.search.screen import bfloat16_blocks
from wmjax.search.shard import admits, read_blocks, reciprocal_norm, running_shapes, shape_of
from wmjax.search.tiles import (
    best_blocks,
    in_chunks,
    joint_products,
    matmul,
    pack,
    segment_products,
)

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from wmjax.search.chain import Candidates, Chain, LeaveOneOut
    from wmjax.search.problem import Problem
    from wmjax.search.shard import Shard
    from wmjax.search.tiles import Packing


class Shortlist(NamedTuple):
    """Each position's best blocks, best first, with their members' segment ZNCC.

    No swap from a block adds more than its `score`, nor one from any other more than `left_out`.
    """

    score: Float[Array, "positions blocks"]
    candidates: Candidates
    correlation: Float[Array, "positions blocks block"]
    left_out: Float[Array, " positions"]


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
    wanted = query.mask if problem.wanted is None else problem.wanted
    packing = pack(settings, wanted)
    if problem.aim is not None and chain is not None:
        score, blocks = bfloat16_blocks(problem, chain, shard, packing)
    else:
        tile, scores = functools.partial(_tile, problem, shard), functools.partial(_scores, problem)
        chunks = _chunks(problem, chain, packing)
        score, blocks = best_blocks(packing, chunks, len(shard.speaker), tile, scores)
    segments = query.segments()
    candidates, correlation = _map_at(
        lambda at: read_blocks(problem, shard, segments[at], blocks[at]),
        wanted,
        batch=1 if jax.default_backend() == "cpu" else settings.chunk_size,
    )
    return Shortlist(score, candidates, correlation, score[:, -1])


@jax.jit
def merge(shortlists: list[Shortlist]) -> Shortlist:
    """Keep the best blocks of consecutive shards."""
    lists = [(each.score, each.candidates, each.correlation) for each in shortlists]
    joined = jax.tree.map(lambda *leaves: jnp.concatenate(leaves, axis=1), *lists)
    score, best = jax.lax.top_k(joined[0], shortlists[0].score.shape[1])
    candidates, correlation = jax.vmap(pick)(joined[1:], best)
    return Shortlist(score, candidates, correlation, score[:, -1])


def _scores(problem: Problem, chunk: _Chunk, tile: _Tile) -> Float[Array, "blocks chunk"]:
    """The most that each block of the tile would add to RH at each position of the chunk."""
    settings = problem.query.settings
    vectors = [chunk.mean] if chunk.context is None else [chunk.mean, chunk.context.offset.T]
    if chunk.context is not None and problem.least_correlation is not None:
        # Only here are both used. They fill out a CPU's 80 columns to 128; one alone gains nothing.
        product, *by_total = joint_products(settings, tile.frames, chunk.frames, *vectors)
    else:
        product = segment_products(settings, tile.frames, chunk.frames)
        by_total = [matmul(tile.total, vector) for vector in vectors]
    correlation = (product - by_total[0]) * tile.scale[:, None] * chunk.scale

    if chunk.context is None:
        score = correlation
    else:
        terms = Terms(product, by_total[1], tile.spread[:, None])
        _, score = score_swaps(problem.objective, chunk.context, terms)
    if chunk.log_h is not None:
        log_h = chunk.log_h.at[tile.kind].get(mode="promise_in_bounds")
        score += problem.lam * (log_h + tile.own[:, None] / net_length(problem.query))
    score = jnp.where(admits(problem, tile.speaker[:, None], correlation), score, -jnp.inf)
    return score.reshape(-1, settings.block, score.shape[1]).max(1)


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


def _chunks(problem: Problem, chain: Chain | None, packing: Packing) -> _Chunk:
    query, settings = problem.query, problem.query.settings
    total, energy = shape_of(query.segments())
    context = None if chain is None else leave_each_out(query, chain)
    scale = reciprocal_norm(energy, dot(total, total), settings.length)

    log_h = None
    if chain is not None and problem.grammar is not None:
        kinds, positions = jnp.arange(problem.grammar.size), packing.positions
        log_h = _map_at(
            lambda at: recognition_change(problem, chain, positions[at], kinds, jnp.zeros(())),
            jnp.arange(len(positions)) < packing.used,
            batch=settings.chunk_size,
        )
        log_h = in_chunks(log_h, settings.chunk_size).mT

    mean, scale, context = packing.values((total / settings.length, scale, context))
    return _Chunk(packing.frames(query.frames), mean.mT, scale, context, log_h)


def _map_at(function: Callable[[Array], Any], wanted: Bool[Array, " rows"], batch: int) -> Any:
    """`function` of each wanted row's number, in batches. The other rows mean nothing."""
    batches, each = in_chunks(jnp.argsort(~wanted), batch), jax.jit(jax.vmap(function))

    def fill(turn: Array, results: Any) -> Any:
        rows = batches[turn]
        return jax.tree.map(lambda leaf, new: leaf.at[rows].set(new), results, each(rows))

    shapes = each.eval_shape(batches[0])
    empty = jax.tree.map(lambda leaf: jnp.zeros((len(wanted), *leaf.shape[1:]), leaf.dtype), shapes)
    return jax.lax.fori_loop(0, -(-wanted.sum() // batch), fill, empty)
