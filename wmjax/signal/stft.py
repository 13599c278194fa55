"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

if TYPE_CHECKING:
    from types import ModuleType

    from jaxtyping import Array, ArrayLike, Complex, Float

RATE = 16_000
"""The sample rate in Hz at which every method works."""
FULL_BAND_RATE = 48_000
"""The rate at which the band above 8 kHz is enhanced."""


@jax.tree_util.register_static
@dataclass(frozen=True)
class Grid:
    """The Hann frames of an STFT. Frame t is centred on sample `t * hop`.

    Attributes:
        window: The length of a frame, in samples.
        hop: The number of samples from one frame to the next.
        size: The length of the DFT, which is at least `window`.
    """

    window: int = 400
    hop: int = 160
    size: int = 512

    @property
    def bins(self) -> int:
        """The number of frequency bins, `size // 2 + 1`."""
        return self.size // 2 + 1

    def hertz(self, rate: int = RATE) -> Float[np.ndarray, " bins"]:
        """List the bins' frequencies.

        Args:
            rate: The sample rate in Hz.

        Returns:
            The frequencies in Hz, of shape `[bins]`.
        """
        return np.fft.rfftfreq(self.size, 1 / rate)

    def frames(self, samples: Any) -> Any:
        """Count the frames of a signal. Every sample lies between two frames' centres.

        Args:
            samples: The signal's length, as a whole number or an array of them.

        Returns:
            The number of frames that `stft` gives.
        """
        return 1 + (samples + self.hop - 1) // self.hop

    def taper(self) -> Float[np.ndarray, " size"]:
        """Make the periodic Hann window.

        Returns:
            The window, centred among zeros, of shape `[size]`.
        """
        before = (self.size - self.window) // 2
        hann = np.hanning(self.window + 1)[:-1].astype(np.float32)
        return np.pad(hann, (before, self.size - self.window - before))


GRID = Grid()
"""Ming and Crookes's analysis: 25 ms every 10 ms."""

HALF_OVERLAP = Grid(window=512, hop=256)
"""32 ms every 16 ms. The masks use it, since Zhan et al. do not give their analysis."""


def stft(
    audio: Float[ArrayLike, " samples"], grid: Grid = GRID, *, xp: ModuleType = jnp
) -> Complex[Array, "frames bins"]:
    """Compute the short-time Fourier transform of a signal, taken to be zero outside its ends.

    Args:
        audio: Mono, of shape `[samples]`.
        grid: The frames' length and hop.
        xp: Pass `numpy` to compute on the host, where a new length compiles nothing.

    Returns:
        The complex spectrum, of shape `[frames, bins]`.
    """
    (samples,) = np.shape(audio)
    frames = grid.frames(samples)
    spans = -(-grid.size // grid.hop)
    after = (frames + spans) * grid.hop - grid.size // 2 - samples
    hops = xp.pad(audio, (grid.size // 2, after)).reshape(-1, grid.hop)
    windows = xp.concatenate([hops[i : i + frames] for i in range(spans)], axis=1)
    return windowed_dft(windows[:, : grid.size], grid, xp=xp)


def windowed_dft(
    windows: Float[ArrayLike, "frames size"], grid: Grid = GRID, *, xp: ModuleType = jnp
) -> Complex[Array, "frames bins"]:
    """`stft`, for frames that are cut already."""
    return xp.fft.rfft(windows * grid.taper())


def istft(
    spectrum: Complex[Array, "frames bins"],
    samples: int,
    grid: Grid = GRID,
    *,
    xp: ModuleType = jnp,
) -> Float[Array, " samples"]:
    """Invert `stft` by weighted overlap-add, which is the least-squares inverse.

    Args:
        spectrum: A complex spectrum, of shape `[frames, bins]`.
        samples: The length of the signal that was transformed. It is static under `jit`.
        grid: The frames that `stft` was given.
        xp: Pass `numpy` to compute on the host, as for `stft`.

    Returns:
        The signal, of shape `[samples]`.
    """
    taper = xp.asarray(grid.taper())
    windows = xp.fft.irfft(spectrum, grid.size) * taper
    kept = slice(grid.size // 2, grid.size // 2 + samples)
    weight = overlap_add(xp.broadcast_to(taper**2, windows.shape), grid.hop, xp=xp)
    return overlap_add(windows, grid.hop, xp=xp)[kept] / weight[kept]


def overlap_add(
    windows: Float[Array, "count width ..."], hop: int, *, xp: ModuleType = jnp
) -> Float[Array, "total ..."]:
    """Sum windows that start `hop` apart. The result may end in zeros, up to a whole hop."""
    count, width, *rest = windows.shape
    spans = -(-width // hop)
    untouched = [(0, 0)] * len(rest)
    padded = xp.pad(windows, [(0, 0), (0, spans * hop - width), *untouched])
    hops = padded.reshape(count, spans, hop, *rest)
    shifted = [xp.pad(hops[:, i], [(i, spans - 1 - i), (0, 0), *untouched]) for i in range(spans)]
    return sum(shifted[1:], shifted[0]).reshape(-1, *rest)


def power(spectrum: Complex[Array, "..."]) -> Float[Array, "..."]:
    """Compute the squared magnitude, with a finite gradient at zero.

    Args:
        spectrum: A complex array of any shape.

    Returns:
        A real array of the same shape.
    """
    return spectrum.real**2 + spectrum.imag**2


def neighbour_mean(values: Float[Array, "frames bins"]) -> Float[Array, "frames bins"]:
    """The mean of the frames before and after each one, the ends repeated."""
    padded = jnp.concatenate([values[:1], values, values[-1:]])
    return (padded[:-2] + padded[2:]) / 2
