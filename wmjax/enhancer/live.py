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

from wmjax.enhancer import high_band, linking
from wmjax.signal.frames import select
from wmjax.signal.stft import RATE, Grid, power, windowed_dft

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Complex, Float

    from wmjax.methods.method import Causal

LOUDEST = 2.0**32
"""The greatest sample. Its powers are still far from float32's limit."""

_OFFSET_SECONDS = 1.0
_TINY = 1e-30


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings:
    """The static settings of a stream. Take them from `Stream.settings`.

    Attributes:
        causal: The method's causal form.
        method: The method's own settings.
        inner: The method's frames at 16 kHz.
        rate: The stream's sample rate in Hz.
        channels: The stream's number of channels.
        strength: From 0, the delayed input, to 1, the method's full effect.
    """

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
        method: The leaves of the method's own state, for each channel. As a plain list, they
            serialize whatever types the method uses.
        input: The samples that the next frame shares with earlier ones.
        output: What earlier frames add to those samples.
        offset: The running mean of the input, which is its DC offset.
        weight: How much sound `offset` rests on, from 0 to 1.
        likeness: What `linking` knows of the channels.
        high_band: The noise above 8 kHz, for each channel.
    """

    method: list[Array]
    input: Float[Array, "channels overlap"]
    output: Float[Array, "channels overlap"]
    offset: Float[Array, " channels"]
    weight: Float[Array, " channels"]
    likeness: linking.State
    high_band: high_band.State


for _kind in (State, linking.State, high_band.State):
    jax.export.register_namedtuple_serialization(_kind, serialized_name=f"{_kind.__module__}.State")


def init(settings: Settings, params: Any) -> State:
    """Make a stream's state before its first sample.

    Args:
        settings: The `settings` of a `Stream`.
        params: The method's parameters, such as the `params` of that `Stream`.

    Returns:
        The state for `step`, a pytree of arrays.
    """
    channels, grid = settings.channels, settings.grid
    method = jax.vmap(lambda: settings.causal.init(settings.method, params), axis_size=channels)()
    overlap, each = jnp.zeros((channels, grid.size - grid.hop)), jnp.zeros(channels)
    bins = settings.inner.bins
    above = jax.vmap(lambda: high_band.init(max(grid.bins - bins, 0)), axis_size=channels)()
    likeness = linking.init(channels, bins)
    return State(jax.tree.leaves(method), overlap, overlap, each, each, likeness, above)


def step(
    settings: Settings,
    params: Any,
    state: State,
    samples: Float[ArrayLike, "hop channels"],
    strength: Float[ArrayLike, "..."] | None = None,
) -> tuple[State, Float[Array, "hop channels"]]:
    """Enhance one hop of a stream. It is pure, and works under `jit` and `vmap`.

    Args:
        settings: The `settings` of a `Stream`.
        params: The method's parameters.
        state: The result of `init`, or of the step before.
        samples: The next `settings.grid.hop` samples, of shape `[hop, channels]`. The step cannot
            raise under `jit`, so a NaN or a sample beyond `LOUDEST` counts as zero.
        strength: Takes the place of `settings.strength`, and may be traced. It is one number, or
            one for each sample of the hop.

    Returns:
        The next state, and enhanced samples of the same shape that lag by `grid.size - grid.hop`.
    """
    grid, inner = settings.grid, settings.inner
    samples = jnp.asarray(samples, state.input.dtype).T
    frame = jnp.concatenate([state.input, jnp.where(abs(samples) <= LOUDEST, samples, 0)], 1)
    sound, usable = _sounding(frame)
    offset, weight = _follow_offset(settings, state, frame, sound)
    spectrum = windowed_dft((frame - offset[:, None]) * sound, grid)

    low = _resized(spectrum, inner.bins) * (inner.size / grid.size)
    advance = functools.partial(_advance, settings, params)
    method, enhanced = jax.vmap(advance)(state.method, low, usable)
    likeness, gain = linking.step(state.likeness, low, enhanced, inner.hop / RATE)

    whole_band = jax.vmap(functools.partial(_whole_band, settings))
    above, gain = whole_band(state.high_band, spectrum, gain)

    output = jnp.fft.irfft(spectrum * gain, grid.size) * _synthesis_taper(grid)
    output += jnp.pad(state.output, [(0, 0), (0, grid.hop)])
    ceiling = jnp.maximum(abs(frame).max(), 1)
    done = jnp.clip(output[:, : grid.hop], -ceiling, ceiling)
    share = jnp.reshape(settings.strength if strength is None else strength, (1, -1))
    done = share * done + (1 - share) * frame[:, : grid.hop]
    kept = frame[:, grid.hop :], output[:, grid.hop :]
    return State(method, *kept, offset, weight, likeness, above), done.T


def _sounding(
    frame: Float[Array, "channels size"],
) -> tuple[Bool[Array, "channels size"], Bool[Array, " channels"]]:
    """Mark the samples outside digital silence, which is a quarter of a frame at one value.

    Also say whether the frame is usable. Only its later half counts for that, because a clip
    starts with a half-empty frame, which a network expects.
    """
    channels, size = frame.shape
    quarters = jnp.pad(frame, [(0, 0), (0, -size % 4)], "edge").reshape(channels, 4, -1)
    varying = quarters.max(2) > quarters.min(2)
    return varying.repeat(quarters.shape[2], 1)[:, :size], varying[:, 2:].all(1)


def _follow_offset(
    settings: Settings, state: State, frame: Array, sound: Array
) -> tuple[Float[Array, " channels"], Float[Array, " channels"]]:
    """The running mean of the samples that are `sound`, and the weight that it rests on."""
    # The frame's own taper would leave only rounding error in the first frame's lowest bin, and a
    # network hears that bin's phase.
    taper = np.bartlett(settings.grid.size + 1)[:-1].astype(np.float32)
    pace = settings.grid.hop / settings.rate / _OFFSET_SECONDS
    shares = sound * (pace * taper / taper.sum())[None]
    weight = state.weight + shares.sum(1) * (1 - state.weight)
    change = jnp.sum(shares * (frame - state.offset[:, None]), 1)
    return state.offset + change / (weight + _TINY), weight


def _advance(
    settings: Settings, params: Any, leaves: list[Array], spectrum: Array, usable: Array
) -> tuple[list[Array], Complex[Array, " bins"]]:
    """The method's step. A frame that ends in digital silence is not `usable`, and leaves no trace.

    A tracker would take it for the noise floor. The state may then be old, so no bin may grow.
    """
    start = jax.eval_shape(lambda: settings.causal.init(settings.method, params))
    state = jax.tree.unflatten(jax.tree.structure(start), leaves)
    new, enhanced = settings.causal.step(settings.method, params, state, spectrum)
    capped = enhanced * _fall(power(spectrum), power(enhanced))
    return select(usable, (jax.tree.leaves(new), enhanced), (leaves, capped))


def _whole_band(
    settings: Settings, state: high_band.State, spectrum: Complex[Array, " bins"], gain: Array
) -> tuple[high_band.State, Complex[Array, " bins"]]:
    """Cut the method's gain to the stream's bins, or extend it."""
    if len(spectrum) <= len(gain):
        return state, gain[: len(spectrum)]
    powers, octave = power(spectrum), slice(len(gain) // 2, len(gain))
    below = _fall(power(spectrum[octave] * gain[octave]).sum(), powers[octave].sum())
    state, above = high_band.step(state, powers[len(gain) :], below, settings.inner.hop / RATE)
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
