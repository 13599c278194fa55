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
    """16 kHz mono audio, of which the first `length` samples are real and the rest zeros.

    Above `bandwidth`, in Hz, it holds nothing: a telephone recording has 4000.
    """

    audio: Float[Array, " samples"]
    length: Int[Array, ""]
    bandwidth: Float[ArrayLike, ""] = RATE / 2

    def live(self, grid: Grid = GRID) -> Bool[Array, " frames"]:
        """Mark the frames of `stft(self.audio, grid)` that the unpadded signal has."""
        return jnp.arange(grid.frames(self.audio.shape[0])) < grid.frames(self.length)


def padded_length(samples: int) -> int:
    return SHORTEST << (max(samples - 1, 0) // SHORTEST).bit_length()


def pad(audio: Float[ArrayLike, " samples"], bandwidth: float = RATE / 2) -> Clip:
    """Pad audio on the host, where a new length compiles nothing."""
    samples = np.asarray(audio, np.float32)
    zeros = np.pad(samples, (0, padded_length(len(samples)) - len(samples)))
    return Clip(*jax.device_put((zeros, np.int32(len(samples)), np.float32(bandwidth))))
