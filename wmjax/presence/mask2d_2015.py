"""The 2-D speech mask of Zhan et al. (2015). `mask2d` goes further from the paper.

Read to the letter, the model loses the speech within seconds. It works with c transposed in
eq. 28, and the two Gaussians held apart on every frame. `LITERAL` undoes these two departures,
and docs/mask.md gives the worth of each.

The paper omits the initial EM, so this uses `constraints.initial_em`. It reads eq. 14's first
kappa as state j's, and the index f of eqs. 22 to 24 as d. Either reading departs where
the equations have no finite value:

- Eq. 29 is normalised each frame, or it would underflow. Eqs. 25 and 26 do not change, and
  eq. 27 then weighs the bins by their probabilities, not by the likelihoods of their pasts.
- The last bin has no neighbour above it, so its eq. 28 is 1, not 0.
- The Newton steps stop short of 0 and 1, and no variance falls below 1 dB squared.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.presence import constraints, markov
from wmjax.presence.markov import Gaussians, Presence, Transitions
from wmjax.signal import frames
from wmjax.signal.stft import HALF_OVERLAP, Grid

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_LEAST_VARIANCE = 1.0
_GAP = 8.0
"""The least distance in dB from the noise's mean to the speech's."""


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings:
    """`reach` is the paper's D and `opening` its M. Nothing is rescaled to another `grid`.

    Attributes:
        transposed: Eq. 28 takes c from the bin's state to its neighbour's, not the other way.
        constrained: Hold the two Gaussians apart on every frame, not only in the initial EM.
    """

    grid: Grid = HALF_OVERLAP
    reach: int = 5
    opening: int = 40
    transposed: bool = True
    constrained: bool = True


LITERAL = Settings(transposed=False, constrained=False)


class Params(NamedTuple):
    """The paper's forgetting factor, and how near a transition may come to 0 or 1.

    The paper gives no margin. A wider one helps in steady noise, and harms among a few talkers.
    `neighbour_weight` is the exponent of eq. 28; zero leaves each bin's chain on its own.
    """

    alpha: ArrayLike = 0.97
    margin: ArrayLike = 0.05
    neighbour_weight: ArrayLike = 1.0


class State(NamedTuple):
    """The parameter set Lambda, eq. 29's forward factor and eq. 25's posterior."""

    gaussians: Gaussians
    time: Transitions
    frequency: Transitions
    forward: Float[Array, "2 bins"]
    posterior: Float[Array, "2 bins"]


def init(settings: Settings, params: Params, power: Float[Array, "frames bins"]) -> State:
    """Fit the model to the first M frames that are not silent, taking them for mostly noise.

    The states start with equal shares, or the first frame of speech would move its mean at once.
    """
    levels = frames.decibels(frames.opening(power, settings.opening))
    gaussians = constraints.initial_em(levels, levels.mean(0), gap=_GAP, spread=(4.0, 7.0))
    even = jnp.full_like(gaussians.share, 0.5)
    time, frequency = markov.sticky(0.9, power.shape[1]), markov.sticky(0.8, settings.reach)
    return State(gaussians._replace(share=even), time, frequency, even, even)


def step(
    settings: Settings, params: Params, state: State, power: Float[Array, " bins"]
) -> tuple[State, Presence]:
    """Algorithm 1 for one frame."""
    level = frames.decibels(power)
    densities = markov.log_densities(state.gaussians, level)
    own = densities[1] - densities[0]
    neighbours = neighbour_factor(densities, state.frequency, settings.transposed)
    evidence = own + params.neighbour_weight * neighbours
    forward = markov.pair_posterior(state.forward, state.time, own).sum(0)  # Eq. 29.
    posterior = markov.pair_posterior(state.forward, state.time, evidence).sum(0)  # Eq. 25.
    pairs = markov.pair_posterior(state.posterior, state.time, evidence)  # Eq. 26.
    across = neighbour_pairs(posterior, forward, state.frequency)

    newton = params.alpha, jnp.floor(params.alpha / (1 - params.alpha)), params.margin
    gaussians = markov.adapt_gaussians(state.gaussians, level, posterior, params.alpha)
    gaussians = gaussians._replace(variance=jnp.maximum(gaussians.variance, _LEAST_VARIANCE))
    if settings.constrained:
        # A departure: left free, the two states share out the noise between them.
        gaussians = constraints.constrain(gaussians, _GAP, (_LEAST_VARIANCE**0.5, jnp.inf))
    new = State(
        gaussians=gaussians,
        time=markov.adapt_transitions(state.time, pairs, *newton),
        frequency=markov.adapt_transitions(state.frequency, across, *newton),
        forward=forward,
        posterior=posterior,
    )
    soft, noise = jnp.minimum(posterior[1], 1), markov.mean_power(state.gaussians.mean[0])
    presence = markov.report(frames.sounding(power), soft, noise, evidence, state.time)
    return frames.unless_silent(power, new, state), presence


def neighbour_factor(
    densities: Float[Array, "2 bins"], frequency: Transitions, transposed: bool
) -> Float[Array, " bins"]:
    """log Psi(speech) - log Psi(noise) by eq. 28, from log b."""
    reach = frequency.to_speech.shape[1]
    above = _above(densities, reach, beyond=-jnp.inf)[..., :-1]
    scaled = jnp.exp(above - above.max((0, 1)))
    # A departure: as printed, the sum runs over the states that c leaves. Its weights then add
    # up to more for the commoner state, which is favoured whatever the neighbours hold.
    matrix = frequency.matrix.swapaxes(0, 1) if transposed else frequency.matrix
    noise, speech = jnp.sum(scaled[:, None] * matrix[..., None], (0, 2))
    return jnp.append(jnp.log(speech / noise), 0)


def neighbour_pairs(
    posterior: Float[Array, "2 bins"], forward: Float[Array, "2 bins"], frequency: Transitions
) -> Float[Array, "2 2 reach"]:
    """Phi of eq. 27."""
    above = _above(posterior, frequency.to_speech.shape[1], beyond=0)
    joint = frequency.matrix * jnp.sum(above[:, None] * forward[None, :, None], -1)
    return joint / joint.sum((0, 1))


def _above(
    values: Float[Array, "2 bins"], reach: int, beyond: float
) -> Float[Array, "2 reach bins"]:
    return jax.vmap(lambda row: frames.shifted(row, reach, beyond)[0])(values)
