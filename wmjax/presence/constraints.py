"""Constraints that keep state 0 on the noise and state 1 on the speech, and the initial EM.

The 2015 paper states neither. Without the constraints, the two states share out the noise.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from wmjax.presence.markov import Gaussians, both, log_densities

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

EM_ITERATIONS = 3


def constrain(
    gaussians: Gaussians, gap: ArrayLike, spread: tuple[ArrayLike, ArrayLike]
) -> Gaussians:
    """Hold the noise's deviation within `spread`, and speech `gap` dB higher and no narrower."""
    (noise, speech), variance, share = gaussians
    narrow = jnp.clip(variance[0], spread[0] ** 2, spread[1] ** 2)
    mean = jnp.stack([noise, jnp.maximum(speech, noise + gap)])
    return Gaussians(mean, jnp.stack([narrow, jnp.maximum(variance[1], narrow)]), share)


def log_odds(gaussians: Gaussians, level: Float[Array, " bins"]) -> Float[Array, " bins"]:
    """log b(speech) - log b(noise), held at its value at the noise mean for a lower level.

    Otherwise the wider Gaussian, speech's, would claim the deepest dips of the noise.
    """
    noise, speech = log_densities(gaussians, jnp.maximum(level, gaussians.mean[0]))
    return speech - noise


def first_guess(
    noise: Float[Array, " bins"], gap: ArrayLike, spread: tuple[ArrayLike, ArrayLike]
) -> Gaussians:
    """Two equally likely Gaussians, from the noise's mean level alone."""
    ones = jnp.ones((2, len(noise)))
    return Gaussians(jnp.stack([noise, noise + 2 * gap]), ones * spread[0] * spread[1], ones / 2)


def initial_em(
    levels: Float[Array, "frames bins"],
    noise: Float[Array, " bins"],
    gap: ArrayLike,
    spread: tuple[ArrayLike, ArrayLike],
) -> Gaussians:
    """Fit each bin's two Gaussians by constrained EM, from a guess at the noise's mean level.

    The guess counts as one frame of each state, so that a state with no frames keeps it.
    """
    guess = first_guess(noise, gap, spread)

    def iterate(_: Array, gaussians: Gaussians) -> Gaussians:
        prior = jnp.log(gaussians.share[1] / gaussians.share[0])
        weights = both(jax.vmap(log_odds, (None, 0))(gaussians, levels) + prior)
        count = weights.sum(1) + 1
        mean = (jnp.sum(weights * levels, 1) + guess.mean) / count
        variance = (jnp.sum(weights * (levels - mean[:, None]) ** 2, 1) + guess.variance) / count
        return constrain(Gaussians(mean, variance, count / (len(levels) + 2)), gap, spread)

    return jax.lax.fori_loop(0, EM_ITERATIONS, iterate, guess)
