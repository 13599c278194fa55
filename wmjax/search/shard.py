"""A stretch of the corpus on one device, and the candidates read out of it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.search.chain import Candidates, dot
from wmjax.signal import safe

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from wmjax.search.problem import Problem


class Shard(NamedTuple):
    """A whole number of tiles. Segment n is frames n up to n + length, and is never unfolded.

    Attributes:
        speaker: Each segment's speaker; -1 where it is padding or crosses a sentence's end.
        first: The corpus index of segment 0.
    """

    features: Float[Array, "segments+length features"]
    speaker: Int[Array, " segments"]
    kind: Int[Array, " segments"]
    own: Float[Array, " segments"]
    first: Int[Array, ""]


class Shape(NamedTuple):
    """A segment's sum of frames and its sum of squares."""

    total: Float[Array, "... features"]
    energy: Float[Array, "..."]


def shape_of(segments: Float[Array, "... length features"]) -> Shape:
    return Shape(segments.sum(-2), jnp.sum(segments**2, axis=(-2, -1)))


def running_shapes(frames: Float[Array, "frames features"], length: int) -> Shape:
    """The shape of the segment that starts at each frame, as far as whole ones reach."""
    return Shape(running_sum(frames, length), running_sum(dot(frames, frames), length))


def running_sum(values: Array, length: int) -> Array:
    window, strides = (length, 1)[: values.ndim], (1,) * values.ndim
    return jax.lax.reduce_window(values, 0.0, jax.lax.add, window, strides, "VALID")


def reciprocal_norm(energy: Array, squared_total: Array, length: int) -> Array:
    """One over a segment's zero-mean norm, and zero if only rounding is left of that norm."""
    spread = energy - squared_total / length
    return jnp.where(spread > 1e-6 * energy, safe.divide(1, safe.root(spread)), 0)


def admits_speaker(problem: Problem, speaker: Array) -> Bool[Array, "..."]:
    return (speaker >= 0) & (speaker != problem.barred_speaker)


def admits(problem: Problem, speaker: Array, correlation: Array) -> Bool[Array, "..."]:
    allowed = admits_speaker(problem, speaker)
    if problem.least_correlation is None:
        return allowed
    return allowed & (correlation >= problem.least_correlation)


def read_blocks(
    problem: Problem,
    shard: Shard,
    segment: Float[Array, "length features"],
    blocks: Int[Array, " blocks"],
) -> tuple[Candidates, Float[Array, "blocks block"]]:
    """Set whole blocks against one query segment. Also return eq. 1's ZNCC with it."""
    settings = problem.query.settings
    length, block = settings.length, settings.block

    def stretch(values: Array, size: int) -> Array:
        return jax.vmap(lambda at: jax.lax.dynamic_slice_in_dim(values, at * block, size))(blocks)

    frames = stretch(shard.features, block + length - 1) * problem.weights
    frames = jax.lax.optimization_barrier(frames)
    products = jnp.inner(frames, segment, precision="highest")
    product = functools.reduce(jnp.add, (products[:, i : i + block, i] for i in range(length)))
    total, energy = jax.vmap(running_shapes, (0, None))(frames, length)
    squared_total = dot(total, total)

    own = shape_of(segment)
    correlation = (
        (product - jnp.dot(total, own.total, precision="highest") / length)
        * reciprocal_norm(energy, squared_total, length)
        * reciprocal_norm(own.energy, dot(own.total, own.total), length)
    )
    candidates = Candidates(
        index=shard.first + blocks[:, None] * block + jnp.arange(block, dtype=blocks.dtype),
        product=product,
        total=total,
        spread=problem.query.spread(energy, squared_total),
        kind=stretch(shard.kind, block),
        own=stretch(shard.own, block),
        admissible=admits(problem, stretch(shard.speaker, block), correlation),
    )
    return candidates, correlation
