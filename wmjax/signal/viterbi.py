"""The Viterbi recursion, for any emission model and any graph of states."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float, Int


class BestPath(NamedTuple):
    states: Int[Array, " frames"]
    score: Float[Array, ""]


def viterbi(
    initial: Float[Array, " states"],
    arrivals: Float[Array, "*frames states ways"],
    emissions: Float[Array, "frames states"],
    *,
    sources: Int[Array, "states ways"] | None = None,
    final: Float[Array, " states"] | None = None,
    length: ArrayLike | None = None,
) -> BestPath:
    """Find the most likely path. Every score is a logarithm; ties go to the first way.

    `arrivals[j, w]` scores the step into state j from state `sources[j, w]`. Without
    `sources`, way w comes from state w, so `arrivals` is the transition matrix transposed.
    With a leading axis, `arrivals[t]` scores the step into frame t. Frames from `length` on
    are padding, and repeat the last state.
    """
    frames = len(emissions)
    length = frames if length is None else length
    times = jnp.arange(1, frames)

    def into(time: Array) -> Array:
        return arrivals[time] if arrivals.ndim == 3 else arrivals

    def forward(best: Array, time: Array) -> tuple[Array, tuple[Array, Array]]:
        ways = best[:, None] if sources is None else best[sources.T]
        scores = (ways + into(time).T).max(0) + emissions[time]
        # Taking the peak out each frame keeps float32 exact enough over long signals.
        inside = time < length
        peak = jnp.where(inside & jnp.isfinite(scores.max()), scores.max(), 0)
        return jnp.where(inside, scores - peak, best), (best, peak)

    def backward(state: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        # An argmax costs far more than a max, so it is taken on the best path only.
        time, before = step
        ways = jnp.arange(len(before)) if sources is None else sources[state]
        source = ways[jnp.argmax(before[ways] + into(time)[state])].astype(state.dtype)
        return jnp.where(time < length, source, state), state

    best, kept = jax.lax.scan(forward, initial + emissions[0], times)
    history, peaks = kept
    best = best if final is None else best + final
    first, rest = jax.lax.scan(backward, best.argmax(), (times, history), reverse=True)
    return BestPath(jnp.concatenate([first[None], rest]), best.max() + peaks.sum())
