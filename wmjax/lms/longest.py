"""The longest matching segment at each position (Ming, Srinivasan and Crookes, 2011)."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int


class Longest(NamedTuple):
    """For each position: the best segment's codes, how many of them match, and its posterior."""

    codes: Int[Array, "positions longest"]
    length: Int[Array, " positions"]
    log_posterior: Float[Array, " positions"]


def longest_matches(
    ratios: Float[Array, "codes frames"],
    segments: Int[Array, "tiles count longest"],
    lengths: tuple[int, ...],
    hop: int,
) -> Longest:
    """Find the segment and the length with the highest posterior, every `hop` frames.

    `ratios` is each frame's log likelihood under each code, less that under the whole mixture.
    A segment's rivals are all others of its length, and one that the corpus lacks, whose frames
    are independent draws from the mixture. A longer match rules more rivals out, until it stops
    fitting and the last one wins. Ties go to the longest.
    """
    positions = -(-ratios.shape[1] // hop)
    padded = jnp.pad(ratios, [(0, 0), (0, lengths[-1] + hop)])
    ahead = [padded[:, lag::hop][:, :positions] for lag in range(lengths[-1])]

    def score(tile: Array) -> tuple[Array, Array, Array]:
        """For each length and position: the tile's best score, its index, and the rivals' mass."""
        total, results = jnp.zeros((), ratios.dtype), []
        for start, end in zip((0, *lengths), lengths, strict=False):
            for lag in range(start, end):
                total = total + ahead[lag][tile[:, lag]]
            best = total.max(0)
            index = jnp.where(total == best[None], jnp.arange(len(tile))[:, None], 0).max(0)
            results.append((best, index, jnp.exp(total - best[None]).sum(0)))
        return jax.tree.map(lambda *parts: jnp.stack(parts), *results)

    bests, indices, masses = jax.lax.map(score, segments)
    best, tile = bests.max(0), bests.argmax(0)
    corpus = jnp.log(jnp.sum(masses * jnp.exp(bests - best[None]), 0))
    log_posteriors = -jnp.logaddexp(corpus, -best)
    chosen, every = len(lengths) - 1 - log_posteriors[::-1].argmax(0), jnp.arange(positions)
    tile = tile[chosen, every]
    codes = segments[tile, indices[tile, chosen, every]]
    return Longest(codes, jnp.array(lengths)[chosen], log_posteriors.max(0))
