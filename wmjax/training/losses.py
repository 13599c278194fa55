"""Differentiable distances between clean speech and an estimate of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.signal import safe
from wmjax.signal.stft import FULL_BAND_RATE, HALF_OVERLAP, Grid, power, stft
from wmjax.training.disturbance import TELEPHONE, WIDE_BAND, disturbance
from wmjax.training.stoi import envelope_correlation, stoi, third_octaves

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Complex, Float


@dataclass(frozen=True)
class LossConfig:
    """The weights of the terms of `speech_loss` and `extraction_loss`.

    Attributes:
        telephone: The weight of the disturbance in a telephone's band, which imitates PESQ.
        wide_band: The weight of the disturbance that imitates wide-band PESQ.
        envelope: The weight of the lost correlation of band envelopes, which imitates STOI.
        spectral: The weight of the root of `spectral_distance`.
        si_sdr: The cost of each dB by which the SI-SDR falls short of 35.
        erasure: The weight of `erasure`, which measures the speech that was lost.
        snr: In a mixture with an interferer, the cost of each dB by which the SNR falls short of
            30.
        overlapped: In a mixture with an interferer, the factor on all the other terms.
        waveform: The cost of each dB by which the SNR falls short of 35. Unlike SI-SDR, the SNR
            holds the output's level.
        residual: A network's target keeps this share of the noise's amplitude beside speech.
            Against dead silence, the disturbances reward bands of noise that mask the rest.
    """

    telephone: float = 0.3
    wide_band: float = 0.8
    envelope: float = 9.0
    spectral: float = 3.5
    si_sdr: float = 0.09
    erasure: float = 2.0
    snr: float = 0.3
    overlapped: float = 0.12
    waveform: float = 0.0
    residual: float = 0.0


def si_sdr(clean: Float[Array, " samples"], estimate: Float[Array, " samples"]) -> Float[Array, ""]:
    """Compute the scale-invariant signal-to-distortion ratio.

    Args:
        clean: The reference, of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        A scalar in dB, at most 80. It is zero for silence.
    """
    target = clean * safe.divide(jnp.sum(clean * estimate), jnp.sum(clean * clean))
    kept, error = jnp.sum(target**2), jnp.sum((estimate - target) ** 2)
    return 10 * (jnp.log10(kept + 1e-12) - jnp.log10(error + 1e-8 * kept + 1e-12))


def _shortfall(clean: Array, estimate: Array, most: float) -> Float[Array, ""]:
    """The dB by which the SNR lies below `most`, which it approaches softly."""
    error = jnp.mean((clean - estimate) ** 2) / (jnp.mean(clean**2) + 1e-6)
    return most + 10 * jnp.log10(error + 10 ** (-most / 10))


def spectral_distance(
    clean: Complex[Array, "frames bins"],
    estimate: Complex[Array, "frames bins"],
    *,
    compression: float = 0.3,
    phase: float = 0.3,
) -> Float[Array, ""]:
    """Compute the mean squared distance between two compressed spectra.

    Args:
        clean: The reference's STFT, of shape `[frames, bins]`.
        estimate: The enhanced signal's STFT, of the same shape.
        compression: The power to which the magnitudes are raised.
        phase: The share of the distance that is between complex values. The rest is between
            magnitudes.

    Returns:
        A scalar.
    """
    powers = [power(spectrum) + 1e-6 for spectrum in (clean, estimate)]
    wanted, found = (jnp.exp(compression / 2 * jnp.log(each)) for each in powers)
    inner = clean.real * estimate.real + clean.imag * estimate.imag + 1e-6
    cosine = inner / (jnp.sqrt(powers[0]) * jnp.sqrt(powers[1]))
    return jnp.mean((wanted - found) ** 2 + 2 * phase * wanted * found * (1 - cosine))


def erasure(clean: Float[Array, " frames"], estimate: Float[Array, " frames"]) -> Float[Array, ""]:
    """Measure how far the frames of speech fell in level, beyond 3 dB.

    Args:
        clean: The energy of each frame of the reference, of shape `[frames]`.
        estimate: The same for the enhanced signal.

    Returns:
        The mean square of that fall in bels, a scalar.
    """
    return _over_speech(clean, jnp.maximum(_fall(clean, estimate) - 0.3, 0) ** 2)


def scores(
    clean: Float[Array, " samples"], estimate: Float[Array, " samples"]
) -> dict[str, Float[Array, ""]]:
    """STOI, SI-SDR in dB, and the percentage of speech that fell by 10 dB; NaN for silence."""
    heard = HALF_OVERLAP.hertz() > 100
    wanted, found = (power(stft(audio, HALF_OVERLAP)) @ heard for audio in (clean, estimate))
    values = {
        "stoi": stoi(clean, estimate),
        "si_sdr": si_sdr(clean, estimate),
        "erased": 100 * _over_speech(wanted, _fall(wanted, found) > 1),
    }
    return {name: jnp.where(clean.any(), value, jnp.nan) for name, value in values.items()}


def mean_scores(rows: Sequence[Mapping[str, ArrayLike]]) -> dict[str, float]:
    """Average mixtures' "loss" and `scores`, each over the mixtures that have it."""
    names = (name for name in ("loss", "stoi", "si_sdr", "erased") if name in rows[0])
    return {name: float(np.nanmean([row[name] for row in rows])) for name in names}


