"""Each state's mixture of diagonal Gaussians: its likelihood, and its fit by EM."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

    from wmjax.recognizer.model import Recognizer

_BLOCK = 128
_PRIOR_FRAMES = 2.0
"""Each Gaussian is fitted as if it had also seen this many frames with the corpus's variance."""
_VARIANCE_FLOOR = 0.02
"""As a share of the corpus's variance."""


class Grouped(NamedTuple):
    """Frames in blocks that each belong to one state, so that EM is a run of small products."""

    state: Int[Array, " blocks"]
    features: Float[Array, "blocks frames features"]
    frame_mask: Bool[Array, "blocks frames"]


@jax.jit
def log_likelihoods(
    model: Recognizer, features: Float[Array, "frames features"]
) -> Float[Array, "frames states"]:
    """log b of eqs. 14 and 15, for every frame in every state."""
    gaussians = jnp.tensordot(_powers(features), _coefficients(model), 1, precision="highest")
    return jax.nn.logsumexp(gaussians, axis=1)


def _powers(features: Array) -> Float[Array, "frames terms"]:
    return jnp.concatenate([jnp.ones_like(features[:, :1]), features, features**2], axis=1)


def _coefficients(model: Recognizer) -> Float[Array, "terms mixtures states"]:
    """A weighted Gaussian's logarithm is linear in `_powers`."""
    spread = model.means**2 / model.variances + jnp.log(2 * jnp.pi * model.variances)
    constant = model.log_weights - 0.5 * spread.sum(2)
    terms = [constant[..., None], model.means / model.variances, -0.5 / model.variances]
    return jnp.concatenate(terms, axis=2).T


def group(
    features: Float[np.ndarray, "frames features"], states: Int[np.ndarray, " frames"], count: int
) -> Grouped:
    """Sort frames by their state, leaving out those whose state is not below `count`."""
    index = np.full((len(states) // _BLOCK + count, _BLOCK), -1)
    owner = np.zeros(len(index), np.int32)
    block = 0
    for state in range(count):
        frames = np.flatnonzero(states == state)
        index[block:].ravel()[: len(frames)] = frames
        owner[block:] = state
        block += -(-len(frames) // _BLOCK)
    return Grouped(*jax.device_put((owner, features[index], index >= 0)))


@jax.jit
def refit(model: Recognizer, grouped: Grouped, variance: Float[Array, " features"]) -> Recognizer:
    """One EM step for every state's mixture. `variance` is the corpus's."""
    coefficients = _coefficients(model).T

    def gather(sums: Array, block: Grouped) -> tuple[Array, None]:
        powers = _powers(block.features)
        scores = jnp.matmul(coefficients[block.state], powers.T, precision="highest")
        shares = jax.nn.softmax(scores, axis=0) * block.frame_mask[None]
        return sums.at[block.state].add(jnp.matmul(shares, powers, precision="highest")), None

    sums, _ = jax.lax.scan(gather, jnp.zeros_like(coefficients), grouped)
    counts, first, second = jnp.split(sums, [1, 1 + len(variance)], axis=2)
    variance = variance[None, None]
    counts = counts + _PRIOR_FRAMES
    means = (first + _PRIOR_FRAMES * model.means) / counts
    squares = (second + _PRIOR_FRAMES * (model.means**2 + variance)) / counts
    return model._replace(
        log_weights=jnp.log(counts / counts.sum(1, keepdims=True))[..., 0],
        means=means,
        variances=jnp.maximum(squares - means**2, _VARIANCE_FLOOR * variance),
    )


@jax.jit
def split(model: Recognizer) -> Recognizer:
    """Double the Gaussians, moving each one's two halves a fifth of a deviation either way."""
    step = 0.2 * jnp.sqrt(model.variances)
    return model._replace(
        log_weights=jnp.tile(model.log_weights, (1, 2)) - jnp.log(2),
        means=jnp.concatenate([model.means - step, model.means + step], axis=1),
        variances=jnp.tile(model.variances, (1, 2, 1)),
    )
