"""One gain for the live channels that hold the same talker, which keeps the talker's place."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp

from wmjax.signal.stft import power

if TYPE_CHECKING:
    from jaxtyping import Array, Complex, Float

_MEMORY_SECONDS = 3.0
_APART, _TOGETHER = 0.5, 0.7
"""Between these correlations of their enhanced spectrograms, two channels' link fades in."""
_TINY = 1e-30


class State(NamedTuple):
    """The running mean and covariance of the channels' enhanced magnitudes."""

    mean: Float[Array, "channels bins"]
    covariance: Float[Array, "channels channels"]


def init(channels: int, bins: int) -> State:
    """The state before the first frame, in which no channels are linked."""
    return State(jnp.zeros((channels, bins)), jnp.zeros((channels, channels)))


def step(
    state: State,
    noisy: Complex[Array, "channels bins"],
    enhanced: Complex[Array, "channels bins"],
    seconds: float,
) -> tuple[State, Complex[Array, "channels bins"]]:
    """Each channel's gain: the one that best takes all linked with it from `noisy` to `enhanced`.

    It is complex, so a channel alone, or among copies, keeps its whole filter. Frames are
    `seconds` apart.
    """
    cross, energy = enhanced * noisy.conj(), power(noisy)
    if len(noisy) > 1:
        pace = seconds / _MEMORY_SECONDS
        swing = jnp.sqrt(power(enhanced)) - state.mean
        covariance = state.covariance + pace * (swing @ swing.T - state.covariance)
        state = State(state.mean + pace * swing, covariance)
        spread = jnp.sqrt(covariance.diagonal())
        correlation = covariance / (jnp.outer(spread, spread) + _TINY)
        links = jnp.clip((correlation - _APART) / (_TOGETHER - _APART), jnp.eye(len(noisy)), 1)
        cross, energy = links @ cross, links @ energy
    return state, cross * (1 / (energy + _TINY))
