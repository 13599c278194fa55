"""What the recognizer hears: MFCCs with their deltas and delta-deltas."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.signal.mel import mfcc, with_deltas

if TYPE_CHECKING:
    from jaxtyping import Array, Float

CEPSTRA = 13
FEATURES = 3 * CEPSTRA
_FLOOR = 1e-8
"""Added to each band, 80 dB below the sentence's level, so that digital silence is no outlier."""
_DIGITAL_SILENCE = 1e-13


def padded(rows: np.ndarray, least: int = 512) -> np.ndarray:
    """Append rows of zeros up to a power of two, so that few shapes are compiled."""
    size = max(least, 1 << (len(rows) - 1).bit_length())
    return np.pad(rows, [(0, size - len(rows))] + [(0, 0)] * (rows.ndim - 1))


def features(mel: Float[np.ndarray, "frames bands"]) -> Float[np.ndarray, "frames features"]:
    """The features of one sentence, from mel power divided by its level."""
    return np.asarray(_features(padded(mel), len(mel)))[: len(mel)].copy()


@jax.jit
def _features(mel: Float[Array, "frames bands"], length: int) -> Float[Array, "frames features"]:
    cepstra = mfcc(mel + _FLOOR, count=CEPSTRA)
    # Digital silence, the padding included, says nothing of the microphone. It may have an offset.
    audible = mel[:, mel.shape[1] // 2, None] > _DIGITAL_SILENCE
    mean = jnp.sum(cepstra * audible, 0, keepdims=True) / jnp.maximum(audible.sum(), 1)
    return with_deltas(cepstra - mean, last=length - 1)
