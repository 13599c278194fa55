"""One window of any rate and channels, through a method that knows only 16 kHz mono."""

from __future__ import annotations

from collections.abc import Callable

import jax
import numpy as np

from wmjax.enhancer.level import envelope, sounding
from wmjax.files.samples import resample
from wmjax.signal.clip import pad
from wmjax.signal.stft import FULL_BAND_RATE, GRID, RATE, istft, power, stft

Run = Callable[[np.ndarray], np.ndarray]
HighBand = Callable[[np.ndarray, np.ndarray], np.ndarray]

_COPY = 0.99999
"""Channels whose waveforms correlate more strongly are one signal, enhanced once."""
_SAME_TALKER = 0.7
"""Channels whose enhanced spectrograms correlate more strongly share a gain."""


def enhance_channels(
    run: Run,
    window: np.ndarray,
    rate: int,
    high_band: HighBand | None = None,
    levels: np.ndarray | None = None,
) -> np.ndarray:
    """Enhance samples by channels. `run` takes and returns 16 kHz mono with an RMS of one.

    `high_band(audio, part)` filters the part above 8 kHz of such audio at 48 kHz. With `levels`,
    each channel reaches `run` at that RMS, and steps in its level are left as they are.
    """
    sound = [sounding(channel, rate) for channel in window.T]
    live = [index for index, marks in enumerate(sound) if marks.any()]
    result = np.zeros_like(window)
    noisy: list[np.ndarray] = []
    clean: list[np.ndarray] = []
    scales = []
    for index in live:
        result[:, index], scale = _standardise(window[:, index], sound[index])
        low = _to_length(result[:, index], rate, RATE, -(-len(window) * RATE // rate))
        marks = sound[index][np.arange(len(low)) * rate // RATE]
        copy, level = _copy_of(low, noisy, clean), None if levels is None else levels[index]
        clean.append(_enhance_sound(run, low, marks, level) if copy is None else copy)
        noisy.append(low)
        scales.append(scale)
    for index, scale, low, done in zip(
        live, scales, noisy, _share_gains(noisy, clean), strict=True
    ):
        if high_band and rate > RATE:
            restored = _restore_high_band(high_band, result[:, index], low, done, rate)
        else:
            restored = _restore_rate(result[:, index], low, done, RATE, rate)
        result[:, index] = restored * sound[index] * scale
    return result


def _standardise(channel: np.ndarray, sound: np.ndarray) -> tuple[np.ndarray, float]:
    """Take off the DC offset and the level. Digital silence becomes zero."""
    peak = float(np.abs(channel[sound]).max()) or 1.0
    scaled = np.where(sound, channel, 0) / peak
    return (scaled - float(scaled[sound].mean(dtype=float))) * sound, peak


def _enhance_sound(
    run: Run, audio: np.ndarray, sound: np.ndarray, level: float | None
) -> np.ndarray:
    """Close the gaps first: a method would take digital silence for the noise floor."""
    enhanced = np.zeros_like(audio)
    if (kept := audio[sound].astype(float)).any():
        scale = envelope(kept) if level is None else np.sqrt(np.mean(kept**2)) / level
        enhanced[sound] = run(kept / scale) * scale
    return enhanced


def _copy_of(
    audio: np.ndarray, noisy: list[np.ndarray], clean: list[np.ndarray]
) -> np.ndarray | None:
    """If `audio` is a multiple of an earlier channel, the same multiple of its result."""
    for source, result in zip(noisy, clean, strict=True):
        product, energy = _dot(audio, source), _dot(source, source)
        if product**2 > _COPY**2 * energy * _dot(audio, audio):
            return result * (product / energy)
    return None


def _share_gains(noisy: list[np.ndarray], clean: list[np.ndarray]) -> list[np.ndarray]:
    """Give channels that hold the same talker one gain, which keeps the talker's place."""
    if len(noisy) < 2 or all(
        _copy_of(audio, noisy[:1], clean[:1]) is not None for audio in noisy[1:]
    ):
        return clean
    before, after = (np.array([_power(audio) for audio in side]) for side in (noisy, clean))
    shapes = np.sqrt(after[:, : GRID.frames(len(noisy[0]))])
    shapes = (shapes - shapes.mean(1, keepdims=True)).reshape(len(noisy), -1)
    products = shapes @ shapes.T
    norms = np.sqrt(products.diagonal())
    shared = []
    for audio, own, group in zip(
        noisy, clean, products > _SAME_TALKER * np.outer(norms, norms), strict=True
    ):
        if group.sum() > 1:
            gain = _gain(after[group].sum(0), before[group].sum(0))
            own = np.asarray(_filter(pad(audio).audio, gain))[: len(audio)]
        shared.append(own)
    return shared


def _restore_rate(
    original: np.ndarray, noisy: np.ndarray, clean: np.ndarray, inner: int, rate: int
) -> np.ndarray:
    """Return from `inner` to `rate`. What resampling left out follows the octave below it."""
    if rate == inner:
        return clean
    top = GRID.size * min(rate, inner) // (2 * inner)
    gain = _gain(*(_power(audio)[:, top // 2 : top].sum(1) for audio in (clean, noisy)))
    centres = np.arange(len(gain)) * (GRID.hop * rate / inner)
    rest = original - _to_length(noisy, inner, rate, len(original))
    followed = rest * np.interp(np.arange(len(rest)), centres, gain).astype(rest.dtype)
    return _to_length(clean, inner, rate, len(original)) + followed


def _restore_high_band(
    high_band: HighBand, original: np.ndarray, noisy: np.ndarray, clean: np.ndarray, rate: int
) -> np.ndarray:
    """Return from 16 kHz to a higher `rate`, with the band above 8 kHz enhanced at 48 kHz."""
    length = -(-len(original) * FULL_BAND_RATE // rate)
    whole = _to_length(original, rate, FULL_BAND_RATE, length)
    high = whole - _to_length(noisy, RATE, FULL_BAND_RATE, length)
    low = _to_length(clean, RATE, FULL_BAND_RATE, length)
    level = np.float32((low + high).std() or 1)
    enhanced = low + level * high_band((low + high) / level, high / level)
    if rate < FULL_BAND_RATE:
        return _to_length(enhanced, FULL_BAND_RATE, rate, len(original))
    return _restore_rate(original, whole, enhanced, FULL_BAND_RATE, rate)


def _to_length(audio: np.ndarray, rate: int, new_rate: int, length: int) -> np.ndarray:
    extended = np.pad(audio, (0, rate // new_rate + 1))
    return resample(extended, rate, new_rate)[:length]


def _gain(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    return np.sqrt(np.minimum(after, before) / np.maximum(before, np.float32(1e-30)))


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.einsum("n,n", first, second, dtype=float))


def _power(audio: np.ndarray) -> np.ndarray:
    return np.asarray(_padded_power(pad(audio).audio))


@jax.jit
def _padded_power(audio: jax.Array) -> jax.Array:
    return power(stft(audio))


@jax.jit
def _filter(audio: jax.Array, gain: jax.Array) -> jax.Array:
    return istft(stft(audio) * gain, len(audio))
