"""Taking a clean recording's own hiss out, so that a network does not learn to leave as much.

It runs in NumPy. On a device it would wait behind the round that it is meant to run ahead of.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from wmjax.signal.stft import HALF_OVERLAP, istft, power, stft

if TYPE_CHECKING:
    from jaxtyping import Float

# The floor lies at least 25 dB below the mean power, or it would be the speech's own.
_HIGHEST_FLOOR = 10**-2.5
_OVERSUBTRACTION = 3
_CLEAR = 10


def without_hiss(audio: Float[np.ndarray, " samples"]) -> Float[np.ndarray, " samples"]:
    """Subtract the mean spectrum of the quietest tenth of frames, digital silence aside."""
    spectrum = stft(audio, HALF_OVERLAP, xp=np)
    powers = np.asarray(power(spectrum))
    energy = powers.sum(1)
    sounding = energy > 1e-9 * energy.max()
    floor = powers[sounding & (energy <= np.quantile(energy[sounding], 0.1))].mean(0)
    floor *= min(_HIGHEST_FLOOR * energy[sounding].mean() / floor.sum(), 1)
    gain = _smooth(np.maximum(1 - _OVERSUBTRACTION * floor / (_smooth(powers) + 1e-20), 0))
    # Smoothing would dull an onset or a harmonic that stands far above the floor.
    gain = np.maximum(gain, 1 - _CLEAR * floor / (powers + 1e-20))
    return np.asarray(istft(spectrum * gain, len(audio), HALF_OVERLAP, xp=np))


def _smooth(cells: Float[np.ndarray, "frames bins"]) -> Float[np.ndarray, "frames bins"]:
    """The mean over three frames by three bins."""
    padded = np.pad(cells, 1, "edge")
    over_time = padded[:-2] + padded[1:-1] + padded[2:]
    return (over_time[:, :-2] + over_time[:, 1:-1] + over_time[:, 2:]) / 9
