"""The 2-D speech mask of Zhan et al. (2015), repaired. `mask2d_2015` is the published one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.presence import constraints, markov, minimum
from wmjax.presence.markov import Gaussians, Presence, Transitions
from wmjax.signal import frames
from wmjax.signal.stft import HALF_OVERLAP, Grid

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float

_WINDOWS = 4
_LOG_SHORTFALL = 2.5  # dB by which Gaussian noise's mean level lies under its mean power.
_DEEPEST = 6.0  # dB under the running minimum: the edge of a silence must not drag it down.


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings:
    """The mask's static settings.

    Counts of frames, and the rates in `Params`, assume frames that are 16 ms apart. They are
    rescaled to `grid`, so that every duration in seconds stays the same.

    Attributes:
        grid: The frames of the STFT that the mask is given.
        reach: The paper's D, the number of neighbouring bins on each side.
        opening: The paper's M, the number of frames that the initial EM sees.
        horizon: The number of frames over which the running minimum is taken.
    """

    grid: Grid = HALF_OVERLAP
    reach: int = 5
    opening: int = 128
    horizon: int = 128

    @property
    def pace(self) -> float:
        """The hop of `grid`, as a multiple of 16 ms."""
        return self.grid.hop / HALF_OVERLAP.hop

    @property
    def opening_frames(self) -> int:
        """`opening`, counted in frames of `grid`."""
        return round(self.opening / self.pace)


class Params(NamedTuple):
    """The mask's tunable parameters. Each is a scalar, and levels are in dB.

    Attributes:
        alpha: The forgetting factor of eqs. 15 to 24.
        inertia: Stops a state that has long had no frames from leaping at its next one.
        gap: The least distance from the noise's mean up to the speech's.
        narrowest: The noise's least deviation. That of steady Gaussian noise is 5.6 dB.
        widest: The noise's greatest deviation.
        margin: How near a transition probability may come to 0 or 1.
        own_weight: The exponent of a bin's own likelihood.
        neighbour_weight: The exponent of each neighbour's likelihood.
        bias: Log-odds of speech that are added to every bin.
        smoothing: The forgetting factor of the level whose minimum is tracked.
        lowest: The noise's mean stays at least this far above that minimum.
        highest: The noise's mean stays at most this far above that minimum.
        noise_offset: Added to the reported noise, because its loudest frames count as speech.
    """

    alpha: ArrayLike = 0.98
    inertia: ArrayLike = 0.3
    gap: ArrayLike = 8.5
    narrowest: ArrayLike = 4.0
    widest: ArrayLike = 5.6
    margin: ArrayLike = 0.1
    own_weight: ArrayLike = 1.15
    neighbour_weight: ArrayLike = 0.3
    bias: ArrayLike = -0.25
    smoothing: ArrayLike = 0.8
    lowest: ArrayLike = -1.0
    highest: ArrayLike = 7.0
    noise_offset: ArrayLike = 0.5


class State(NamedTuple):
    gaussians: Gaussians
    time: Transitions
    frequency: Transitions
    posterior: Float[Array, "2 bins"]
    smoothed: Float[Array, " bins"]
    floor: minimum.State


def init(settings: Settings, params: Params, power: Float[Array, "frames bins"]) -> State:
    """Fit the model to the first M frames that are not silent, which may hold speech.

    The EM starts from each bin's quietest stretch. Feed the same frames to `step` afterwards.

    Args:
        settings: The static settings.
        params: The tunable parameters.
        power: The start of a power spectrogram on `settings.grid`, of shape `[frames, bins]`.

    Returns:
        The state before the first frame.
    """
    power = frames.opening(power, settings.opening_frames)
    broad = frames.decibels(frames.smooth_bins(power))

    def smooth(smoothed: Array, level: Array) -> tuple[Array, Array]:
        return (_smooth(settings, params, smoothed, level),) * 2

    # Backwards, so that it ends on the level with which the first frame starts.
    smoothed, history = jax.lax.scan(smooth, broad.mean(0), broad, reverse=True)
    floor = history.min(0)
    guess = floor + (params.lowest + params.highest) / 2
    spread = params.narrowest, params.widest
    gaussians = constraints.initial_em(frames.decibels(power), guess, params.gap, spread)
    return _first_state(settings, params, gaussians, smoothed, floor)


def start(settings: Settings, params: Params, noise: Float[Array, " bins"]) -> State:
    """Start the model causally, from a guess at the noise instead of the first M frames.

    A guess that holds speech is too high, and the running minimum takes it down at the first dip.

    Args:
        settings: The static settings.
        params: The tunable parameters.
        noise: A guess at the noise's power, such as a stream's first frame, of shape `[bins]`.

    Returns:
        The state before the first frame.
    """
    level = frames.decibels(frames.smooth_bins(noise))
    guess = level - _LOG_SHORTFALL
    gaussians = constraints.first_guess(guess, params.gap, (params.narrowest, params.widest))
    floor = guess - (params.lowest + params.highest) / 2
    return _first_state(settings, params, gaussians, level, floor)


def _first_state(
    settings: Settings, params: Params, gaussians: Gaussians, smoothed: Array, floor: Array
) -> State:
    return State(
        gaussians=_constrain(params, gaussians, floor),
        time=markov.sticky(0.9**settings.pace, len(floor)),
        frequency=markov.sticky(0.8, settings.reach),
        posterior=gaussians.share,
        smoothed=smoothed,
        floor=minimum.init(floor, _WINDOWS),
    )


def step(
    settings: Settings,
    params: Params,
    state: State,
    power: Float[Array, " bins"],
) -> tuple[State, Presence]:
    """Judge one frame and adapt the model to it (Algorithm 1).

    Args:
        settings: The static settings.
        params: The tunable parameters.
        state: The result of `init` or `start`, or of the step before.
        power: The frame's power spectrum, of shape `[bins]`.

    Returns:
        The next state, and a `Presence` whose `soft` and `noise` have the shape `[bins]`.
    """
    level = frames.decibels(power)
    own = constraints.log_odds(state.gaussians, level)
    neighbours = neighbour_factor(own, state.frequency)
    evidence = params.own_weight * own + params.neighbour_weight * neighbours + params.bias
    # Repair: the whole posterior goes forward. Eq. 29 forgets what the neighbours said.
    pairs = markov.pair_posterior(state.posterior, state.time, evidence)
    posterior = jnp.minimum(pairs[0] + pairs[1], 1)

    alpha = params.alpha**settings.pace
    newton = alpha, alpha / (1 - alpha), params.margin
    broad = jnp.maximum(frames.decibels(frames.smooth_bins(power)), state.floor.lowest - _DEEPEST)
    smoothed = _smooth(settings, params, state.smoothed, broad)
    floor = minimum.step(state.floor, smoothed, round(settings.horizon / settings.pace / _WINDOWS))
    gaussians = markov.adapt_gaussians(state.gaussians, level, posterior, alpha, params.inertia)
    new = State(
        gaussians=_constrain(params, gaussians, floor.lowest),
        time=markov.adapt_transitions(state.time, pairs, *newton),
        frequency=markov.adapt_transitions(
            state.frequency, neighbour_pairs(posterior[1], settings.reach), *newton
        ),
        posterior=posterior,
        smoothed=smoothed,
        floor=floor,
    )
    noise = markov.mean_power(state.gaussians.mean[0] + params.noise_offset)
    presence = markov.report(frames.sounding(power), posterior[1], noise, evidence, state.time)
    return frames.unless_silent(power, new, state), presence


def track(
    settings: Settings,
    params: Params,
    power: Float[Array, "frames bins"],
    live: Bool[Array, " frames"],
) -> Presence:
    """Run `init` and `step` over a whole spectrogram.

    Args:
        settings: The static settings.
        params: The tunable parameters.
        power: The power spectrogram on `settings.grid`, of shape `[frames, bins]`.
        live: False for frames that are padding and count as silence, of shape `[frames]`.

    Returns:
        A `Presence` whose `soft` and `noise` have the shape `[frames, bins]`.
    """
    fit, advance = partial(init, settings, params), partial(step, settings, params)
    return frames.scan(fit, advance, power, live)


def neighbour_factor(own: Float[Array, " bins"], frequency: Transitions) -> Float[Array, " bins"]:
    """log Psi(speech) - log Psi(noise): eq. 28, repaired.

    Neighbours on both sides count, each with its b normalised. They multiply, as independent
    witnesses do. And c is transposed: a likelihood needs p(neighbour's state | this bin's).
    """
    # Beyond the ends the lean is zero, which favours neither state.
    lean = frames.shifted(jnp.tanh(own / 2), frequency.to_speech.shape[1])
    coupling = 2 * frequency.to_speech[:, :, None] - 1
    noise, speech = (1 + coupling * lean[0]) * (1 + coupling * lean[1])
    return jnp.log(speech / noise).sum(0)


def neighbour_pairs(soft: Float[Array, " bins"], reach: int) -> Float[Array, "2 2 reach"]:
    """Phi of eq. 27, both ways round, and without its factor c, which feeds c back on itself."""
    above = frames.shifted(soft, reach)[0]
    count = len(soft) - jnp.arange(1, reach + 1)
    speech = jnp.sum(above * soft, 1) / count
    mixed = jnp.maximum(soft.mean() - speech, 0)
    return jnp.array([[jnp.maximum(1 - speech - 2 * mixed, 0), mixed], [mixed, speech]])


def _smooth(settings: Settings, params: Params, smoothed: Array, level: Array) -> Array:
    return level + params.smoothing**settings.pace * (smoothed - level)


def _constrain(params: Params, gaussians: Gaussians, floor: Float[Array, " bins"]) -> Gaussians:
    """Repair: tie the noise to the running minimum, or a rise in it would count as speech."""
    noise = jnp.clip(gaussians.mean[0], floor + params.lowest, floor + params.highest)
    tied = gaussians._replace(mean=jnp.stack([noise, gaussians.mean[1]]))
    return constraints.constrain(tied, params.gap, (params.narrowest, params.widest))
