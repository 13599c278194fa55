"""The search: sweep a working set, check it against the whole corpus, and repeat."""

from __future__ import annotations

import functools
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from wmjax.search.bound import carry_bound, has_bound
from wmjax.search.chain import (
    best_of,
    leave_each_out,
    pick,
    recognition_change,
    score_options,
    worth,
)
from wmjax.search.screen import has_screen, screen
from wmjax.search.sweep import Progress, converge
from wmjax.signal.tracing import traced

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float, Int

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
        chain: The last chain.
        trace: The objective RH at the start and after each sweep, of shape `[max_sweeps + 1]`. The
            last value repeats to the end.
        sweeps: The number of sweeps.
        converged: Whether the chain is a fixed point of eq. 13 over every admissible candidate. If
            not, `max_rounds` or `max_sweeps` was hit.
        rounds: The number of passes over the corpus.
        left_out: The most that a swap outside the shortlist could add, of shape `[positions]`.
        moved: Whether the last round changed the chain.
        shortlist: What the last pass to scan each position found there.
    """

    chain: Chain
    trace: Float[Array, " max_sweeps+1"]
    sweeps: Int[Array, ""]
    converged: Bool[Array, ""]
    rounds: Int[Array, ""]
    left_out: Float[Array, " positions"]
    moved: Bool[Array, ""]
    shortlist: Shortlist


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


def search(problem: Problem, source: Source, chain: Chain, *, bfloat16: bool = False) -> Result:
    """Improve a chain until it is a fixed point of eq. 13.

    A round lists the best swaps that the whole corpus offers the chain as it stands, then sweeps
    them. No swap anywhere beats the tolerance if the first sweep moves nothing, or if a bound shows
    that what the list left out still cannot win. The next pass skips the positions where the bound
    shows that.

    While the rounds still move the chain, their passes are cheap screens, if the problem has one. A
    screen may list the wrong blocks, so only the bound ends the search, and exact passes settle
    what the bound leaves in doubt.

    Args:
        problem: The input's segments and the objective, such as `methods.published.pose` returns.
        source: The corpus's features, such as the `source` of `methods.published.prepare`.
        chain: The chain to start from, such as `segment_start` returns.
        bfloat16: Whether the held fit may be screened in bfloat16.

    Returns:
        A `Result`. Its `chain.segments.index` and `chain.gain` have the shape `[positions]`.
    """
    settings = problem.query.settings
    stages = (True, False) if has_screen(problem, bfloat16) else (False,)

    def scan(screened: bool, chain: Chain, wanted: Array) -> Shortlist:
        posed = screen(problem, chain) if screened else problem
        return source.shortlist(posed._replace(wanted=wanted), chain)

    def unfinished(screened: bool, result: Result) -> Array:
        within = (result.rounds < settings.max_rounds) & (result.sweeps < settings.max_sweeps)
        return within & ~result.converged & (result.moved | (not screened))

    def next_round(screened: bool, last: Result) -> Result:
        wanted = _in_doubt(problem, last.left_out)
        found = scan(screened, last.chain, wanted)
        # After a move, only a problem with a bound has positions that were not scanned.
        if has_bound(problem) or not screened:
            found = _renew(last, wanted, found)
        return swept(screened, Progress(last.chain, last.trace, last.sweeps), last.rounds, found)

    def swept(screened: bool, progress: Progress, rounds: Array, found: Shortlist) -> Result:
        return Result._make((*_sweep_shortlist(problem, progress, found, rounds, screened), found))

    progress = _begin(problem, chain)
    result = swept(stages[0], progress, progress.sweeps, scan(stages[0], chain, problem.query.mask))
    for screened in stages:
        goes_on = functools.partial(unfinished, screened)
        step = functools.partial(next_round, screened)
        if traced(result.converged):
            result = jax.lax.while_loop(goes_on, step, result)
        else:
            # Outside `jit`, a source may read its file between the compiled steps.
            while goes_on(result):
                result = step(result)
    if not traced(result.converged) and not result.converged:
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
def _renew(last: Result, scanned: Bool[Array, " positions"], found: Shortlist) -> Shortlist:
    """The new shortlist where the pass scanned, and the last one elsewhere."""
    kept = last.shortlist._replace(left_out=last.left_out)
    return jax.tree.map(functools.partial(jax.vmap(jnp.where), scanned), found, kept)


@jax.jit
def _sweep_shortlist(
    problem: Problem, progress: Progress, found: Shortlist, rounds: Array, screened: ArrayLike
) -> tuple[Any, ...]:
    """A `Result` but for its shortlist, which `jit` would copy."""
    after, settled = converge(problem, progress, found.candidates)
    moved = after.sweeps > progress.sweeps + 1
    carried = carry_bound(problem, progress.chain, after.chain, found.left_out)
    left_out = jnp.where(moved | has_bound(problem), carried, found.left_out)
    proved = ~_in_doubt(problem, left_out).any()
    return *after, settled & (proved | ~(moved | screened)), rounds + 1, left_out, moved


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
