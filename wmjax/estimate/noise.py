"""The noise, as what a speech estimate leaves unexplained."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from wmjax.estimate.harmonics import VOICED_BAND
from wmjax.signal import safe

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float

REACH = 96
"""The frames on each side beyond which `blur` cuts its Gaussian off."""

_OPENING = 10
_MEMORY = 1232
"""A longer signal recalls within pieces of this many frames, since the cost is quadratic."""


def recursive_noise(
    power: Float[Array, "frames bins"], speech: Float[Array, "frames bins"], alpha: ArrayLike = 0.95
) -> Float[Array, "frames bins"]:
    """Eq. 17. The paper gives no initial state; ours is the first ten frames' mean residual."""

    def step(noise: Array, now: Array) -> tuple[Array, Array]:
        noise = alpha * noise + (1 - alpha) * now
        return noise, noise

    residual = jnp.maximum(power - speech, 0)
    return jax.lax.scan(step, residual[:_OPENING].mean(0), residual)[1]


def noise_between(
    power: Float[Array, "frames bins"],
    absence: Float[Array, "frames bins"],
    frame_mask: Bool[Array, " frames"],
    deviation: ArrayLike,
    anchor: ArrayLike,
) -> Float[Array, "frames bins"]:
    """Average the power around each frame, weighted by how surely speech is absent.

    Where speech never pauses, the whole sentence's average takes over, with the weight `anchor`.
    """
    weight = jnp.where(frame_mask[:, None], absence, 0)
    # In clean speech every weight may vanish, and with them the noise.
    overall = jnp.sum(weight * power, axis=0) / (weight.sum(0) + 1e-7)
    return (blur(weight * power, deviation) + anchor * overall) / (blur(weight, deviation) + anchor)


def recalled_noise(
    power: Float[Array, "frames bins"],
    share: Float[Array, "frames bins"],
    absence: Float[Array, "frames bins"],
    frame_mask: Bool[Array, " frames"],
    likeness: ArrayLike,
    fallback: Float[Array, "frames bins"],
    anchor: ArrayLike,
) -> Float[Array, "frames bins"]:
    """As `noise_between`, over the frames whose noise looks like this one's, near or far.

    Notes, rings and clatter come again, and what speech hides in one is bare in another. `share`
    is the noise's share of the power. A frame's own neighbours, which hold its speech too, are
    left out.
    """
    frames = len(power)
    span = min(frames, _MEMORY)
    apart = jnp.abs(jnp.arange(span) - jnp.arange(span)[:, None]) > 5

    def recall(piece: tuple[Array, ...]) -> Array:
        power, share, absence, frame_mask = piece
        look = safe.root(power * share, 0.25) * frame_mask[:, None]
        look = (look - look.sum(0) / jnp.maximum(frame_mask.sum(), 1)) * VOICED_BAND
        look *= jax.lax.rsqrt(jnp.sum(look**2, axis=1, keepdims=True) + 1e-9)
        cosine = jnp.matmul(look, look.T, precision="highest")
        weight = jnp.where(apart & frame_mask, jnp.exp(likeness * (cosine - 1)), 0)
        sums = jnp.matmul(weight, jnp.hstack([absence * power, absence]), precision="highest")
        return sums / (weight.sum(1, keepdims=True) + 1e-9)

    def cut(values: Array) -> Array:
        padding = [(0, -frames % span)] + [(0, 0)] * (values.ndim - 1)
        return jnp.pad(values, padding).reshape(-1, span, *values.shape[1:])

    sums = jax.lax.map(recall, jax.tree.map(cut, (power, share, absence, frame_mask)))
    total, mass = jnp.hsplit(jax.lax.collapse(sums, 0, 2)[:frames], 2)
    return (total + anchor * fallback) / (mass + anchor)


def blur(values: Float[Array, "frames bins"], deviation: ArrayLike) -> Float[Array, "frames bins"]:
    """Smooth over time by a Gaussian of unit sum, as a banded matrix product."""
    frames, bins = values.shape
    lag = jnp.arange(3 * REACH) - REACH - jnp.arange(REACH)[:, None]
    kernel = jnp.where(jnp.abs(lag) <= REACH, jnp.exp(-0.5 * (lag / deviation) ** 2), 0)
    kernel /= kernel.sum(1, keepdims=True)
    blocks = jnp.pad(values, [(REACH, REACH + -frames % REACH), (0, 0)]).reshape(-1, REACH, bins)
    around = jnp.concatenate([blocks[:-2], blocks[1:-1], blocks[2:]], axis=1)
    return jnp.matmul(kernel, around, precision="highest").reshape(-1, bins)[:frames]


def widen(values: Float[Array, "frames bins"], reach: int) -> Float[Array, "frames bins"]:
    """The maximum of non-negative values over `reach` frames on each side."""
    padded = jnp.pad(values, [(reach, reach), (0, 0)])
    return jnp.stack([padded[i : i + len(values)] for i in range(2 * reach + 1)]).max(0)
