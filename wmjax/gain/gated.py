"""A decision-directed gain, over a noise that is averaged in the frames without speech.

Neither Ephraim and Malah nor Scalart and Filho give a noise tracker. This one, a likelihood ratio
test of each frame, and its values are those of the programs that come with Loizou's book.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp

from wmjax.gain.rules import log_likelihood_ratio
from wmjax.gain.snr import decision_directed, posterior_snr
from wmjax.signal import frames

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, ArrayLike, Bool, Float

_OPENING = 12


class Params(NamedTuple):
    """Rates are for frames 10 ms apart.

    Attributes:
        threshold: A frame whose mean log likelihood ratio lies below this is noise.
        averaging: The noise's forgetting factor in such a frame.
        snr_smoothing: The decision-directed rule's alpha.
        snr_floor: The least a priori SNR.
        snr_ceiling: The greatest a posteriori SNR.
    """

    threshold: ArrayLike = 0.075
    averaging: ArrayLike = 0.98
    snr_smoothing: ArrayLike = 0.98
    snr_floor: ArrayLike = 10**-2.5
    snr_ceiling: ArrayLike = 40.0


class State(NamedTuple):
    """The noise's power, and the last frame's enhanced power."""

    noise: Float[Array, " bins"]
    speech: Float[Array, " bins"]


def gated_gain(
    rule: Callable[[Array, Array], Array],
    params: Params,
    power: Float[Array, "frames bins"],
    frame_mask: Bool[Array, " frames"],
) -> Float[Array, "frames bins"]:
    """The gains `rule(prior_snr, posterior_snr)`. The first 120 ms are taken for noise."""

    def init(power: Array) -> State:
        noise = frames.opening(power, _OPENING).mean(0)
        return State(noise, noise)

    def step(state: State, power: Array) -> tuple[State, Array]:
        posterior = jnp.minimum(posterior_snr(power, state.noise), params.snr_ceiling)
        previous = posterior_snr(state.speech, state.noise)
        prior = decision_directed(previous, posterior, params.snr_smoothing, params.snr_floor)
        absent = log_likelihood_ratio(prior, posterior).mean() < params.threshold
        noise = state.noise + absent * (1 - params.averaging) * (power - state.noise)
        gain = rule(prior, posterior)
        return frames.unless_silent(power, State(noise, gain**2 * power), state), gain

    return frames.scan(init, step, power, frame_mask)
