"""A causal start for a tracker, whose `init` would look ahead.

Through its first frames, the tracker starts afresh from their mean power so far. It does so again
when the level falls far below its noise, since its old model would take all speech for noise.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp

from wmjax.signal import frames
from wmjax.signal.stft import RATE

if TYPE_CHECKING:
    from types import ModuleType

    from jaxtyping import Array, Float, Int

    from wmjax.presence.markov import Presence

_OPENING_SECONDS = 0.032  # A longer one takes more first words for noise.
_FALL_DB = 15


class State(NamedTuple):
    """The tracker's own state, its `noise`, and how many frames it `opened` on."""

    tracker: Any
    noise: Float[Array, " bins"]
    opened: Int[Array, ""]


def init(tracker: ModuleType, settings: Any, params: Any) -> State:
    """`tracker` is a module with a `start` and a `step`: `mask2d` or `imcra`."""
    silence = jnp.zeros(settings.grid.bins)
    return State(tracker.start(settings, params, silence), silence, jnp.zeros((), jnp.int32))


def step(
    tracker: ModuleType, settings: Any, params: Any, state: State, power: Float[Array, " bins"]
) -> tuple[State, Presence]:
    audible = frames.sounding(power)
    fall = jnp.mean(frames.decibels(state.noise) - frames.decibels(power))
    count = jnp.where(audible & (fall > _FALL_DB), 0, state.opened)
    opening = audible & (count < _OPENING_SECONDS * RATE / settings.grid.hop)
    mean = (count * state.noise + power) / (count + 1)
    before = frames.select(opening, tracker.start(settings, params, mean), state.tracker)
    after, presence = tracker.step(settings, params, before, power)
    return State(after, jnp.where(opening, mean, presence.noise), count + opening), presence
