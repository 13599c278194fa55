"""From a speech estimate on mel bands to a gain on DFT bins, in place of eqs. 17 and 18.

Eq. 17 counts every error of the speech estimate as noise, and eq. 18 has no floor, so the two
damage even clean speech. Here the estimate only says where to measure the noise, and is one of
several witnesses to the a priori SNR.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.estimate.harmonics import comb
from wmjax.estimate.noise import noise_between, recalled_noise, widen
from wmjax.gain.rules import logmmse_gain
from wmjax.gain.snr import posterior_snr, track_prior_snr
from wmjax.signal import safe
from wmjax.signal.mel import across_bands, interpolation, mel_power
from wmjax.signal.stft import neighbour_mean

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

    from wmjax.signal.analysis import Analysis

_LEAST_SNR = 10**-2.5
_QUIET = 1e-9
"""A power 90 dB below the speech."""


class FilterParams(NamedTuple):
    """The parameters of `wide`'s filter, which are the field `filter` of `Params`.

    The arrays hold dB at points evenly spaced over the mel bands. The others are scalars.

    Attributes:
        speech_bias: An array that is added to the speech estimate.
        band_sharpness: A band's weight in the noise estimate is its share of noise to this power.
        band_anchor: The weight of the whole sentence's noise beside that of the last few seconds.
        bin_sharpness: The same as `band_sharpness`, for the finer estimate on bins.
        bin_deviation: The deviation, in frames, of the Gaussian that averages the finer estimate.
        bin_anchor: The weight with which the finer estimate falls back on a wider average.
        likeness: How closely a frame must resemble another to lend it its noise.
        overestimate: The dB that are added to the noise.
        smoothing: The decision-directed rule's alpha.
        match_weight: The exponent of the match's SNR in the a priori SNR.
        forward_weight: The exponent of the decision-directed SNR there.
        backward_weight: The exponent of the same SNR, tracked backwards in time.
        snr_bias: An array that is added to the a priori SNR.
        harmonicity: How far the a priori SNR follows the pitch's comb.
        pitch_sharpness: How firmly one pitch is chosen.
        steadiness: The share of each frame's gain that its two neighbours give.
        exponent: The power to which the log-MMSE gain is raised.
        envelope: How far each band's output is drawn to the level that the match implies.
        envelope_bias: The dB that are added to the match's SNR to find that level.
        floor: An array of levels relative to the speech. Noise is lowered to them and no further.
    """

    speech_bias: Float[ArrayLike, " knots"] = np.array([10.3, 1.49, 7.56, 1.9], np.float32)
    band_sharpness: ArrayLike = 5.45
    band_anchor: ArrayLike = 0.631
    bin_sharpness: ArrayLike = 2.56
    bin_deviation: ArrayLike = 5.84
    bin_anchor: ArrayLike = 0.0171
    likeness: ArrayLike = 11.8
    overestimate: ArrayLike = 3.26
    smoothing: ArrayLike = 0.823
    match_weight: ArrayLike = 0.359
    forward_weight: ArrayLike = 0.355
    backward_weight: ArrayLike = 0.241
    snr_bias: Float[ArrayLike, " knots"] = np.array([-4.33, -0.513, -5.92, -13.0], np.float32)
    harmonicity: ArrayLike = 6.33
    pitch_sharpness: ArrayLike = 27.4
    steadiness: ArrayLike = 0.26
    exponent: ArrayLike = 1.55
    envelope: ArrayLike = 0.226
    envelope_bias: ArrayLike = -3.66
    floor: Float[ArrayLike, " knots"] = np.array([-43.9, -64.9, -66.6, -83.2], np.float32)


def guided_gain(
    params: FilterParams, analysis: Analysis, speech: Float[Array, "frames bands"]
) -> Float[Array, "frames bins"]:
    bands = speech.shape[1]

    def on_bins(values: Array) -> Array:
        return jnp.matmul(values, interpolation(bands), precision="highest")

    band_snr = _band_snr(params, analysis, speech * jnp.exp(_nepers(params.speech_bias, bands)))
    match_snr = on_bins(band_snr)
    noise = _bin_noise(params, analysis, jax.nn.sigmoid(-match_snr))
    posterior = posterior_snr(analysis.power, noise * 10 ** (params.overestimate / 10))

    prior = params.match_weight * match_snr + on_bins(_nepers(params.snr_bias, bands))
    prior += _decision_directed(params, posterior)
    ripple = comb(analysis.power * jax.nn.sigmoid(prior), params.pitch_sharpness)
    prior += params.harmonicity * ripple
    gain = jnp.minimum(logmmse_gain(jnp.exp(prior), posterior), 1)
    gain = safe.root(gain + params.steadiness * (neighbour_mean(gain) - gain), params.exponent)

    implied = analysis.mel * jax.nn.sigmoid(band_snr + params.envelope_bias * np.log(10) / 10)
    shortfall = _log_ratio(implied, mel_power(gain**2 * analysis.power, bands)).clip(-5, 5)
    gain = jnp.minimum(gain * on_bins(jnp.exp(params.envelope * shortfall)), 1)
    left = jax.nn.sigmoid(on_bins(_nepers(params.floor, bands)) - jnp.log(noise + 1e-12))
    return safe.root(gain**2 + left * (1 - gain**2))


def _band_snr(params: FilterParams, analysis: Analysis, speech: Array) -> Array:
    """The log SNR of each band, measuring the noise three times where the speech is weakest."""

    def measure(absence: Array) -> Array:
        return noise_between(analysis.mel, absence, analysis.frame_mask, 60.0, params.band_anchor)

    def again(noise: Array, _: None) -> tuple[Array, None]:
        present = widen(speech / (speech + noise + _QUIET), 3)
        return measure(safe.root(1 - present, params.band_sharpness)), None

    first = measure((analysis.mel / (analysis.mel + 30 * speech + _QUIET)) ** 4)
    return _log_ratio(speech, jax.lax.scan(again, first, length=2)[0]).clip(-7, 9)


def _bin_noise(params: FilterParams, analysis: Analysis, share: Array) -> Array:
    """The noise in each bin, given the noise's `share` of it."""
    absence, anchor = safe.root(share, params.bin_sharpness), params.bin_anchor
    power, frame_mask = analysis.power, analysis.frame_mask
    nearby = noise_between(power, absence, frame_mask, params.bin_deviation, anchor)
    return recalled_noise(power, share, absence, frame_mask, params.likeness, nearby, anchor)


def _decision_directed(params: FilterParams, posterior: Array) -> Array:
    """The weighted log SNR by the rule run both ways, since one way lags behind every onset."""
    both_ways = jnp.hstack([posterior, posterior[::-1]])
    tracked = jnp.log(track_prior_snr(both_ways, params.smoothing, _LEAST_SNR))
    forward, backward = jnp.hsplit(tracked, 2)
    return params.forward_weight * forward + params.backward_weight * backward[::-1]


def _nepers(decibels: ArrayLike, bands: int) -> Float[Array, " bands"]:
    """The natural logarithm of a power ratio given at a few points."""
    return across_bands(decibels, bands) * (np.log(10) / 10)


def _log_ratio(above: Array, below: Array) -> Array:
    return jnp.log(above + _QUIET) - jnp.log(below + _QUIET)
