"""Screens: cheaper passes, which never understate what a swap adds.

Eq. 8 is screened by its `Tangent`, and the held fit in bfloat16. There, the scaled candidate x adds
2 <t, x> - |x|^2 + |the sum of x's frames|^2 / L, where t is the input's segment plus the rest of
the chain's part of the mean frame. With K positions, the last term is at most |x|^2 / K. The
screen departs from that twice more, and allows for both.

- It matches the input plus the whole chain's mean frame, rounded. All positions share those
  frames, so one product serves. The triangle inequality carries a bound from there to t.
- It rounds the corpus, which moves 2 <t, x> by at most `_ROUNDING` (|t|^2 + |x|^2).
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.search.bound import has_bound
from wmjax.search.chain import dot, leave_each_out, tally
from wmjax.search.objective import Correlation, HeldScale, Tangent
from wmjax.search.shard import admits_speaker, running_sum
from wmjax.search.tiles import best_blocks, segment_products
from wmjax.signal import safe

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

    from wmjax.search.chain import Chain
    from wmjax.search.problem import Problem
    from wmjax.search.shard import Shard
    from wmjax.search.tiles import Packing

_ROUNDING = 2**-8 + 2**-13
"""The relative error of bfloat16, and of a float32 sum of 2,048 products."""


class _Tile(NamedTuple):
    """A run of scaled segments. At gain g, one scores g (2 <t, s> - g `cost`) - `barred`."""

    frames: Float[Array, "tile+length-1 features"]
    cost: Float[Array, " tile"]
    reciprocal: Float[Array, " tile"]
    barred: Float[Array, " tile"]


def has_screen(problem: Problem, bfloat16: bool) -> bool:
    held = has_bound(problem) and problem.least_correlation is None
    return type(problem.objective) is Correlation or (held and bfloat16)


def screen(problem: Problem, chain: Chain) -> Problem:
    """The problem to pose to a pass in place of one that `has_screen`."""
    if isinstance(problem.objective, Correlation):
        return problem._replace(objective=Tangent(*problem.objective))
    return problem._replace(aim=_aim(problem, chain))


@jax.jit
def _aim(problem: Problem, chain: Chain) -> Float[Array, "reach features"]:
    """The input's frames plus the chain's mean frame, as bfloat16 holds them."""
    assert isinstance(problem.objective, HeldScale)
    mean = tally(problem.query, chain).total / problem.query.span
    frames = problem.query.frames + problem.objective.scale * mean[None]
    return jax.lax.reduce_precision(frames, exponent_bits=8, mantissa_bits=7)


def bfloat16_blocks(
    problem: Problem, chain: Chain, shard: Shard, packing: Packing
) -> tuple[Float[Array, "positions blocks"], Int[Array, "positions blocks"]]:
    """`tiles.best_blocks` for the held fit, each with the most that it could add to `chain`."""
    query, objective, settings = problem.query, problem.objective, problem.query.settings
    assert isinstance(objective, HeldScale)
    assert problem.aim is not None
    scale, stretch = jnp.asarray(objective.scale), 1 - 1 / query.mask.sum()

    def read_tile(start: Array) -> _Tile:
        rows = settings.tile_size + settings.length - 1
        frames = jax.lax.dynamic_slice_in_dim(shard.features, start, rows)
        weights = scale * problem.weights
        energy = jnp.dot(frames**2, weights**2, precision="highest")
        cost = (stretch - _ROUNDING) * running_sum(energy, settings.length)
        speaker = jax.lax.dynamic_slice_in_dim(shard.speaker, start, settings.tile_size)
        barred = jnp.where(admits_speaker(problem, speaker), 0, jnp.inf)
        rounded = (frames * weights[None]).astype(jnp.bfloat16)
        return _Tile(rounded, cost, 1 / jnp.maximum(cost, safe.TINY), barred)

    def score(chunk: Array, tile: _Tile) -> Float[Array, "blocks chunk"]:
        product = segment_products(settings, tile.frames, chunk)
        gain = jnp.clip(product * tile.reciprocal[:, None], objective.low, objective.high)
        scores = gain * (2 * product - gain * tile.cost[:, None]) - tile.barred[:, None]
        # XLA makes one loop of this and the sums. With `max` the pass takes three times as long.
        members = jnp.unstack(scores.reshape(-1, settings.block, settings.chunk_size), axis=1)
        return functools.reduce(jnp.maximum, members)

    chunks = packing.frames(problem.aim).astype(jnp.bfloat16)
    scores, blocks = best_blocks(packing, chunks, len(shard.speaker), read_tile, score)

    context, near = leave_each_out(query, chain), query._replace(frames=problem.aim).segments()
    target = query.segments() - scale * context.offset[:, None]
    near_energy, energy, moved = (dot(x, x).sum(1)[:, None] for x in (near, target, target - near))
    # 2 <t, x> - stretch |x|^2 is (|t|^2 - |t - stretch x|^2) / stretch.
    distance = jnp.sqrt(jnp.maximum(near_energy - stretch * (scores + _ROUNDING * near_energy), 0))
    most = (energy - jnp.maximum(distance - jnp.sqrt(moved), 0) ** 2) / stretch
    most -= objective.change(context.sums, context.share)[:, None]
    # A chain of one position has no bound.
    most = jnp.where(stretch > 0, most, jnp.finfo(most.dtype).max)
    return jnp.where(jnp.isneginf(scores), scores, most), blocks
