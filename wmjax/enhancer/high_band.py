"""The live gain above 8 kHz, where a method hears nothing.

It is the gain of the octave below, times a Wiener gain against the noise that this band holds
while that octave is turned down.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp

from wmjax.signal.frames import smooth_bins

if TYPE_CHECKING:
    from jaxtyping import Array, Float

_MEMORY_SECONDS = 0.5
_REACH = 12
_OVERSUBTRACTION = 1.5
_SHARPNESS = 4
_TINY = 1e-30


class State(NamedTuple):
    """The noise's running mean power, and how many frames it rests on, from 0 to 1."""

    noise: Float[Array, " bins"]
    weight: Float[Array, ""]


def init(bins: int) -> State:
    """The state before the first frame, for one channel's `bins` above 8 kHz."""
    return State(jnp.zeros(bins), jnp.zeros(()))


def step(
    state: State, power: Float[Array, " bins"], below: Float[Array, ""], seconds: float
) -> tuple[State, Float[Array, " bins"]]:
    """Take the `power` of one frame's high band, and return the next state and each bin's gain.

    `below` is the gain of the octave below, at most one. Frames are `seconds` apart.
    """
    power = smooth_bins(power, _REACH)
    share = seconds / _MEMORY_SECONDS * (1 - below**2) ** _SHARPNESS
    weight = state.weight + share * (1 - state.weight)
    noise = state.noise + share / (weight + 1e-3) * (power - state.noise)
    wiener = jnp.maximum(power - _OVERSUBTRACTION * noise, 0) / (power + _TINY)
    return State(noise, weight), below * wiener
