"""Improved minima controlled recursive averaging (Cohen, 2003).

One departure: every estimate starts from the mean of the first 120 ms, where Cohen's program
starts from the first frame and holds its minima back for that long.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.gain.rules import logmmse_gain, presence_odds
from wmjax.gain.snr import decision_directed, posterior_snr
from wmjax.presence import minimum
from wmjax.presence.markov import Presence
from wmjax.signal import frames
from wmjax.signal.stft import Grid

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float


_GRID = Grid(window=512, hop=128)


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings:
    """Cohen's analysis, and his U `windows` of V = `span` frames for the running minimum."""

    grid: Grid = _GRID
    windows: int = 8
    span: int = 15


class Params(NamedTuple):
    """Cohen's values.

    Attributes:
        smoothing: alpha_s, for the power whose minimum is tracked.
        averaging: alpha_d, for the noise where speech is absent.
        minimum_bias: B_min, the noise over the minimum.
        rough_threshold: gamma_0, on a bin's power over that noise, in the first pass.
        threshold: gamma_1, the same in the second pass.
        smooth_threshold: zeta_0, on the smoothed power over that noise.
        bias: beta, which makes up for the loud noise that is taken for speech.
        snr_smoothing: The decision-directed rule's alpha.
        snr_floor: The least a priori SNR.
    """

    smoothing: ArrayLike = 0.9
    averaging: ArrayLike = 0.85
    minimum_bias: ArrayLike = 1.66
    rough_threshold: ArrayLike = 4.6
    threshold: ArrayLike = 3.0
    smooth_threshold: ArrayLike = 1.67
    bias: ArrayLike = 1.47
    snr_smoothing: ArrayLike = 0.95
    snr_floor: ArrayLike = 10**-1.8


class Pass(NamedTuple):
    """One of the two passes of smoothing and minimum tracking."""

    smoothed: Float[Array, " bins"]
    floor: minimum.State


class State(NamedTuple):
    """`previous` is the last frame's gain squared times its a posteriori SNR."""

    first: Pass
    second: Pass
    average: Float[Array, " bins"]
    previous: Float[Array, " bins"]


def init(settings: Settings, params: Params, power: Float[Array, "frames bins"]) -> State:
    return start(settings, params, frames.opening(power, settings.span).mean(0))


def start(settings: Settings, params: Params, noise: Float[Array, " bins"]) -> State:
    """The state in a noise of this power."""
    smoothed = frames.smooth_bins(noise)
    both = Pass(smoothed, minimum.init(smoothed, settings.windows))
    return State(both, both, noise / params.bias, jnp.ones_like(noise))


def step(
    settings: Settings, params: Params, state: State, power: Float[Array, " bins"]
) -> tuple[State, Presence]:
    """One frame. IMCRA has no chain, so its binary mask is its soft mask above one half."""

    def advance(old: Pass, target: Array) -> Pass:
        smoothed = target + params.smoothing * (old.smoothed - target)
        return Pass(smoothed, minimum.step(old.floor, smoothed, settings.span))

    def over_noise(of: Pass) -> tuple[Array, Array]:
        noise = of.floor.lowest * params.minimum_bias
        return posterior_snr(power, noise), first.smoothed < params.smooth_threshold * noise

    first = advance(state.first, frames.smooth_bins(power))
    ratio, calm = over_noise(first)
    quiet = (calm & (ratio < params.rough_threshold)).astype(power.dtype)
    weight = frames.smooth_bins(quiet)
    among_quiet = frames.smooth_bins(quiet * power) / jnp.where(weight > 0, weight, 1)
    second = advance(state.second, jnp.where(weight > 0, among_quiet, state.second.smoothed))
    ratio, calm = over_noise(second)
    absence = calm * jnp.clip((params.threshold - ratio) / (params.threshold - 1), 0, 1)

    posterior = posterior_snr(power, state.average * params.bias)
    prior = decision_directed(state.previous, posterior, params.snr_smoothing, params.snr_floor)
    # Certain absence outweighs any SNR, or the noise would hardly follow a great rise.
    odds = presence_odds(prior * (absence < 1), posterior, absence)
    soft = jax.nn.sigmoid(odds)
    rate = (1 - params.averaging) * (1 - soft)
    average = state.average + rate * (power - state.average)

    new = State(first, second, average, logmmse_gain(prior, posterior) ** 2 * posterior)
    new, audible = frames.unless_silent(power, new, state), frames.sounding(power)
    even = jnp.full((2, len(power)), 0.5, power.dtype)
    evidence = jnp.where(audible, odds, -1)
    return new, Presence(soft * audible, new.average * params.bias, evidence, even)
