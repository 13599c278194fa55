"""A gated recurrence that is linear in its state (the minGRU of Feng et al., 2024).

Its gates do not see the state, so all its products are made before the loop over time. A CPU
runs that loop frame by frame. An accelerator composes the steps in pairs, in logarithmic depth.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Float


def shifted(x: Array, steps: int, axis: int = 0) -> Array:
    """Move values to later indices along an axis, bringing in zeros."""
    edges = [(steps, -steps, 0) if each == axis else (0, 0, 0) for each in range(x.ndim)]
    return jax.lax.pad(x, jnp.zeros((), x.dtype), edges)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def min_gru(
    gate: Float[Array, "frames ..."], candidate: Float[Array, "frames ..."], reverse: bool
) -> Float[Array, "frames ..."]:
    """Starting from zero, move the state towards each frame's candidate by the share `gate`."""
    if _accelerated():
        return _in_parallel(1 - gate, gate * candidate, reverse)

    def step(state: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        state += now[0] * (now[1] - state)
        return state, state

    return jax.lax.scan(step, jnp.zeros_like(candidate[0]), (gate, candidate), reverse=reverse)[1]


def _accelerated() -> bool:
    """`lax.platform_dependent` would trace both forms, which slows every start on a CPU."""
    return jax.default_backend() != "cpu"


def _in_parallel(decay: Array, drive: Array, reverse: bool) -> Array:
    """The states of `state = decay * state + drive`, from zero."""

    def compose(first: tuple[Array, Array], then: tuple[Array, Array]) -> tuple[Array, Array]:
        return first[0] * then[0], then[0] * first[1] + then[1]

    return jax.lax.associative_scan(compose, (decay, drive), reverse=reverse)[1]


def _forward(gate: Array, candidate: Array, reverse: bool) -> tuple[Array, tuple[Array, ...]]:
    states = min_gru(gate, candidate, reverse)
    return states, (gate, candidate, states)


def _backward(reverse: bool, saved: tuple[Array, ...], cotangent: Array) -> tuple[Array, Array]:
    """By hand, so that the loop holds one sum and one product, and stores nothing more."""
    gate, candidate, states = saved

    def step(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        total = later + now[1]
        return total * (1 - now[0]), total

    if _accelerated():
        total = _in_parallel(1 - shifted(gate, 1 if reverse else -1), cotangent, not reverse)
    else:
        start = jnp.zeros_like(cotangent[0])
        total = jax.lax.scan(step, start, (gate, cotangent), reverse=not reverse)[1]
    return total * (candidate - shifted(states, -1 if reverse else 1)), total * gate


min_gru.defvjp(_forward, _backward)