def _fall(clean: Array, estimate: Array) -> Float[Array, " frames"]:
    return jnp.log10(clean + 1e-9) - jnp.log10(estimate + 1e-4 * clean + 1e-9)


def _over_speech(clean: Float[Array, " frames"], values: Array) -> Float[Array, ""]:
    """The mean over frames within 15 dB of the loudest in the second around them, and 35 of all.

    A quiet talker thus counts as much as a loud one.
    """
    nearby = jax.lax.reduce_window(clean, 0.0, jax.lax.max, (63,), (1,), "SAME")
    speech = (clean > 10**-1.5 * nearby) & (clean > 10**-3.5 * clean.max())
    return jnp.sum(speech * values) / jnp.maximum(speech.sum(), 1)


def speech_loss(
    clean: Float[Array, " samples"],
    estimate: Float[Array, " samples"],
    config: LossConfig = LossConfig(),
) -> Float[Array, ""]:
    """Compute the loss that `wmjax tune` lowers.

    The disturbances and the envelopes forgive a change of level, colour or phase, which a network
    soon exploits; the other terms forbid it. Without speech, only the spectral distance counts.

    Args:
        clean: The speech of a 16 kHz mixture whose RMS is near one, of shape `[samples]`.
        estimate: The enhanced mixture, of the same shape.
        config: The weight of each term.

    Returns:
        A scalar.
    """
    spectra = [stft(audio, HALF_OVERLAP) for audio in (clean, estimate)]
    wanted, found = (power(spectrum) for spectrum in spectra)
    hertz = HALF_OVERLAP.hertz()
    due, heard = (safe.root(each @ third_octaves(hertz).T) for each in (wanted, found))
    speaking = wanted.sum(1) > 1e-4 * wanted.sum(1).max()
    of_speech = (
        config.telephone * disturbance(wanted, found, TELEPHONE)
        + config.wide_band * disturbance(wanted, found, WIDE_BAND)
        + config.envelope * (1 - envelope_correlation(due, heard, speaking, span=24, stride=6))
        + config.si_sdr * jnp.maximum(35 - si_sdr(clean, estimate), 0)
        + config.waveform * _shortfall(clean, estimate, 35)
        + config.erasure * erasure(wanted @ (hertz > 100), found @ (hertz > 100))
    )
    # With a smaller constant, ever deeper silence would pay as well as keeping a faint talker.
    return clean.any() * of_speech + config.spectral * jnp.sqrt(spectral_distance(*spectra) + 4e-3)


def extraction_loss(
    clean: Float[Array, " samples"],
    estimate: Float[Array, " samples"],
    overlapped: Bool[ArrayLike, ""],
    config: LossConfig = LossConfig(),
) -> Float[Array, ""]:
    """Compute the loss of `voice`, which is mostly the SNR when a second talker speaks.

    The other terms hardly tell one voice from another, and SI-SDR has no bound on a wrong one.

    Args:
        clean: The target's speech, of shape `[samples]`.
        estimate: The enhanced mixture, of the same shape.
        overlapped: Whether the mixture has an interferer. If not, the loss is `speech_loss`.
        config: The weight of each term.

    Returns:
        A scalar.
    """
    usual = speech_loss(clean, estimate, config)
    shortfall = _shortfall(clean, estimate, 30)
    return jnp.where(overlapped, config.overlapped * usual + config.snr * shortfall, usual)


def high_band_loss(
    clean: Float[Array, " samples"], estimate: Float[Array, " samples"]
) -> Float[Array, ""]:
    """Compute the relative error above 7.5 kHz, on linear and on compressed spectra.

    Args:
        clean: The reference at 48 kHz, of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        A scalar, in bels.
    """
    grid = Grid(1024, 512, 1024)
    high = int((grid.hertz(FULL_BAND_RATE) < 7500).sum())
    wanted, found = (stft(audio, grid)[:, high:] for audio in (clean, estimate))
    energy = power(wanted).mean() + 1e-3
    linear = jnp.log10(power(wanted - found).mean() / energy + 1e-3)
    wanted, found = (each / jnp.sqrt(energy) for each in (wanted, found))
    return linear + 0.3 * jnp.log10(spectral_distance(wanted, found, phase=0) + 1e-3)
