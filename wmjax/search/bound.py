"""Where another pass over the corpus would find nothing, for the held-scale fit.

With the other positions fixed, that fit is a constant less the squared distance from the scaled
candidate to a target: the input's segment, offset by the rest of the chain's mean frame. Sweeps
move only the offset. By the triangle inequality, a segment that the last pass left out has come
nearer by no more than the target has moved.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp

from wmjax.search.chain import dot, leave_each_out
from wmjax.search.objective import HeldScale

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from wmjax.search.chain import Chain
    from wmjax.search.problem import Problem


def has_bound(problem: Problem) -> bool:
    return type(problem.objective) is HeldScale and problem.grammar is None


def carry_bound(
    problem: Problem, before: Chain, after: Chain, left_out: Float[Array, " positions"]
) -> Float[Array, " positions"]:
    """The most that a swap adds to `after`, if it added at most `left_out` to `before`.

    For another objective, or with log H, no bound is known, and this is infinite.
    """
    query, objective = problem.query, problem.objective
    if not has_bound(problem):
        return jnp.full_like(left_out, jnp.inf)
    assert isinstance(objective, HeldScale)
    segments = query.segments()
    mean = segments.mean(1)
    varying = jnp.sum((segments - mean[:, None]) ** 2, axis=(1, 2))
    # A candidate moves the chain's mean too, which makes its own mean frame count for less.
    stretch = query.settings.length / (1 - 1 / query.mask.sum())

    def aim(chain: Chain) -> tuple[Array, Array]:
        """The target's mean frame, and the incumbent's squared distance from the target."""
        context = leave_each_out(query, chain)
        target = mean - objective.scale * context.offset
        held = objective.change(context.sums, context.share)
        return target, jnp.maximum(varying + stretch * dot(target, target) - held, 0)

    (old_target, old_distance), (target, distance) = aim(before), aim(after)
    moved = jnp.sqrt(stretch * dot(target - old_target, target - old_target))
    nearest = jnp.sqrt(jnp.maximum(old_distance - left_out, 0)) - moved
    return distance - jnp.maximum(nearest, 0) ** 2
