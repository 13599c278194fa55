"""Audio padded to one of a few lengths, so that a folder compiles a handful of times."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.signal.stft import GRID, RATE, Grid

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float, Int

SHORTEST = 49_152
"""The shortest padded length, about 3 s. The others double it."""


class Clip(NamedTuple):
    """16 kHz mono audio that is padded with zeros, so that many recordings share one shape.

    Attributes:
        audio: The samples and their padding, of shape `[samples]`.
        length: The number of samples that are not padding.
        bandwidth: The frequency in Hz above which the audio holds nothing, such as 4000 for a
            telephone recording.
    """

    audio: Float[Array, " samples"]
    length: Int[Array, ""]
    bandwidth: Float[ArrayLike, ""] = RATE / 2

    def live(self, grid: Grid = GRID) -> Bool[Array, " frames"]:
        """Mark the frames of `stft(self.audio, grid)` that are not padding.

        Args:
            grid: The frames' length and hop.

        Returns:
            Booleans of shape `[frames]`.
        """
        return jnp.arange(grid.frames(self.audio.shape[0])) < grid.frames(self.length)


def padded_length(samples: int) -> int:
    return SHORTEST << (max(samples - 1, 0) // SHORTEST).bit_length()


def pad(audio: Float[ArrayLike, " samples"], bandwidth: float = RATE / 2) -> Clip:
    """Pad audio to 3.07 s times a power of two. It runs on the host, and compiles nothing.

    Args:
        audio: 16 kHz mono, of shape `[samples]`.
        bandwidth: The frequency in Hz above which the audio holds nothing.

    Returns:
        A `Clip` on the device, whose `length` is that of `audio`.
    """
    samples = np.asarray(audio, np.float32)
    zeros = np.pad(samples, (0, padded_length(len(samples)) - len(samples)))
    return Clip(*jax.device_put((zeros, np.int32(len(samples)), np.float32(bandwidth))))
