"""The search: sweep a working set, check it against the whole corpus, and repeat."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from wmjax.search.bound import none_left_out_can_win
from wmjax.search.chain import appraise, best_of, pick, recognition_change, vacancies, worth
from wmjax.search.sweep import Progress, settle

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from wmjax.search.chain import Candidates, Chain, Vacancy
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
        shortlist: What the last pass found.
    """

    chain: Chain
    trace: Float[Array, " max_sweeps+1"]
    sweeps: Int[Array, ""]
    converged: Bool[Array, ""]
    rounds: Int[Array, ""]
    shortlist: Shortlist


class Rivals(NamedTuple):
    """The chain's segment, then the best of each other block on the shortlist.

    Attributes:
        index: Each segment's first frame in the corpus.
        heard: What swapping it in would add to log H.
        valid: False where the corpus had too few candidates, and at padding.
    """

    index: Int[Array, "positions kept"]  # type: ignore[assignment]
    heard: Float[Array, "positions kept"]
    valid: Bool[Array, "positions kept"]


def search(problem: Problem, source: Source, chain: Chain) -> Result:
    """Raise `chain` to a fixed point of eq. 13.

    A round lists the best swaps that the whole corpus offers the chain as it stands, then
    sweeps them. No swap anywhere beats the tolerance if its first sweep moves nothing, or if a
    bound shows that what the list left out still cannot win.
    """
    settings = problem.query.settings

    def unfinished(result: Result) -> Array:
        within = (result.rounds < settings.max_rounds) & (result.sweeps < settings.max_sweeps)
        return within & ~result.converged

    def one_round(progress: Progress, rounds: Array) -> Result:
        found = source.shortlist(problem, progress.chain)
        progress, converged = _sweep_shortlist(problem, progress, found)
        return Result(*progress, converged, rounds + 1, found)

    def next_round(result: Result) -> Result:
        return one_round(Progress(result.chain, result.trace, result.sweeps), result.rounds)

    progress = _begin(problem, chain)
    result = one_round(progress, progress.sweeps)
    if isinstance(result.converged, jax.core.Tracer):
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
def _sweep_shortlist(
    problem: Problem, progress: Progress, found: Shortlist
) -> tuple[Progress, Bool[Array, ""]]:
    after, settled = settle(problem, progress, found.candidates)
    unmoved = after.sweeps == progress.sweeps + 1
    proved = none_left_out_can_win(problem, progress.chain, after.chain, found.score[:, -1])
    return after, settled & (unmoved | proved)


@jax.jit
def rivals(problem: Problem, result: Result, grammar: Grammar) -> Rivals:
    """Keep each position's best candidates.

    `grammar` is asked even if the problem left it out, so that lambda has a gradient at zero.
    """
    chain, block = result.chain, problem.query.settings.block

    def keep(position: Array, vacancy: Vacancy, options: Candidates, score: Array) -> Rivals:
        _, change = appraise(problem, chain, vacancy, position, options)
        best = best_of(change, options.index)
        winners = jax.vmap(pick)(options, best)
        held = chain.segments.index[position]
        valid = jnp.isfinite(score) & (winners.index // block != held // block)
        others = jnp.argsort(~valid)[:-1]
        winners = pick(winners, others)
        heard = recognition_change(
            problem._replace(grammar=grammar), chain, position, winners.kind, winners.own
        )
        return Rivals(
            jnp.append(held, winners.index),
            jnp.append(0, heard),
            jnp.append(True, valid[others]) & problem.query.live[position],
        )

    positions = jnp.arange(len(chain.gain))
    found = result.shortlist
    return jax.vmap(keep)(positions, vacancies(problem.query, chain), found.candidates, found.score)
