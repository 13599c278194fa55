"""Short-time objective intelligibility (Taal et al., 2011), differentiable in the estimate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np

from wmjax.signal import safe
from wmjax.signal.stft import overlap_add, power

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

_RATE, _FRAME, _HOP, _SIZE = 10_000, 256, 128, 512
_CEILING = 1 + 10 ** (15 / 20)


def stoi(clean: Float[Array, " samples"], estimate: Float[Array, " samples"]) -> Float[Array, ""]:
    """Compute STOI differentiably. Validation reports it, and it is not in the loss.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        A scalar of at most 1. It is zero if `clean` holds less than 0.4 s of sound.
    """
    wanted, found = _frames(_resample(clean)), _frames(_resample(estimate))
    energy = jnp.sum(wanted**2, 1)
    speaking = energy > 1e-4 * energy.max()
    order = jnp.argsort(~speaking, stable=True)
    octaves = third_octaves(np.fft.rfftfreq(_SIZE, 1 / _RATE)).T

    def envelopes(frames: Array) -> Array:
        joined = overlap_add((frames * speaking[:, None])[order], _HOP)
        powers = power(jnp.fft.rfft(_frames(joined), _SIZE))
        return safe.root(jnp.matmul(powers, octaves, precision="highest"))

    kept = jnp.arange(wanted.shape[0] - 1) < speaking.sum() - 1
    return envelope_correlation(envelopes(wanted), envelopes(found), kept, span=30)


def third_octaves(hertz: Float[np.ndarray, " bins"]) -> Float[np.ndarray, "15 bins"]:
    """Sum bins into the fifteen third-octave bands from 150 Hz up."""
    edges = np.abs(hertz - 150 * 2 ** ((np.arange(16)[:, None] - 0.5) / 3)).argmin(1)
    bins = np.arange(len(hertz))
    return ((bins >= edges[:-1, None]) & (bins < edges[1:, None])).astype(np.float32)


def envelope_correlation(
    clean: Float[Array, "frames bands"],
    estimate: Float[Array, "frames bands"],
    kept: Bool[Array, " frames"],
    *,
    span: int,
    stride: int = 1,
) -> Float[Array, ""]:
    """The mean correlation of band envelopes, clipped at -15 dB, over spans of `kept` frames."""
    starts = np.arange(0, clean.shape[0] - span + 1, stride)
    spans = jnp.argsort(~kept, stable=True)[starts + np.arange(span)[:, None]]
    wanted, found = clean[spans], estimate[spans]
    found = jnp.minimum(found * safe.divide(_norm(wanted), _norm(found)), _CEILING * wanted)
    wanted, found = wanted - wanted.mean(0), found - found.mean(0)
    correlation = safe.divide(jnp.sum(wanted * found, 0), _norm(wanted) * _norm(found))
    whole = (starts + span <= kept.sum()).astype(jnp.float32)
    return safe.divide(jnp.sum(correlation.mean(1) * whole), whole.sum())


def _norm(spans: Array) -> Array:
    return safe.root(jnp.sum(spans * spans, 0))


def _frames(audio: Float[Array, " samples"]) -> Float[Array, "frames width"]:
    starts = np.arange(0, audio.shape[0] - _FRAME, _HOP)
    window = np.hanning(_FRAME + 2)[1:-1].astype(np.float32)
    return audio[starts[:, None] + np.arange(_FRAME)] * window


def _resample(audio: Float[Array, " samples"]) -> Float[Array, " fewer"]:
    """From 16 to 10 kHz, through a Kaiser low-pass with 60 dB of rejection, in polyphase form."""
    up, down, reach, before, width = 5, 8, 290, 60, 128
    taps = np.sinc(np.arange(-reach, reach + 1) / down) * np.kaiser(2 * reach + 1, 5.653)
    distance = up * (np.arange(width)[:, None] - before) - down * np.arange(up)
    phases = np.where(abs(distance) <= reach, taps.take(reach + distance, mode="clip"), 0)
    starts = np.arange(0, len(audio), down)
    frames = jnp.pad(audio, (before, width))[starts[:, None] + np.arange(width)]
    resampled = jnp.matmul(frames, np.float32(up * phases / taps.sum()), precision="highest")
    return resampled.ravel()[: -(-len(audio) * up // down)]
