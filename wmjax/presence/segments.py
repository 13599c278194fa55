"""When there is speech, from how much of each frame an enhancer kept."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.signal.stft import Grid

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from jaxtyping import Array, ArrayLike, Bool, Float

GRID = Grid(window=512, hop=160)
"""The window fills the DFT, so that a DC offset stays below the lowest octave."""
REACH = 500
"""The frames on each side in which the loudest speech is sought."""

_OCTAVES = (3, 8, 16, 32, 64, 128, 257)  # Their edges, in bins: 94 Hz, 250 Hz, and so on to 8 kHz.
_LEAST_SURE = 3
_TINY = 1e-30


class Params(NamedTuple):
    """Thresholds, in dB.

    Attributes:
        likely: The mean gain of the octaves above which a frame may hold speech.
        sure: That above which it does.
        depth: Speech lies no further than this below the loudest enhanced frame nearby.
    """

    likely: ArrayLike = -18.0
    sure: ArrayLike = -4.5
    depth: ArrayLike = 37.0


class Evidence(NamedTuple):
    """Each frame's mean power gain, and the power that is left."""

    gain: Float[Array, "channels frames"]
    power: Float[Array, "channels frames"]


class Marks(NamedTuple):
    likely: Bool[Array | np.ndarray, " frames"]
    sure: Bool[Array | np.ndarray, " frames"]


def evidence(
    noisy: Float[Array, "channels frames bins"], enhanced: Float[Array, "channels frames bins"]
) -> Evidence:
    """From two power spectrograms on `GRID`. Each octave counts alike, as noise may fill a few."""
    before, after = (
        jnp.stack([each[..., low:high].sum(-1) for low, high in itertools.pairwise(_OCTAVES)])
        for each in (noisy, enhanced)
    )
    return Evidence(jnp.mean(jnp.minimum(after, before) / (before + _TINY), 0), after.sum(0))


def mark(params: Params, found: Evidence) -> Marks:
    """Mark the frames in which any channel holds speech."""
    loudest = jax.lax.reduce_window(
        found.power, -np.inf, jax.lax.max, (1, 2 * REACH + 1), (1, 1), "SAME"
    )
    loud = found.power * 10 ** (params.depth / 10) > loudest
    likely, sure = (loud & (found.gain > 10 ** (db / 10)) for db in (params.likely, params.sure))
    return Marks(likely.any(0), sure.any(0))


def join(pieces: Iterable[Marks], pause: int) -> Iterator[tuple[int, int]]:
    """Yield each segment's first frame, and the one after its last.

    A segment is likely frames with gaps of under `pause`, of which at least three are sure.
    """
    first = stop = count = offset = 0
    for likely, sure in pieces:
        edges = np.flatnonzero(np.diff(likely, prepend=False, append=False))
        for start, end in edges.reshape(-1, 2).tolist():
            if not stop or offset + start - stop >= max(pause, 1):
                if count >= _LEAST_SURE:
                    yield first, stop
                first, count = offset + start, 0
            stop, count = offset + end, count + int(sure[start:end].sum())
        offset += len(likely)
    if count >= _LEAST_SURE:
        yield first, stop
