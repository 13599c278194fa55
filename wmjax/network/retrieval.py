"""Wide matching made differentiable: cross-attention, by ZNCC, over a sample of the wanted voice.

It departs from Ming and Crookes's eq. 1 in two ways. The features are learned. And each frame
loses its own mean, where eq. 1 takes off the segment's mean frame: that would take the voice's
timbre with it, and leave nothing of a segment of one frame.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.network.layers import Dense, Weights, dense, matrix, product, rms_norm
from wmjax.network.recurrence import shifted

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float, Int

    from wmjax.network.config import ModelConfig

HEADS = 4
_KEY = 32
_SHARPNESS = 12.0


class Enrolment(NamedTuple):
    """A sample of a voice, encoded a piece at a time. Pieces after the first `used` are padding.

    For a gradient, `used` must be a Python integer.
    """

    features: Float[ArrayLike, "pieces sample batch bands channels"]
    used: Int[ArrayLike, ""] = 1


class Retrieval(NamedTuple):
    """`value` and `key` serve the mixture and the sample alike. The rest is a perceptron."""

    value: Weights
    key: Weights
    fuse: Dense
    out: Weights


def init_retrieval(rng: np.random.Generator, config: ModelConfig) -> Retrieval:
    channels, values = config.channels, config.channels // 2
    return Retrieval(
        value=matrix(rng, channels, values),
        key=matrix(rng, config.bands * values, HEADS * _KEY),
        fuse=dense(rng, channels + 2 * values, config.hidden),
        out=matrix(rng, config.hidden, channels, 0.1),
    )


def apply_retrieval(
    retrieval: Retrieval,
    x: Float[Array, "frames batch bands channels"],
    frame_mask: Bool[Array, "frames batch"],
    enrolment: Enrolment,
    segment: int,
) -> Float[Array, "frames batch bands channels"]:
    """Add to `x` what a perceptron makes of it beside the sample's best matches."""
    normed = rms_norm(x)
    own = product(normed, retrieval.value)
    found = blend(retrieval, own * frame_mask[..., None, None], enrolment, segment)
    hidden = jax.nn.relu(retrieval.fuse(jnp.concatenate([normed, found, own * found], -1)))
    return x + product(hidden, retrieval.out)


def blend(
    retrieval: Retrieval,
    own: Float[Array, "frames batch bands values"],
    enrolment: Enrolment,
    segment: int,
) -> Float[Array, "frames batch bands values"]:
    """Weigh all the sample's frames by a softmax of their segments' ZNCC with each of `own`'s.

    Each head has a share of every band's values. With no segment, all frames weigh the same.
    """
    frames, batch, bands, width = own.shape

    def keys(values: Array) -> Array:
        return _segments(product(values.reshape(len(values), batch, -1), retrieval.key), segment)

    queries = keys(own) if segment else None

    def add_piece(index: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        values = product(jnp.asarray(enrolment.features)[index], retrieval.value)
        heads = values.reshape(len(values), batch, bands, HEADS, -1).transpose(1, 3, 0, 2, 4)
        if queries is None:
            weights = jnp.ones((batch, HEADS, 1, len(values)))
        else:
            # A ZNCC is at most one, so no maximum is needed, and the pieces' sums simply add.
            weights = jnp.exp(_SHARPNESS * jnp.einsum("bhtk,bhsk->bhts", queries, keys(values)))
        return sums[0] + jnp.einsum("bhts,bhsnv->bhtnv", weights, heads), sums[1] + weights.sum(-1)

    rows = batch, HEADS, frames
    start = jnp.zeros((*rows, bands, width // HEADS)), jnp.zeros(rows)
    total, weight = jax.lax.fori_loop(0, enrolment.used, add_piece, start)
    return (total / weight[..., None, None]).transpose(2, 0, 3, 1, 4).reshape(own.shape)


def _segments(
    keys: Float[Array, "frames batch keys"], length: int
) -> Float[Array, "batch heads frames stacked"]:
    """Stack the `length` frames around each, so that the inner product of two is their ZNCC."""
    heads = keys.reshape(*keys.shape[:2], HEADS, -1).transpose(1, 2, 0, 3)
    heads -= heads.mean(-1, keepdims=True)
    heads *= jax.lax.rsqrt(length * jnp.sum(heads**2, -1, keepdims=True) + 1e-6)
    return jnp.concatenate([shifted(heads, length // 2 - i, 2) for i in range(length)], -1)
