"""The input, analysed as the corpus was."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.signal import safe
from wmjax.signal.level import speech_level
from wmjax.signal.mel import band_edges, mel_power
from wmjax.signal.stft import power, stft

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Complex, Float

    from wmjax.signal.clip import Clip


class Analysis(NamedTuple):
    """`power` and `mel` are divided by the speech's level, which the paper leaves unset.

    Attributes:
        frame_mask: The frames that are not padding.
        band_mask: The bands that lie within the recording's bandwidth.
    """

    spectrum: Complex[Array, "frames bins"]
    power: Float[Array, "frames bins"]
    mel: Float[Array, "frames bands"]
    frame_mask: Bool[Array, " frames"]
    band_mask: Bool[Array, " bands"]


@functools.partial(jax.jit, static_argnames="bands")
def analyse(clip: Clip, bands: int) -> Analysis:
    spectrum, frame_mask = stft(clip.audio), clip.live()
    bins = jnp.where(frame_mask[:, None], power(spectrum), 0)
    mel = mel_power(bins, bands)
    scale = safe.divide(1, speech_level(mel.sum(1), frame_mask))
    band_mask = jnp.asarray(band_edges(bands)[2:].round()) <= clip.bandwidth
    return Analysis(spectrum, scale * bins, scale * mel, frame_mask, band_mask)
