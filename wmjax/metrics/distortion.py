"""Scores that compare waveforms or spectra. Signals are 16 kHz mono of equal length."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wmjax.metrics.pair import Unscorable, checked_pair
from wmjax.signal.stft import RATE

_CEILING_DB = 120
"""What a perfect estimate scores, in place of infinity."""


def output_snr(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Compute the SNR over the whole signal (Zhan et al., eq. 30).

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        The SNR in dB, at most 120.
    """
    clean, estimate = checked_pair(clean, estimate)
    return _decibels(clean, clean - estimate)


def si_sdr(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Compute the scale-invariant signal-to-distortion ratio.

    It is the SNR against the multiple of the clean signal that lies nearest to the estimate.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        The ratio in dB, at most 120.
    """
    clean, estimate = checked_pair(clean, estimate, audible=True)
    target = np.dot(clean, estimate) / np.dot(clean, clean) * clean
    return _decibels(target, estimate - target)


def segmental_snr(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Compute the mean SNR of 30 ms Hann frames every 7.5 ms, each kept between -10 and 35 dB.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        The segmental SNR in dB.
    """
    clean, estimate = checked_pair(clean, estimate)
    weights = np.hanning(480 + 2)[1:-1] ** 2
    speech = np.einsum("tn,n->t", frames_of(clean**2, 480, 120), weights)
    error = np.einsum("tn,n->t", frames_of((clean - estimate) ** 2, 480, 120), weights)
    ratio = speech / np.maximum(error, 1e-20 * speech.max() + np.finfo(float).tiny)
    return float(np.mean(10 * np.log10(np.clip(ratio, 10**-1, 10**3.5))))


def log_spectral_distortion(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Compute the RMS difference of the log spectra, averaged over 32 ms Hann frames every 16 ms.

    Zhan et al. do not say what a bin set to zero costs. Here both spectra are floored 50 dB below
    the clean signal's strongest bin.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        The distortion in dB. Lower is better.
    """
    clean, estimate = checked_pair(clean, estimate)
    ours, theirs = _levels(clean), _levels(estimate)
    floor = ours.max() - 50
    difference = np.maximum(ours, floor) - np.maximum(theirs, floor)
    return float(np.sqrt(np.mean(difference**2, axis=1)).mean(dtype=float))


def erased(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Measure how much of the speech was lost, in pieces of 100 ms and above 100 Hz.

    A piece counts as speech if it is within 15 dB of the loudest piece in the second around it, and
    within 30 dB of the loudest piece of all.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        The percentage of the pieces of speech that fell by over 10 dB.
    """
    from scipy import ndimage, signal

    pair, piece = checked_pair(clean, estimate), RATE // 10
    if len(clean) < piece:
        raise Unscorable("shorter than one frame")
    voice = signal.sosfiltfilt(signal.butter(4, 100, "high", fs=RATE, output="sos"), pair)
    before, after = (frames_of(each**2, piece, piece).sum(1) for each in voice)
    least = np.maximum(ndimage.maximum_filter1d(before, 11) / 10**1.5, before.max() / 1000)
    return 100 * float(np.mean(after < before / 10, where=before >= least))


def high_snr(clean: np.ndarray, estimate: np.ndarray, rate: int) -> float:
    """Compute the SNR of the band above 8 kHz.

    Args:
        clean: The reference, of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.
        rate: The sample rate of both, which must be over 16,000 Hz.

    Returns:
        The SNR in dB, at most 120.
    """
    if rate <= RATE:
        raise Unscorable("needs more than 16 kHz")
    clean, estimate = checked_pair(clean, estimate)
    first = len(clean) * RATE // (2 * rate) + 1
    return _decibels(*(abs(np.fft.rfft(each)[first:]) for each in (clean, clean - estimate)))


def _decibels(signal: np.ndarray, error: np.ndarray) -> float:
    with np.errstate(divide="ignore"):
        ratio = 10 * np.log10(np.dot(signal, signal) / np.dot(error, error))
    return float(np.clip(ratio, -_CEILING_DB, _CEILING_DB))


def frames_of(signal: np.ndarray, width: int, hop: int) -> np.ndarray:
    if len(signal) < width:
        raise Unscorable("shorter than one frame")
    return sliding_window_view(signal, width)[::hop]


def _levels(signal: np.ndarray) -> np.ndarray:
    frames, window = frames_of(signal, 512, 256), np.hanning(513)[:-1]
    batches = np.array_split(frames, len(frames) // 4096 + 1)
    magnitudes = (np.abs(np.fft.rfft(batch * window)) + 1e-100 for batch in batches)
    return np.concatenate([20 * np.log10(batch).astype(np.float32) for batch in magnitudes])
