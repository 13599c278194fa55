"""A chain's running sums (eqs. 8 to 10), and what swapping one of its segments adds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from wmjax.search.objective import Sums, Terms

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from wmjax.search.objective import Objective
    from wmjax.search.problem import Problem, Query

Tree = TypeVar("Tree")


class Candidates(NamedTuple):
    """All that the search needs to know of corpus segments, each set against one position.

    Attributes:
        index: The segment's first frame in the corpus.
        product: b, its inner product with the query's segment.
        total: The sum of its frames.
        spread: E, its energy less what the chain's mean takes of it.
        kind: Its kind for the recognizer's score.
        own: Its own part of that score.
    """

    index: Int[Array, "..."]  # type: ignore[assignment]
    product: Float[Array, "..."]
    total: Float[Array, "... features"]
    spread: Float[Array, "..."]
    kind: Int[Array, "..."]
    own: Float[Array, "..."]
    admissible: Bool[Array, "..."]


class Chain(NamedTuple):
    """S of eq. 8: a segment and a gain for each position. Padding has a gain of zero."""

    segments: Candidates
    gain: Float[Array, " positions"]


class RunningSums(NamedTuple):
    """A chain's running sums, with `total` the sum of all its frames."""

    sums: Sums
    total: Float[Array, " features"]


class LeaveOneOut(NamedTuple):
    """The chain without one position's segment, as that position's candidates see it.

    Attributes:
        sums: The whole chain's.
        share: The part of them that is the incumbent's.
        offset: Minus the other segments' part of the mean frame. Times a candidate's `total`, D.
    """

    sums: Sums
    share: Sums
    offset: Float[Array, "... features"]


def pick(tree: Tree, index: Any) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def dot(a: Float[Array, "... features"], b: Float[Array, "... features"]) -> Float[Array, "..."]:
    return jnp.sum(a * b, axis=-1)


def tally(query: Query, chain: Chain) -> RunningSums:
    """Eqs. 9 and 10, as running sums."""
    segments, gain = chain
    totals = gain[:, None] * segments.total
    total = totals.sum(0)
    # Each E holds its own segment's part of L |mu|^2 already; the cross terms are left.
    spread = jnp.sum(gain**2 * segments.spread) - jnp.sum(totals * (total - totals)) / query.span
    return RunningSums(Sums(jnp.sum(gain * segments.product), spread), total)


def leave_one_out(query: Query, running: RunningSums, incumbent: Chain) -> LeaveOneOut:
    """Take one position's segment out of the sums."""
    segment, gain = incumbent
    offset = (gain * segment.total - running.total) / query.span
    return LeaveOneOut(running.sums, terms_of(segment, offset).at(gain), offset)


def leave_each_out(query: Query, chain: Chain) -> LeaveOneOut:
    """`leave_one_out` each position in turn."""
    return jax.vmap(leave_one_out, (None, None, 0))(query, tally(query, chain), chain)


def terms_of(candidates: Candidates, offset: Float[Array, "... features"]) -> Terms:
    return Terms(candidates.product, dot(candidates.total, offset), candidates.spread)


def score_swaps(objective: Objective, context: LeaveOneOut, terms: Terms) -> tuple[Array, Array]:
    """Each candidate's best gain, and what it adds to the objective at that gain."""
    gain = objective.gain(context.sums.minus(context.share), terms)
    return gain, objective.change(context.sums, terms.at(gain).minus(context.share))


def recognition_change(
    problem: Problem, chain: Chain, position: Array, kind: Array, own: Array
) -> Float[Array, "..."]:
    """What each option at `position` adds to log H."""
    assert problem.grammar is not None
    query, held = problem.query, chain.segments
    options = jnp.append(kind, held.kind[position])
    swaps = problem.grammar.swaps(held.kind, query.mask, position, options)
    rise = (swaps[:-1] - swaps[-1]).reshape(kind.shape) + (own - held.own[position])
    return rise / net_length(query)


def score_options(
    problem: Problem, chain: Chain, context: LeaveOneOut, position: Array, options: Candidates
) -> tuple[Float[Array, "..."], Float[Array, "..."]]:
    """The gain of each option at one position, and what it adds to eq. 13's RH."""
    cross = jnp.dot(options.total, context.offset, precision="highest")
    terms = Terms(options.product, cross, options.spread)
    gain, change = score_swaps(problem.objective, context, terms)
    if problem.grammar is not None:
        log_h = recognition_change(problem, chain, position, options.kind, options.own)
        change += problem.lam * log_h
    allowed = options.admissible | (options.index == chain.segments.index[position])
    return gain, jnp.where(allowed, change, -jnp.inf)


def worth(problem: Problem, chain: Chain) -> Float[Array, ""]:
    """The objective, RH of eq. 11."""
    query = problem.query
    value = problem.objective.value(tally(query, chain).sums)
    if problem.grammar is None:
        return value
    log_h = problem.grammar.total(chain.segments.kind, query.mask)
    log_h += jnp.where(query.mask, chain.segments.own, 0).sum()
    return value + problem.lam * log_h / net_length(query)


def net_length(query: Query) -> Int[Array, ""]:
    """T of eq. 12."""
    return query.mask.sum() * query.settings.hop


def best_of(score: Float[Array, "... options"], index: Int[Array, "... options"]) -> Array:
    """Where the highest score stands; among equals, the one with the lowest index."""
    tied = score == score.max(-1, keepdims=True)
    return jnp.where(tied, index, jnp.iinfo(index.dtype).max).argmin(-1)
