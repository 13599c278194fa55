"""The search: sweep a working set, check it against the whole corpus, and repeat."""

from __future__ import annotations

import functools
import warnings
from typing import TYPE_CHECKING, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from wmjax.search.bound import carry_bound
from wmjax.search.chain import (
    best_of,
    leave_each_out,
    pick,
    recognition_change,
    score_options,
    worth,
)
from wmjax.search.sweep import Progress, converge
from wmjax.signal.tracing import traced

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from wmjax.search.chain import Candidates, Chain, LeaveOneOut
    from wmjax.search.problem import Problem
    from wmjax.search.recognition import Grammar
    from wmjax.search.scan import Shortlist


class Source(Protocol):
    """A corpus, wherever it is kept."""

    def shortlist(self, problem: Problem, chain: Chain | None) -> Shortlist:
        """`scan.shortlist` over the whole corpus."""


class Result(NamedTuple):
    """What the search found.

    Attributes:
        trace: RH at the start and after each sweep; the last value repeats to the end.
        converged: Whether the chain is a fixed point of eq. 13 over every admissible
            candidate. If not, `max_rounds` or `max_sweeps` was hit.
        rounds: The passes over the corpus.
        shortlist: What the last pass to scan each position found there.
        left_out: The most that a swap outside the shortlist could add to the chain.
    """

    chain: Chain
    trace: Float[Array, " max_sweeps+1"]
    sweeps: Int[Array, ""]
    converged: Bool[Array, ""]
    rounds: Int[Array, ""]
    shortlist: Shortlist
    left_out: Float[Array, " positions"]


class TopK(NamedTuple):
    """The chain's segment, then the best of each other block on the shortlist.

    Attributes:
        index: Each segment's first frame in the corpus.
        log_h: What swapping it in would add to log H.
        valid: False where the corpus had too few candidates, and at padding.
    """

    index: Int[Array, "positions kept"]  # type: ignore[assignment]
    log_h: Float[Array, "positions kept"]
    valid: Bool[Array, "positions kept"]


def search(problem: Problem, source: Source, chain: Chain) -> Result:
    """Raise `chain` to a fixed point of eq. 13.

    A round lists the best swaps that the whole corpus offers the chain as it stands, then
    sweeps them. No swap anywhere beats the tolerance if its first sweep moves nothing, or if a
    bound shows that what the list left out still cannot win. The next pass skips the positions
    where it shows that.
    """
    settings = problem.query.settings

    def unfinished(result: Result) -> Array:
        within = (result.rounds < settings.max_rounds) & (result.sweeps < settings.max_sweeps)
        return within & ~result.converged

    def next_round(result: Result) -> Result:
        wanted = _in_doubt(problem, result.left_out)
        found = source.shortlist(problem._replace(wanted=wanted), result.chain)
        progress = Progress(result.chain, result.trace, result.sweeps)
        return _sweep_shortlist(problem, progress, *_renew(result, wanted, found), result.rounds)

    progress = _begin(problem, chain)
    found = source.shortlist(problem._replace(wanted=problem.query.mask), chain)
    result = _sweep_shortlist(problem, progress, found, found.score[:, -1], progress.sweeps)
    if traced(result.converged):
        return jax.lax.while_loop(unfinished, next_round, result)
    # Outside `jit`, a source may read its file between the compiled steps.
    while unfinished(result):
        result = next_round(result)
    if not result.converged:
        warnings.warn("the search hit its cap before a fixed point", RuntimeWarning, stacklevel=2)
    return result


@jax.jit
def _begin(problem: Problem, chain: Chain) -> Progress:
    trace = jnp.full(problem.query.settings.max_sweeps + 1, worth(problem, chain))
    return Progress(chain, trace, jnp.zeros((), jnp.int32))


@jax.jit
def _in_doubt(problem: Problem, left_out: Float[Array, " positions"]) -> Bool[Array, " positions"]:
    return problem.query.mask & ~(left_out < 0)


@jax.jit
def _renew(
    last: Result, scanned: Bool[Array, " positions"], found: Shortlist
) -> tuple[Shortlist, Float[Array, " positions"]]:
    """The shortlist and its bound: new where the pass scanned, and the last ones elsewhere."""
    new, old = (found, found.score[:, -1]), (last.shortlist, last.left_out)
    return jax.tree.map(functools.partial(jax.vmap(jnp.where), scanned), new, old)


@jax.jit
def _sweep_shortlist(
    problem: Problem, progress: Progress, found: Shortlist, left_out: Array, rounds: Array
) -> Result:
    after, settled = converge(problem, progress, found.candidates)
    unmoved = after.sweeps == progress.sweeps + 1
    left_out = carry_bound(problem, progress.chain, after.chain, left_out)
    proved = ~_in_doubt(problem, left_out).any()
    return Result(*after, settled & (unmoved | proved), rounds + 1, found, left_out)


@jax.jit
def top_k(problem: Problem, result: Result, grammar: Grammar) -> TopK:
    """Keep each position's best candidates.

    `grammar` is asked even if the problem left it out, so that lambda has a gradient at zero.
    """
    chain, block = result.chain, problem.query.settings.block

    def keep(position: Array, context: LeaveOneOut, options: Candidates, score: Array) -> TopK:
        _, change = score_options(problem, chain, context, position, options)
        best = best_of(change, options.index)
        winners = jax.vmap(pick)(options, best)
        held = chain.segments.index[position]
        valid = jnp.isfinite(score) & (winners.index // block != held // block)
        others = jnp.argsort(~valid)[:-1]
        winners = pick(winners, others)
        log_h = recognition_change(
            problem._replace(grammar=grammar), chain, position, winners.kind, winners.own
        )
        return TopK(
            jnp.append(held, winners.index),
            jnp.append(0, log_h),
            jnp.append(True, valid[others]) & problem.query.mask[position],
        )

    positions, contexts = jnp.arange(len(chain.gain)), leave_each_out(problem.query, chain)
    found = result.shortlist
    return jax.vmap(keep)(positions, contexts, found.candidates, found.score)
