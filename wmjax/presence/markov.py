"""One two-state Markov chain for each bin, adapted frame by frame (Zhan et al., eqs. 1 to 24).

State 0 is speech absent and state 1 is speech present. Levels are in dB. States are the leading
axes of every array, so that the arithmetic runs along the bins.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.signal.viterbi import viterbi

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float

TINY = 1e-12


class Gaussians(NamedTuple):
    """Eq. 1's mu and kappa, and each state's share of recent frames (eq. 16's smoothed gamma)."""

    mean: Float[Array, "2 bins"]
    variance: Float[Array, "2 bins"]
    share: Float[Array, "2 bins"]


class Transitions(NamedTuple):
    """From each state, the probability of going to speech; and the smoothed pairs of states.

    They are a and xi for each bin (eqs. 2, 20), or c and phi for each spacing (eqs. 3, 24).
    """

    to_speech: Float[Array, "2 chains"]
    pairs: Float[Array, "2 2 chains"]

    @property
    def matrix(self) -> Float[Array, "2 2 chains"]:
        return jnp.stack([1 - self.to_speech, self.to_speech], axis=1)


class Presence(NamedTuple):
    """What a chain reports for one frame, or stacked for many.

    Attributes:
        soft: The probability of speech, gamma of eq. 25: the soft mask. Zero in digital silence.
        noise: The noise's mean power, in the input's units.
        evidence: The log-odds of speech from this frame alone, neighbours included.
        to_speech: The transitions into this frame, which `binary_mask` needs.
    """

    soft: Float[Array, "*frames bins"]
    noise: Float[Array, "*frames bins"]
    evidence: Float[Array, "*frames bins"]
    to_speech: Float[Array, "*frames 2 bins"]


def both(log_odds: Float[Array, "..."]) -> Float[Array, "2 ..."]:
    """The probabilities of absence and presence, each precise however small it is."""
    return jax.nn.sigmoid(jnp.stack([-log_odds, log_odds]))


def log_densities(gaussians: Gaussians, level: Float[Array, " bins"]) -> Float[Array, "2 bins"]:
    """log b of eq. 1."""
    mean, variance, _ = gaussians
    return -(jnp.log(2 * np.pi * variance) + (level - mean) ** 2 / variance) / 2


def pair_posterior(
    previous: Float[Array, "2 bins"], time: Transitions, evidence: Float[Array, " bins"]
) -> Float[Array, "2 2 bins"]:
    """Xi of eq. 26. Summed over its first axis it is a step of eq. 29, normalised."""
    joint = previous[:, None] * time.matrix * both(evidence)[None]
    return joint / (joint[0, 0] + joint[0, 1] + joint[1, 0] + joint[1, 1])


def adapt_gaussians(
    gaussians: Gaussians,
    level: Float[Array, " bins"],
    posterior: Float[Array, "2 bins"],
    alpha: ArrayLike,
    inertia: ArrayLike = TINY,
) -> Gaussians:
    """Eqs. 13 to 16. `inertia` is added to the denominator of 1 minus eq. 15."""
    share = alpha * gaussians.share + (1 - alpha) * posterior
    rate = (1 - alpha) * posterior / (share + inertia)
    error = level - gaussians.mean
    variance = gaussians.variance + rate * (error**2 - gaussians.variance)
    return Gaussians(gaussians.mean + rate * error, variance, share)


def adapt_transitions(
    transitions: Transitions,
    posterior: Float[Array, "2 2 chains"],
    alpha: ArrayLike,
    memory: ArrayLike,
    margin: ArrayLike,
) -> Transitions:
    """The Newton step of eqs. 17 to 20, and of eqs. 21 to 24. `memory` is the paper's L.

    The step can leave [0, 1], so it is stopped `margin` short of each end.
    """
    pairs = alpha * transitions.pairs + (1 - alpha) * posterior
    to, away = transitions.to_speech, 1 - transitions.to_speech
    grad = posterior[:, 1] / to - posterior[:, 0] / away
    curvature = memory * (pairs[:, 1] / to**2 + pairs[:, 0] / away**2)
    return Transitions(jnp.clip(to + grad / (curvature + TINY), margin, 1 - margin), pairs)


def sticky(stay: ArrayLike, chains: int) -> Transitions:
    """Transitions that keep either state with the probability `stay`."""
    to_speech = jnp.stack([1 - stay, stay])[:, None] * jnp.ones(chains)
    return Transitions(to_speech, jnp.stack([1 - to_speech, to_speech], axis=1) / 2)


def mean_power(level: Float[Array, " bins"]) -> Float[Array, " bins"]:
    """The power of Gaussian noise whose mean level is given.

    The mean of the logarithm falls short by Euler's constant, and by log 2 more in the first
    and the last bin, which are real.
    """
    shortfall = np.full(len(level), np.euler_gamma, np.float32)
    shortfall[[0, -1]] += np.log(2)
    return jnp.exp(level * (np.log(10) / 10) + shortfall)


def report(
    audible: Bool[Array, ""],
    soft: Float[Array, " bins"],
    noise: Float[Array, " bins"],
    evidence: Float[Array, " bins"],
    time: Transitions,
) -> Presence:
    """One frame's result. Silence holds no speech, and no path gains from its state before it."""
    to_speech = jnp.where(audible, time.to_speech, 0.5)
    return Presence(soft * audible, noise, jnp.where(audible, evidence, -1), to_speech)


def binary_mask(presence: Presence) -> Bool[Array, "frames bins"]:
    """Find the best path of states along time in each bin, by Viterbi decoding (eq. 8).

    Args:
        presence: The result of `track`. A bin's neighbours enter through its `evidence`.

    Returns:
        True where the path has speech, of shape `[frames, bins]`.
    """

    def decode(evidence: Array, to_speech: Array) -> Array:
        arrivals = jnp.stack([jnp.log1p(-to_speech), jnp.log(to_speech)], axis=1)
        emissions = jnp.stack([jnp.zeros_like(evidence), evidence], axis=1)
        return viterbi(jnp.zeros(2), arrivals, emissions).states == 1

    return jax.vmap(decode, in_axes=-1, out_axes=-1)(presence.evidence, presence.to_speech)
