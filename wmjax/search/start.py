"""Chains for the search to start from."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.search.chain import Candidates, Chain, best_of, dot, leave_each_out, pick, score_swaps
from wmjax.search.objective import Terms
from wmjax.search.shard import shape_of

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

    from wmjax.search.engine import Source
    from wmjax.search.problem import Problem, Query
    from wmjax.search.scan import Shortlist

PARALLEL_PASSES = 12


class Sample(NamedTuple):
    """A few thousand segments spread evenly over the corpus."""

    segments: Float[Array, "count length features"]
    index: Int[Array, " count"]  # type: ignore[assignment]
    speaker: Int[Array, " count"]
    kind: Int[Array, " count"]
    own: Float[Array, " count"]


def segment_start(problem: Problem, source: Source) -> Chain:
    """Find the paper's first chain, which has the segment of highest ZNCC at each position.

    Args:
        problem: The input's segments, as for `search`.
        source: The corpus's features, as for `search`.

    Returns:
        A `Chain` with a segment at unit gain for each position.
    """
    best_only = dataclasses.replace(problem.query.settings, working_set=1)
    query = problem.query._replace(settings=best_only)
    unpruned = problem._replace(query=query, least_correlation=None, grammar=None)
    return _best_correlated(problem, source.shortlist(unpruned, None))


@jax.jit
def _best_correlated(problem: Problem, found: Shortlist) -> Chain:
    options, correlation = pick((found.candidates, found.correlation), (slice(None), 0))
    best = best_of(jnp.where(options.admissible, correlation, -jnp.inf), options.index)
    segments = jax.vmap(pick)(options, best)
    return _unit_gains(problem.query, segments)


@jax.jit
def parallel_start(problem: Problem, sample: Sample) -> Chain:
    """Let all positions choose from the sample at once, a few times over.

    Positions affect each other mainly through the chain's mean frame. This brings it near its
    final value for a small share of the cost of one pass over the corpus.
    """
    query = problem.query
    segments = sample.segments * problem.weights
    total, energy = shape_of(segments)
    spread = query.spread(energy, dot(total, total))
    allowed = sample.speaker != problem.barred_speaker
    product = jnp.einsum("klf,nlf->kn", query.segments(), segments, precision="highest")
    positions = jnp.arange(len(product))

    def chosen(best: Array) -> Candidates:
        index, kind, own = sample.index[best], sample.kind[best], sample.own[best]
        terms = product[positions, best], total[best], spread[best]
        return Candidates(index, *terms, kind, own, jnp.zeros_like(query.mask))

    def improve(_: Array, chain: Chain) -> Chain:
        context = leave_each_out(query, chain)
        terms = Terms(product, jnp.matmul(context.offset, total.T, precision="highest"), spread)
        gain, change = score_swaps(problem.objective, pick(context, (slice(None), None)), terms)
        best = jax.lax.top_k(jnp.where(allowed, change, -jnp.inf), 1)[1][:, 0]
        return Chain(chosen(best), jnp.where(query.mask, gain[positions, best], 0))

    # Any chain serves as the first, since only its mean frame matters.
    first = _unit_gains(query, chosen(positions * 61 % len(total)))
    return jax.lax.fori_loop(0, PARALLEL_PASSES, improve, first)


def _unit_gains(query: Query, segments: Candidates) -> Chain:
    return Chain(segments, query.mask.astype(query.frames.dtype))
