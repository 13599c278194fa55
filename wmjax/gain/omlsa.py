"""The optimally modified log-spectral amplitude gain (Cohen and Berdugo, 2001).

The values are those of Cohen's 2003 program, for 32 ms frames every 8 ms, and so are three
rules that the paper lacks: `_LIKELY_ABSENT`, the one in `_local_presence`, and `_floor`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.gain.rules import logmmse_gain, presence_odds
from wmjax.gain.snr import decision_directed, posterior_snr
from wmjax.signal import safe
from wmjax.signal.frames import decibels, shifted, smooth_bins

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_LOCAL_REACH, _GLOBAL_REACH = 1, 15
_LOWEST_BIN, _VOICE_BINS = 2, slice(16, 113)  # From 50 Hz; and 500 to 3500 Hz.
_PEAK_DB = 0, 10
_LEAST_PRESENCE = 0.005
_POWER_AVERAGING = 0.8
_LIKELY_ABSENT = 0.9
"""Where speech is this likely to be absent a priori, it is absent."""


class Params(NamedTuple):
    """The gain's parameters.

    Attributes:
        snr_smoothing: The decision-directed rule's alpha.
        snr_floor: The least a priori SNR.
        averaging: beta, the forgetting factor of zeta, the a priori SNR's average.
        absent_db: zeta_min, at which speech is absent.
        present_db: zeta_max, at which it is present.
        floor: G_min, the gain where speech is absent.
    """

    snr_smoothing: ArrayLike = 0.95
    snr_floor: ArrayLike = 10**-1.8
    averaging: ArrayLike = 0.7
    absent_db: ArrayLike = -10.0
    present_db: ArrayLike = -5.0
    floor: ArrayLike = 10**-0.9


class State(NamedTuple):
    """What one frame leaves to the next.

    Attributes:
        previous: The log-MMSE gain squared, times the a posteriori SNR.
        zeta: The a priori SNR's average.
        level: The mean of `zeta`, in dB.
        peak: `level` when it last rose, within `_PEAK_DB`.
        power: The input's average.
    """

    previous: Float[Array, " bins"]
    zeta: Float[Array, " bins"]
    level: Float[Array, ""]
    peak: Float[Array, ""]
    power: Float[Array, " bins"]


def init(power: Float[Array, " bins"]) -> State:
    """The state before a first frame of this power."""
    zero = jnp.zeros((), power.dtype)
    return State(jnp.ones_like(power), jnp.zeros_like(power), decibels(zero), zero, power)


def step(
    params: Params, state: State, power: Float[Array, " bins"], noise: Float[Array, " bins"]
) -> tuple[State, Float[Array, " bins"]]:
    """The geometric mean of the log-MMSE gain and a floor, weighted by the presence of speech."""
    posterior = posterior_snr(power, noise)
    prior = decision_directed(state.previous, posterior, params.snr_smoothing, params.snr_floor)
    zeta = prior + params.averaging * (state.zeta - prior)
    broad = _ramp(params, decibels(smooth_bins(zeta, _GLOBAL_REACH)))
    # P_frame is one while the frame's SNR rises, then falls with its distance from the peak.
    level = decibels(zeta[_LOWEST_BIN:].mean())
    rising = (level >= state.level) & (level > params.absent_db)
    peak = jnp.where(rising, jnp.clip(level, *_PEAK_DB), state.peak)
    whole = jnp.where(rising, 1, _ramp(params, level - peak))
    absence = 1 - _local_presence(params, zeta) * broad * whole
    soft = jax.nn.sigmoid(presence_odds(prior, posterior, absence)) * (absence < _LIKELY_ABSENT)
    average = power + _POWER_AVERAGING * (state.power - power)
    floor = jnp.maximum(params.floor * _floor(average, noise), safe.TINY)
    gain = logmmse_gain(prior, posterior)
    return State(gain**2 * posterior, zeta, level, peak, average), floor * (gain / floor) ** soft


def omlsa_gain(
    params: Params, power: Float[Array, "frames bins"], noise: Float[Array, "frames bins"]
) -> Float[Array, "frames bins"]:
    """`step`, over a whole spectrogram."""
    return jax.lax.scan(lambda s, now: step(params, s, *now), init(power[0]), (power, noise))[1]


def _ramp(params: Params, level: Array) -> Array:
    width = jnp.subtract(params.present_db, params.absent_db)
    rise = jnp.clip((level - params.absent_db) / width, 0, 1)
    return _LEAST_PRESENCE + (1 - _LEAST_PRESENCE) * rise


def _local_presence(params: Params, zeta: Array) -> Array:
    """P_local. A frame with little speech below 4 kHz has none from 500 to 3500 Hz."""
    local = _ramp(params, decibels(smooth_bins(zeta, _LOCAL_REACH)))
    sparse = local[_LOWEST_BIN : len(zeta) // 2].mean() < 0.25
    return local.at[_VOICE_BINS].set(jnp.where(sparse, _LEAST_PRESENCE, local[_VOICE_BINS]))


def _floor(average: Array, noise: Array) -> Array:
    """Take what is left down to the noise between its tones, so that it is steady and smooth."""
    beside = shifted(noise, 3, jnp.inf)[:, -1].min(0)
    return safe.root(posterior_snr(jnp.minimum(noise, beside), average))
