"""What every tracker does with frames: scan them, skip digital silence, smooth across bins."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Bool, Float

State = TypeVar("State")
Report = TypeVar("Report")

SILENCE = 1e-12
"""A frame with no bin above this power is digital silence. It suits audio with an RMS near one."""


def sounding(power: Float[Array, "*frames bins"]) -> Bool[Array, "*frames"]:
    return power.max(-1) > SILENCE


def decibels(power: Float[Array, "..."]) -> Float[Array, "..."]:
    return 10 * jnp.log10(power + SILENCE)


def opening(power: Float[Array, "frames bins"], count: int) -> Float[Array, "count bins"]:
    """The first `count` frames that are not silent, taken again in turn where there are fewer.

    A frame next to silence or to an end is partly empty, and is passed over too.
    """
    padded = jnp.pad(sounding(power), 1)
    audible = jnp.cumsum(padded[:-2] & padded[1:-1] & padded[2:])
    ranks = jnp.arange(count) % jnp.maximum(audible[-1], 1)
    return power[jnp.minimum(jnp.sum(audible <= ranks[:, None], axis=1), len(power) - 1)]


def unless_silent(power: Float[Array, " bins"], new: State, old: State) -> State:
    """The new state, or the old one if the frame is silent: silence says nothing of the noise."""
    return select(sounding(power), new, old)


def select(condition: Bool[Array, ""], chosen: State, other: State) -> State:
    """`jnp.where`, for whole states."""
    return jax.tree.map(lambda one, two: jnp.where(condition, one, two), chosen, other)


def scan(
    init: Callable[[Array], State],
    step: Callable[[State, Array], tuple[State, Report]],
    power: Float[Array, "frames bins"],
    frame_mask: Bool[Array, " frames"],
) -> Report:
    """Scan a tracker over a spectrogram. Frames not `frame_mask` are silence."""
    power = jnp.where(frame_mask[:, None], power, 0)
    return jax.lax.scan(step, init(power), power)[1]


def smooth_bins(
    values: Float[Array, "*frames bins"], reach: int = 1
) -> Float[Array, "*frames bins"]:
    """Average over `reach` bins on each side with a Hann window, mirrored at the ends."""
    weights = np.hanning(2 * reach + 3)[1:-1] / (reach + 1)
    padded = jnp.pad(values, [*[(0, 0)] * (values.ndim - 1), (reach, reach)], mode="reflect")
    return _correlate(padded, weights.astype(np.float32))


@jax.jit  # So that a trace names it, and ONNX's convolution can stand in.
def _correlate(values: Array, weights: Array) -> Array:
    count = values.shape[-1] - len(weights) + 1
    terms = [weights[i] * values[..., i : i + count] for i in range(len(weights))]
    return sum(terms[1:], terms[0])


def shifted(
    values: Float[Array, " bins"], reach: int, beyond: float = 0
) -> Float[Array, "2 reach bins"]:
    """The values 1 to `reach` bins above each bin, then those below it; `beyond` past the ends."""
    padded, bins = jnp.pad(values, reach, constant_values=beyond), len(values)
    starts = [[reach + side * space for space in range(1, reach + 1)] for side in (1, -1)]
    return jnp.array([[padded[start : start + bins] for start in row] for row in starts])
