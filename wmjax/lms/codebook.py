"""The corpus as sequences of Gaussians over log mel power, and those Gaussians in noise."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.recognizer.clusters import k_means

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float, Int

_FLOOR = 1e-9
"""Added to mel power whose sum is about one in speech."""


class Codebook(NamedTuple):
    """A Gaussian mixture with diagonal covariances."""

    log_weights: Float[Array, " codes"]
    means: Float[Array, "codes bands"]
    variances: Float[Array, "codes bands"]


def log_mel(mel: Float[ArrayLike, "..."]) -> Float[Array, "..."]:
    return jnp.log(jnp.asarray(mel) + _FLOOR)


@jax.jit(static_argnames="size")
def fit_codebook(
    mel: Float[Array, "frames bands"], size: int
) -> tuple[Codebook, Int[Array, " frames"]]:
    """Cluster frames by k-means, and return the clusters' Gaussians and each frame's code.

    Each Gaussian counts one more frame, with the spread of all clusters, so that none is empty.
    """
    features = log_mel(mel)
    starts = features[np.arange(size) * len(mel) // size]
    codes = k_means(features, starts)
    counts = jnp.bincount(codes, length=size)[:, None] + 1
    means = starts.at[codes].add(features) / counts
    squares = (features - means[codes]) ** 2
    variances = jnp.tile(squares.mean(0), (size, 1)).at[codes].add(squares) / counts
    return Codebook(jnp.log(counts[:, 0] / counts.sum()), means, variances), codes


def noisy_likelihoods(
    codebook: Codebook,
    mel: Float[Array, "frames bands"],
    noise: Float[Array, " bands"],
    noise_variance: ArrayLike,
    weights: Float[Array, " bands"],
) -> Float[Array, "codes frames"]:
    """Each frame's log density under each Gaussian with the noise's power added to its own.

    A band's variance mixes the speech's and the noise's by their shares of the power, and its
    log density is multiplied by its weight.
    """
    means = jnp.logaddexp(codebook.means, log_mel(noise)[None])
    share = jnp.exp(codebook.means - means)
    variances = share * codebook.variances + (1 - share) * noise_variance + 1e-3
    precisions, features = weights[None] / variances, log_mel(mel)
    constant = jnp.sum(precisions * means**2 + weights[None] * jnp.log(2 * np.pi * variances), 1)
    coefficients = jnp.concatenate([precisions, -2 * precisions * means], axis=1)
    powers = jnp.concatenate([features**2, features], axis=1)
    return -(jnp.matmul(coefficients, powers.T, precision="highest") + constant[:, None]) / 2
