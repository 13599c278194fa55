"""The masks of a recording of any length, piece by piece, in constant memory."""

from __future__ import annotations

import functools
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from wmjax.presence.markov import Presence, binary_mask
from wmjax.signal.frames import SILENCE
from wmjax.signal.stft import Grid, power, stft

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from jaxtyping import Array, Bool, Float

    from wmjax.presence.masks import Tracker

PIECE = 512
"""The frames in a piece."""
CONTEXT = 128
"""The frames on each side of a piece that its Viterbi decoding sees. Paths merge within a few."""


class Masks(NamedTuple):
    """The masks of one piece of a recording.

    Attributes:
        soft: The probability of speech, of shape `[frames, bins]`.
        binary: True where the best path of states has speech, of the same shape.
    """

    soft: Float[np.ndarray, "frames bins"]
    binary: Bool[np.ndarray, "frames bins"]


def stream_masks(
    tracker: Tracker, params: Any, read: Callable[[], Iterable[np.ndarray]]
) -> Iterator[Masks]:
    """Compute the masks of a recording of any length, from its channels' mean power.

    Args:
        tracker: The mask, such as one from `MASKS`.
        params: Its tunable parameters.
        read: Returns float32 blocks of shape `[samples, channels]`, at 16 kHz and with an RMS near
            one. It is called twice, because the model is fitted before any frame is judged.

    Yields:
        The `Masks` of each piece of 512 frames. The last piece may be shorter.
    """
    grid = tracker.settings.grid
    state = _init(tracker, params, _first_sounds(spectra(read(), grid)))
    even: Any = np.full((CONTEXT, 2, grid.bins), 0.5, np.float32)
    nothing = Presence(0 * even[:, 0], 0 * even[:, 0], 0 * even[:, 0], even)

    def reports() -> Iterator[tuple[Presence, int]]:
        nonlocal state
        for piece in spectra(read(), grid):
            state, presence = _advance(tracker, params, state, _whole(piece))
            yield jax.tree.map(np.array, presence), len(piece)

    pieces = chain(reports(), [(nothing, 0)])
    before, (now, count) = nothing, next(pieces)
    now.to_speech[0] = 0.5  # No frame comes before the first.
    for after, next_count in pieces:
        around = jax.tree.map(_with_context, before, now, after)
        yield Masks(np.asarray(now.soft)[:count], np.asarray(_decode(around))[CONTEXT:][:count])
        before, now, count = now, after, next_count


def spectra(blocks: Iterable[np.ndarray], grid: Grid) -> Iterator[Float[np.ndarray, "frames bins"]]:
    """Compute a long recording's power spectrogram in pieces, averaged over its channels.

    Args:
        blocks: The recording, in blocks of shape `[samples, channels]`.
        grid: The frames of the STFT.

    Returns:
        An iterator over arrays of shape `[512, bins]`. The last may have fewer frames.
    """
    return (piece.mean(0) for piece in channel_spectra(blocks, grid))


def channel_spectra(
    blocks: Iterable[np.ndarray], grid: Grid
) -> Iterator[Float[np.ndarray, "channels frames bins"]]:
    """Compute each channel's power spectrogram in pieces.

    Args:
        blocks: The recording, in blocks of shape `[samples, channels]`.
        grid: The frames of the STFT.

    Yields:
        Arrays of shape `[channels, 512, bins]`. The last may have fewer frames.
    """
    margin = -(-grid.size // 2 // grid.hop) * grid.hop
    stride, held = PIECE * grid.hop, None

    def transform(samples: np.ndarray) -> np.ndarray:
        padded = np.pad(samples, [(0, stride + 2 * margin - len(samples)), (0, 0)])
        powers = np.stack([_power(channel, grid) for channel in padded.T])
        return powers[:, margin // grid.hop :][:, :PIECE]

    for block in blocks:
        held = np.pad(block, [(margin, 0), (0, 0)]) if held is None else np.vstack([held, block])
        while len(held) >= stride + 2 * margin:
            yield transform(held[: stride + 2 * margin])
            held = held[stride:]
    if held is None:
        held = np.zeros((margin, 1), np.float32)
    for left in range(grid.frames(len(held) - margin), 0, -PIECE):
        yield transform(held)[:, :left]
        held = held[stride:]


def _first_sounds(pieces: Iterable[np.ndarray]) -> np.ndarray:
    """The first piece's worth of frames, once each digital silence is cut to one frame."""
    kept: list[np.ndarray] = []
    audible = np.zeros(1, bool)
    for piece in pieces:
        audible = np.append(audible[-1], piece.max(1) > SILENCE)
        kept.extend(piece[audible[1:] | audible[:-1]])
        if len(kept) >= PIECE:
            break
    return _whole(np.array(kept[:PIECE], np.float32).reshape(-1, piece.shape[1]))


def _whole(piece: np.ndarray) -> np.ndarray:
    return np.pad(piece, [(0, PIECE - len(piece)), (0, 0)])


def _with_context(before: np.ndarray, now: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.concatenate([before[-CONTEXT:], now, after[:CONTEXT]])


@jax.jit
def _power(audio: Array, grid: Grid) -> Array:
    return power(stft(audio, grid))


@functools.partial(jax.jit, static_argnames="tracker")
def _init(tracker: Tracker, params: Any, piece: Array) -> Any:
    return tracker.init(tracker.settings, params, piece)


@functools.partial(jax.jit, static_argnames="tracker")
def _advance(tracker: Tracker, params: Any, state: Any, piece: Array) -> tuple[Any, Presence]:
    return jax.lax.scan(functools.partial(tracker.step, tracker.settings, params), state, piece)


_decode = jax.jit(binary_mask)
