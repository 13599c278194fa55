"""Spectra and mel power of 16-bit audio, on the host, where a new length compiles nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import numpy as np

from wmjax.recognizer.features import padded
from wmjax.signal.level import active_level
from wmjax.signal.mel import BANDS, filterbank
from wmjax.signal.stft import GRID, power, stft, windowed_dft

if TYPE_CHECKING:
    from jaxtyping import Float, Int

FULL_SCALE = 2**15

_active_level = jax.jit(active_level)


def excerpts(
    audio: Int[np.ndarray, " samples"],
    frames: Int[np.ndarray, " count"],
    start: Int[np.ndarray, " #count"],
    end: Int[np.ndarray, " #count"],
    width: int,
) -> Int[np.ndarray, "count width"]:
    """The `width` samples centred on each of `frames` of `audio[start:end]`, zero outside it."""
    index = (start + frames * GRID.hop)[:, None] + np.arange(width) - width // 2
    return audio.take(index, mode="clip") * ((index >= start[:, None]) & (index < end[:, None]))


def frame_power(
    audio: Int[np.ndarray, " samples"],
    frames: Int[np.ndarray, " count"],
    start: Int[np.ndarray, " #count"],
    end: Int[np.ndarray, " #count"],
) -> Float[np.ndarray, "count bins"]:
    """Rows `frames` of `power(stft(audio[start:end]))`, with full scale at 1."""
    samples = excerpts(audio, frames, start, end, GRID.size)
    return np.asarray(power(windowed_dft(samples / np.float32(FULL_SCALE), xp=np)))


def analyse(
    audio: Int[np.ndarray, " samples"], bands: int = BANDS
) -> tuple[Float[np.ndarray, "frames bands"], float]:
    """A sentence's mel power divided by its level, and that level. Silence has the level 1."""
    mel = np.asarray(power(stft(audio / np.float32(FULL_SCALE), xp=np))) @ filterbank(bands).T
    level = float(_active_level(padded(mel.sum(1)), padded(np.ones(len(mel), bool)))) or 1.0
    return mel / level, level


def to_pcm(audio: Float[np.ndarray, " samples"]) -> Int[np.ndarray, " samples"]:
    """Remove any DC offset and scale to the full 16 bits, so that quiet speech loses nothing."""
    centred = audio - audio.mean(dtype=np.float64)
    peak = np.abs(centred).max() or 1
    return np.round(centred / peak * (FULL_SCALE - 1)).astype(np.int16)
