"""What the search is asked: the input's segments, and how a chain is scored."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp

from wmjax.signal import safe

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float, Int

    from wmjax.search.objective import Objective
    from wmjax.search.recognition import Grammar
    from wmjax.search.settings import SearchSettings


class Query(NamedTuple):
    """The input's chain, X of eq. 8. Position k is centred on input frame `k * hop`.

    Attributes:
        frames: Weighted features, reflected at the ends. The chain's mean frame is taken
            off, and the chain is scaled to unit norm.
        mask: Which positions are not padding.
        norm: The chain's norm before that scaling.
    """

    settings: SearchSettings
    frames: Float[Array, "reach features"]
    mask: Bool[Array, " positions"]
    norm: Float[Array, ""]

    @property
    def span(self) -> Int[Array, ""]:
        """L of eq. 8, the frames in the chain."""
        return self.mask.sum() * self.settings.length

    def spread(self, energy: Array, squared_total: Array) -> Array:
        """E of a segment: its energy, less what the chain's mean takes of it."""
        return energy - squared_total / self.span

    def segments(self) -> Float[Array, "positions length features"]:
        return self.frames[_unfolding(self.settings, len(self.mask))]


class Problem(NamedTuple):
    """Maximise `objective + lam * log H` (eq. 11) over chains of admissible segments.

    Attributes:
        weights: Multiply the corpus's features, as they did the query's.
        grammar: None leaves log H out, and saves its cost.
        least_correlation: R_min. A candidate's segment ZNCC must reach it; None admits all.
        barred_speaker: No segment of this speaker is admissible.
        wanted: The positions that a pass must scan; None is all. `search` sets it.
        aim: Asks for a pass in bfloat16, which matches these frames. `screen` sets it.
    """

    query: Query
    weights: Float[Array, " features"]
    objective: Objective
    grammar: Grammar | None = None
    lam: ArrayLike = 0.0
    least_correlation: ArrayLike | None = None
    barred_speaker: ArrayLike = -1
    wanted: Bool[Array, " positions"] | None = None
    aim: Float[Array, "reach features"] | None = None


def make_query(
    settings: SearchSettings, features: Float[Array, "frames features"], length: ArrayLike
) -> Query:
    """Cut the first `length` frames of weighted features into segments."""
    positions = -(-features.shape[0] // settings.hop)
    mask = jnp.arange(positions) * settings.hop < length
    reach = (positions - 1) * settings.hop + settings.length
    period = jnp.maximum(2 * (length - 1), 1)
    time = (jnp.arange(reach) - settings.length // 2) % period
    frames = features[jnp.minimum(time, period - time)]

    uses = jnp.zeros(reach, frames.dtype).at[_unfolding(settings, positions)].add(mask[:, None])
    frames = frames - (uses[:, None] * frames).sum(0) / uses.sum()
    norm = safe.root(jnp.sum(uses[:, None] * frames**2))
    return Query(settings, safe.divide(frames, norm), mask, norm)


def _unfolding(settings: SearchSettings, positions: int) -> Int[Array, "positions length"]:
    return jnp.arange(positions)[:, None] * settings.hop + jnp.arange(settings.length)
