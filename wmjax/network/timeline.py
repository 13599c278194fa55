"""The only ways in which the network reaches across frames: a delay, a recurrence, a held peak.

The layers are written once against them, for a whole clip and for a stream alike.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from wmjax.network.recurrence import min_gru, shifted

if TYPE_CHECKING:
    from jaxtyping import Array, Bool

    from wmjax.network.config import ModelConfig


class Timeline:
    """A whole clip at once. `frame_mask` is false for padding, which adds nothing to any state."""

    def __init__(self, config: ModelConfig, frame_mask: Bool[Array, "frames batch"]) -> None:
        self.config, self.frame_mask = config, frame_mask

    def masked(self, x: Array) -> Array:
        return x * jnp.expand_dims(self.frame_mask, range(2, x.ndim))

    def delay(self, x: Array, frames: int) -> Array:
        return shifted(x, frames)

    def recur(self, gate: Array, candidate: Array, reverse: bool = False) -> Array:
        """A minGRU. In a causal network, all run forwards."""
        return min_gru(gate, self.masked(candidate), reverse and not self.config.causal)

    def hold(self, x: Array, decay: float) -> Array:
        """The greatest of the positive values so far, each falling by `exp(-decay)` a frame."""
        fall = decay * jnp.expand_dims(jnp.arange(len(x), dtype=x.dtype), range(1, x.ndim))
        return jnp.exp(jax.lax.cummax(jnp.log(x) + fall) - fall)


class OneFrame(Timeline):
    """The next frame of a causal network's stream.

    Each delay and recurrence takes its past from `state`, in the order of the calls, and leaves
    its present in `new_state`. An empty state is the start of the stream.
    """

    def __init__(self, config: ModelConfig, batch: int, state: Sequence[Array]) -> None:
        super().__init__(config, jnp.ones((1, batch), bool))
        self._past = iter(state)
        self.new_state: list[Array] = []

    def masked(self, x: Array) -> Array:
        return x

    def delay(self, x: Array, frames: int) -> Array:
        for _ in range(frames):
            self.new_state.append(x)
            x = next(self._past, jnp.zeros_like(x))
        return x

    def recur(self, gate: Array, candidate: Array, reverse: bool = False) -> Array:
        state = next(self._past, jnp.zeros_like(candidate))
        self.new_state.append(state + gate * (candidate - state))
        return self.new_state[-1]

    def hold(self, x: Array, decay: float) -> Array:
        peak = next(self._past, jnp.zeros_like(x))
        self.new_state.append(jnp.maximum(peak * math.exp(-decay), x))
        return self.new_state[-1]
