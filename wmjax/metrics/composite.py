"""CSIG, CBAK and COVL: Hu and Loizou's (2008) regressions on four other scores."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wmjax.metrics.distortion import frames_of, segmental_snr
from wmjax.metrics.pair import checked_pair
from wmjax.metrics.perceptual import pesq_wb
from wmjax.signal.stft import RATE

_WIDTH, _HOP, _SIZE, _ORDER = 480, 120, 1024, 16
# Klatt's critical bands, in Hz. Each centre lies one band's width above the last.
_BANDWIDTHS = np.array(
    [70] * 7 + [77.3724, 86.0056, 95.3398, 105.411, 116.256, 127.914, 140.423, 153.823, 168.154,
                183.457, 199.776, 217.153, 235.631, 255.255, 276.072, 298.126, 321.465, 346.136]
)  # fmt: skip
_CENTRES = 50 + np.cumsum(_BANDWIDTHS) - _BANDWIDTHS


class Composite(NamedTuple):
    """Hu and Loizou's composite ratings, each from 1 to 5. Higher is better.

    Attributes:
        csig: The rating of the speech's distortion.
        cbak: The rating of the background's intrusiveness.
        covl: The rating of the overall quality.
    """

    csig: float
    cbak: float
    covl: float


def composite(clean: np.ndarray, estimate: np.ndarray) -> Composite:
    """Compute CSIG, CBAK and COVL with wide-band PESQ, as results on VoiceBank+DEMAND do.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        The three ratings.
    """
    pesq, ssnr = pesq_wb(clean, estimate), segmental_snr(clean, estimate)
    llr, wss = log_likelihood_ratio(clean, estimate), weighted_spectral_slope(clean, estimate)
    ratings = (
        3.093 - 1.029 * llr + 0.603 * pesq - 0.009 * wss,
        1.634 + 0.478 * pesq - 0.007 * wss + 0.063 * ssnr,
        1.594 + 0.805 * pesq - 0.512 * llr - 0.007 * wss,
    )
    return Composite(*np.clip(ratings, 1, 5).tolist())


def log_likelihood_ratio(clean: np.ndarray, estimate: np.ndarray) -> float:
    """How much worse the estimate's linear predictor fits the clean frames than their own."""
    lags = abs(np.arange(_ORDER + 1) - np.arange(_ORDER + 1)[:, None])

    def covariance(powers: np.ndarray) -> np.ndarray:
        return np.fft.irfft(powers + 1e-12 * powers.mean(1, keepdims=True) + 1e-30)[:, lags]

    def residual(model: np.ndarray, data: np.ndarray) -> np.ndarray:
        taps = np.linalg.solve(model[:, 1:, 1:], model[:, 1:, :1])[..., 0]
        inverse = np.insert(-taps, 0, 1, axis=1)
        return np.einsum("ti,tij,tj->t", inverse, data, inverse)

    def distance(wanted: np.ndarray, found: np.ndarray) -> np.ndarray:
        own = covariance(wanted)
        return np.log(residual(covariance(found), own) / residual(own, own))

    return _trimmed_mean(distance, clean, estimate)


def weighted_spectral_slope(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Klatt's distance between the slopes of critical-band spectra, weighted near their peaks."""
    centres, widths = (hertz[:, None] * _SIZE / RATE for hertz in (_CENTRES, _BANDWIDTHS))
    offsets = (np.arange(_SIZE // 2 + 1) - np.floor(centres)) / widths
    bank = np.exp(-11 * offsets**2) * widths.min() / widths
    bank *= bank > np.exp(-30 / (2 * 2.303))

    def slopes_and_weights(powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        levels = 10 * np.log10(np.maximum(powers @ bank.T, 1e-10))
        slopes, bands = np.diff(levels), np.arange(len(bank) - 1)
        # Uphill the authors' search stops one band short of the peak. Published scores have that.
        stops = np.where(slopes > 0, len(bands), bands)
        above = np.minimum.accumulate(stops[:, ::-1], 1)[:, ::-1] - 1
        below = np.maximum.accumulate(np.where(slopes > 0, bands + 1, 0), 1)
        peaks = np.take_along_axis(levels, np.where(slopes > 0, above, below), 1)
        highest, own = levels.max(1, keepdims=True), levels[:, :-1]
        return slopes, 20 / (20 + highest - own) / (1 + peaks - own)

    def distance(wanted: np.ndarray, found: np.ndarray) -> np.ndarray:
        (due, first), (got, second) = slopes_and_weights(wanted), slopes_and_weights(found)
        return np.average((due - got) ** 2, 1, first + second)

    return _trimmed_mean(distance, clean, estimate)


def _trimmed_mean(
    distance: Callable[[np.ndarray, np.ndarray], np.ndarray],
    clean: np.ndarray,
    estimate: np.ndarray,
) -> float:
    """The mean distance between the power spectra of 30 ms frames, less the worst 5%."""
    window = np.hanning(_WIDTH + 2)[1:-1]
    frames = [frames_of(audio, _WIDTH, _HOP) for audio in checked_pair(clean, estimate)]
    batches = zip(*(np.array_split(each, len(each) // 4096 + 1) for each in frames), strict=True)
    values = np.concatenate(
        [distance(*(abs(np.fft.rfft(x * window, _SIZE)) ** 2 for x in pair)) for pair in batches]
    )
    return float(np.sort(values)[: round(0.95 * len(values))].mean())
