"""The paper's sweep (eq. 13), over a working set of candidates."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.search.chain import (
    Chain,
    RunningSums,
    best_of,
    leave_one_out,
    pick,
    score_options,
    tally,
    terms_of,
    worth,
)
from wmjax.search.objective import Sums

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from wmjax.search.chain import Candidates
    from wmjax.search.problem import Problem

_ROUNDING = 2e-6
"""More than float32 moves RH by, when its sums are taken afresh."""


class Progress(NamedTuple):
    """A chain, and RH at the start and after each sweep so far."""

    chain: Chain
    trace: Float[Array, " max_sweeps+1"]
    sweeps: Int[Array, ""]


class _Sweeping(NamedTuple):
    """What a sweep has changed so far. `choice` is -1 where the incumbent stays."""

    running: RunningSums
    kind: Int[Array, " positions"]
    choice: Int[Array, " positions"]
    gain: Float[Array, " positions"]


def sweep(
    problem: Problem, chain: Chain, options: Candidates, threshold: Array
) -> tuple[Chain, Bool[Array, ""]]:
    """Eq. 13: give each position in turn its best option, if that adds more than `threshold`."""
    query = problem.query

    def visit(position: Array, state: _Sweeping) -> _Sweeping:
        incumbent, here = pick(chain, position), pick(options, position)
        context = leave_one_out(query, state.running, incumbent)
        so_far = Chain(chain.segments._replace(kind=state.kind), chain.gain)
        gain, change = score_options(problem, so_far, context, position, here)
        best = best_of(change, here.index)
        winner = pick(Chain(here, gain), best)
        step = terms_of(winner.segments, context.offset).at(winner.gain).minus(context.share)
        running = RunningSums(
            Sums(context.sums.product + step.product, context.sums.spread + step.spread),
            winner.gain * winner.segments.total - context.offset * query.span,
        )
        choose = functools.partial(jnp.where, change[best] > threshold)
        return _Sweeping(
            jax.tree.map(choose, running, state.running),
            state.kind.at[position].set(choose(winner.segments.kind, incumbent.segments.kind)),
            state.choice.at[position].set(choose(best, -1)),
            state.gain.at[position].set(choose(winner.gain, incumbent.gain)),
        )

    start = _Sweeping(
        tally(query, chain), chain.segments.kind, jnp.full(len(chain.gain), -1), chain.gain
    )
    end = jax.lax.fori_loop(0, query.mask.sum(), visit, start)
    winners, moved = jax.vmap(pick)(options, end.choice), end.choice >= 0
    segments = jax.tree.map(functools.partial(jax.vmap(jnp.where), moved), winners, chain.segments)
    return Chain(segments, end.gain), moved.any()


def converge(
    problem: Problem, progress: Progress, candidates: Candidates
) -> tuple[Progress, Bool[Array, ""]]:
    """Sweep until a sweep changes nothing. Also say whether that came before `max_sweeps`."""
    settings = problem.query.settings
    options = jax.tree.map(
        lambda blocks, held: jnp.concatenate([jax.lax.collapse(blocks, 1, 3), held[:, None]], 1),
        candidates,
        progress.chain.segments,
    )

    def unsettled(state: tuple[Progress, Array]) -> Array:
        return state[1] & (state[0].sweeps < settings.max_sweeps)

    def once(state: tuple[Progress, Array]) -> tuple[Progress, Array]:
        old, trace, sweeps = state[0]
        chain, moved = sweep(problem, old, options, settings.tolerance * jnp.abs(trace[sweeps]))
        before, value = trace[sweeps], worth(problem, chain)
        # Where the fit is perfect, or one segment holds all the energy, rounding alone can move
        # the chain for ever. So new gains count only if RH shows a rise, and a fall is undone.
        fell = value < before - _ROUNDING * (1 + jnp.abs(before))
        moved &= ~fell & ((chain.segments.index != old.segments.index).any() | (value > before))
        chain, value = jax.tree.map(
            functools.partial(jnp.where, fell), (old, before), (chain, value)
        )
        trace = jnp.where(jnp.arange(len(trace)) > sweeps, value, trace)
        return Progress(chain, trace, sweeps + 1), moved

    after, moved = jax.lax.while_loop(unsettled, once, (progress, jnp.array(True)))
    return after, ~moved
