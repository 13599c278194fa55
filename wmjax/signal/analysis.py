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
    """The spectra of a clip. `power` and `mel` are divided by the level of its speech.

    Attributes:
        spectrum: The STFT on `GRID`, at the clip's own level, of shape `[frames, bins]`.
        power: The power of each bin, of the same shape. It is zero in the padding.
        mel: The power of each mel band, of shape `[frames, bands]`.
        frame_mask: True for the frames that are not padding, of shape `[frames]`.
        band_mask: True for the bands within the recording's bandwidth, of shape `[bands]`.
    """

    spectrum: Complex[Array, "frames bins"]
    power: Float[Array, "frames bins"]
    mel: Float[Array, "frames bands"]
    frame_mask: Bool[Array, " frames"]
    band_mask: Bool[Array, " bands"]


@functools.partial(jax.jit, static_argnames="bands")
def analyse(clip: Clip, bands: int) -> Analysis:
    """Compute a clip's spectra in the same way as the corpus's, so that the two can be compared.

    Args:
        clip: The padded audio, such as `pad` returns.
        bands: The number of mel bands. It is static under `jit`.

    Returns:
        An `Analysis`, whose arrays have a row for every 10 ms of the padded clip.
    """
    spectrum, frame_mask = stft(clip.audio), clip.live()
    bins = jnp.where(frame_mask[:, None], power(spectrum), 0)
    mel = mel_power(bins, bands)
    scale = safe.divide(1, speech_level(mel.sum(1), frame_mask))
    band_mask = jnp.asarray(band_edges(bands)[2:].round()) <= clip.bandwidth
    return Analysis(spectrum, scale * bins, scale * mel, frame_mask, band_mask)
