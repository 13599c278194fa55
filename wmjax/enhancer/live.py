"""The pure core of a live stream: one hop of samples in, and one out.

Nothing is resampled. At any rate a frame lasts as long as the method's does at 16 kHz, so its
lowest bins are the method's bins, and the delay is one frame.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.enhancer import linking, treble
from wmjax.signal.frames import select
from wmjax.signal.stft import RATE, Grid, power, windowed_dft

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Complex, Float

    from wmjax.methods.method import Causal

LOUDEST = 2.0**32
"""The greatest sample. Its powers are still far from float32's limit."""

_PARTS = 4
_OFFSET_SECONDS = 1.0
_TINY = 1e-30


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings:
    """A method's causal form, settings and frames at 16 kHz, and the stream that it runs on."""

    causal: Causal
    method: Any
    inner: Grid
    rate: int
    channels: int
    strength: float = 1.0

    @property
    def grid(self) -> Grid:
        """The method's frames, at the stream's rate."""
        hop = round(self.inner.hop * self.rate / RATE)
        window, size = (hop * n // self.inner.hop for n in (self.inner.window, self.inner.size))
        return Grid(window, hop, size)


class State(NamedTuple):
    """All that a stream remembers. Nothing in it counts or sums without bound.

    Attributes:
        method: The method's own state, for each channel.
        input: The samples that the next frame shares with earlier ones.
        output: What earlier frames add to those samples.
        offset: The running mean of the input, which is its DC offset.
        weight: How much sound `offset` rests on, from 0 to 1.
        likeness: What `linking` knows of the channels.
        treble: The noise above 8 kHz, for each channel.
    """

    method: Any
    input: Float[Array, "channels overlap"]
    output: Float[Array, "channels overlap"]
    offset: Float[Array, " channels"]
    weight: Float[Array, " channels"]
    likeness: linking.State
    treble: treble.State


def init(settings: Settings, params: Any) -> State:
    """The state before the first sample."""
    channels, grid = settings.channels, settings.grid
    method = jax.vmap(lambda: settings.causal.init(settings.method, params), axis_size=channels)()
    overlap, each = jnp.zeros((channels, grid.size - grid.hop)), jnp.zeros(channels)
    bins = settings.inner.bins
    above = jax.vmap(lambda: treble.init(max(grid.bins - bins, 0)), axis_size=channels)()
    return State(method, overlap, overlap, each, each, linking.init(channels, bins), above)


def step(
    settings: Settings, params: Any, state: State, samples: Float[ArrayLike, "hop channels"]
) -> tuple[State, Float[Array, "hop channels"]]:
    """Take `grid.hop` samples, and return those of `grid.size - grid.hop` before, enhanced.

    It cannot raise under `jit`, so a NaN or a sample beyond `LOUDEST` counts as zero.
    """
    grid, inner = settings.grid, settings.inner
    samples = jnp.asarray(samples, state.input.dtype).T
    frame = jnp.concatenate([state.input, jnp.where(abs(samples) <= LOUDEST, samples, 0)], 1)
    sound = _sounding(frame)
    offset, weight = _follow_offset(settings, state, frame, sound)
    spectrum = windowed_dft((frame - offset[:, None]) * sound, grid)

    # Only the later half counts: a clip starts with a half-empty frame, which a network expects.
    usable = sound[:, -2 * (grid.size // _PARTS) :].all(1)
    low = _resized(spectrum, inner.bins) * (inner.size / grid.size)
    advance = functools.partial(_advance, settings, params)
    method, enhanced = jax.vmap(advance)(state.method, low, usable)
    likeness, gain = linking.step(state.likeness, low, enhanced, inner.hop / RATE)

    above, gain = jax.vmap(functools.partial(_whole_band, settings))(state.treble, spectrum, gain)

    output = jnp.fft.irfft(spectrum * gain, grid.size) * _synthesis_taper(grid)
    output += jnp.pad(state.output, [(0, 0), (0, grid.hop)])
    ceiling = jnp.maximum(abs(frame).max(), 1)
    done = jnp.clip(output[:, : grid.hop], -ceiling, ceiling)
    done = settings.strength * done + (1 - settings.strength) * frame[:, : grid.hop]
    kept = frame[:, grid.hop :], output[:, grid.hop :]
    return State(method, *kept, offset, weight, likeness, above), done.T


def _sounding(frame: Float[Array, "channels size"]) -> Bool[Array, "channels size"]:
    """Mark the samples outside digital silence, which is a quarter of a frame at one value."""
    parts = jnp.array_split(frame, _PARTS, 1)
    varying = [
        (part != part[:, :1]).any(1, keepdims=True).repeat(part.shape[1], 1) for part in parts
    ]
    return jnp.concatenate(varying, 1)


def _follow_offset(
    settings: Settings, state: State, frame: Array, sound: Array
) -> tuple[Float[Array, " channels"], Float[Array, " channels"]]:
    taper = settings.grid.taper()
    pace = settings.grid.hop / settings.rate / _OFFSET_SECONDS
    shares = sound * (pace * taper / taper.sum())[None]
    weight = state.weight + shares.sum(1) * (1 - state.weight)
    change = jnp.sum(shares * (frame - state.offset[:, None]), 1)
    return state.offset + change / (weight + _TINY), weight


def _advance(
    settings: Settings, params: Any, state: Any, spectrum: Array, usable: Array
) -> tuple[Any, Complex[Array, " bins"]]:
    """The method's step. A frame that ends in digital silence is not `usable`, and leaves no trace.

    A tracker would take it for the noise floor. The state may then be old, so no bin may grow.
    """
    new, enhanced = settings.causal.step(settings.method, params, state, spectrum)
    capped = enhanced * _fall(power(spectrum), power(enhanced))
    return select(usable, (new, enhanced), (state, capped))


def _whole_band(
    settings: Settings, state: treble.State, spectrum: Complex[Array, " bins"], gain: Array
) -> tuple[treble.State, Complex[Array, " bins"]]:
    """Cut the method's gain to the stream's bins, or extend it."""
    if len(spectrum) <= len(gain):
        return state, gain[: len(spectrum)]
    powers, octave = power(spectrum), slice(len(gain) // 2, len(gain))
    below = _fall(power(spectrum[octave] * gain[octave]).sum(), powers[octave].sum())
    state, above = treble.step(state, powers[len(gain) :], below, settings.inner.hop / RATE)
    return state, jnp.concatenate([gain, above])


def _fall(after: Array, before: Array) -> Array:
    """The gain, at most one, that takes the power `before` to `after`."""
    return jnp.sqrt(jnp.minimum(after, before) / (before + _TINY))


def _resized(
    spectrum: Complex[Array, "channels own"], bins: int
) -> Complex[Array, "channels bins"]:
    return jnp.pad(spectrum[:, :bins], [(0, 0), (0, max(bins - spectrum.shape[1], 0))])


def _synthesis_taper(grid: Grid) -> Float[np.ndarray, "1 size"]:
    """The taper, over the sum of the squares of all that overlap, as in `istft`."""
    taper, phase = grid.taper(), np.arange(grid.size) % grid.hop
    return (taper / np.bincount(phase, taper**2)[phase]).astype(np.float32)[None]
