"""The level of a sentence, which neither paper defines."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp

from wmjax.signal import safe

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float


def active_level(energy: Float[Array, " frames"], live: Bool[Array, " frames"]) -> Float[Array, ""]:
    """Measure a sentence's level, leaving out its pauses.

    Args:
        energy: Each frame's energy, of shape `[frames]`.
        live: True for the frames that are not padding, of the same shape.

    Returns:
        The mean energy of the live frames that exceed 3% of the mean of all live frames. It is a
        scalar, and zero for silence.
    """
    energy = jnp.where(live, energy, 0)
    active = energy * live.sum() > 0.03 * energy.sum()
    return safe.divide(jnp.sum(energy * active), active.sum().astype(energy.dtype))


def speech_level(
    energy: Float[Array, " frames"], frame_mask: Bool[Array, " frames"]
) -> Float[Array, ""]:
    """The active level of noisy speech, once its 20th percentile is taken off as noise."""
    ranked = jnp.sort(jnp.where(frame_mask, energy, jnp.inf))
    floor = jnp.where(frame_mask.any(), ranked[frame_mask.sum() // 5], 0)
    return active_level(jnp.maximum(energy - floor, 0), frame_mask)
