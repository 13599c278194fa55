"""A live stream in blocks of any size, and a whole recording run as such a stream."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import numbers
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from wmjax.enhancer import live
from wmjax.enhancer.choice import Choice, identity, method_for, params_for
from wmjax.errors import InputError
from wmjax.files.cache import cache_compilations
from wmjax.files.samples import as_samples, check_limits
from wmjax.methods.table import LIVE_NAMES

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from wmjax.methods.method import Method


def configure(
    rate: int, channels: int, method: str | Method | None, params: Any
) -> tuple[live.Settings, Any]:
    """Check these arguments of `Stream`, and return the settings and parameters of `live.step`."""
    for name, count in (("sample rate", rate), ("count of channels", channels)):
        if not isinstance(count, numbers.Real) or count % 1 or count < 1:
            raise InputError(f"stream: the {name} must be a whole number over 0, not {count!r}")
    check_limits("stream", rate, channels, 0)
    found = method_for(LIVE_NAMES[0] if method is None and params is None else method, params)
    if found.causal is None:
        raise InputError(f"{found.name} cannot run live; choose from {', '.join(LIVE_NAMES)}")
    params = params_for(params, found)
    inner = found.causal.grid(found.settings, params)
    return live.Settings(found.causal, found.settings, inner, int(rate), int(channels)), params


class Stream:
    """Remove noise from speech as it arrives. A stream is compiled when it is made.

    Args:
        rate: The sample rate in Hz.
        channels: The number of channels. Those that hold the same talker share a gain.
        method: "live", "omlsa", "mask2d", or a `Method` with a `causal` form. None is the method
            that `params` are for, or else "live".
        params: The method's parameters or their file. None is the shipped parameters.
        strength: From 0, the delayed input, to 1, the method's full effect.

    Attributes:
        delay (int): The number of samples by which the output lags the input.
        hop (int): The number of samples that `wmjax.enhancer.live.step` takes.
        params (Any): The parameters for that step.
        state (live.State): The state after the latest step.
    """

    _hops = 1
    """The hops that are gathered for each call of the compiled program."""

    def __init__(
        self,
        rate: int,
        channels: int = 1,
        method: str | Method | None = None,
        params: Any = None,
        strength: float = 1.0,
    ) -> None:
        self.strength = strength
        settings, self.params = configure(rate, channels, method, params)
        self._settings, grid = settings, settings.grid
        cache_compilations()
        self.hop, self.delay = self._hops * grid.hop, grid.size + (self._hops - 1) * grid.hop
        choice = Choice((settings, identity(self.params)), (settings, self.params))
        self._start, self._step = _compiled(choice, self._hops)
        self._like = np.empty((0,) if channels == 1 else (0, int(channels)), np.float32)
        self._restart()

    @property
    def strength(self) -> float:
        """It may be set at any time. The output fades to the new value within a frame."""
        return self._strength

    @strength.setter
    def strength(self, strength: float) -> None:
        if not 0 <= strength <= 1:
            raise InputError(f"the strength must lie between 0 and 1, not {strength}")
        self._strength = float(strength)

    @property
    def settings(self) -> live.Settings:
        """The static settings for `wmjax.enhancer.live.step`, at the present strength."""
        return dataclasses.replace(self._settings, strength=self.strength)

    def process(self, block: ArrayLike) -> np.ndarray:
        """Enhance the next block. A block that is refused leaves the stream as it was.

        Args:
            block: Any number of samples, of shape `[samples]` or `[samples, channels]`. Integers
                are PCM, and floats have full scale at 1.

        Returns:
            Enhanced samples in the shape of `block`, which lag it by `delay`. They are float64 for
            float64, and otherwise float32.
        """
        samples = self._checked(block)
        done = self._advance(samples.reshape(-1, self._settings.channels))
        self._like = np.empty_like(samples[:0])
        return self._shaped(done)

    def flush(self) -> np.ndarray:
        """End the stream. The next block starts a new one.

        Returns:
            The last `delay` samples, with the channels and the type that `process` last returned.
        """
        # Zeros would turn a DC offset into a click.
        last = self._waiting[-1:] if len(self._waiting) else np.asarray(self.state.input).T[-1:]
        tail = self._advance(last.repeat(self.delay, 0))
        self._restart()
        return self._shaped(tail)

    def _restart(self) -> None:
        self.state, self._applied = self._start, self.strength
        self._ready = np.zeros((self.hop, self._settings.channels), np.float32)
        self._waiting = self._ready[:0]

    def _advance(self, samples: np.ndarray) -> np.ndarray:
        """One compiled step serves every hop, so the cutting cannot change a bit of the result."""
        waiting = np.concatenate([self._waiting, samples], dtype=np.float32)
        state, ready, whole = self.state, [self._ready], len(waiting) // self.hop * self.hop
        for start in range(0, whole, self.hop):
            fade = np.array([self._applied, strength := self.strength], np.float32)
            state, enhanced = self._step(state, waiting[start : start + self.hop], fade)
            self._applied = strength
            ready.append(np.asarray(enhanced))
        done = np.concatenate(ready)
        self.state = state
        self._waiting, self._ready = waiting[whole:].copy(), done[len(samples) :].copy()
        return done[: len(samples)]

    def _shaped(self, samples: np.ndarray) -> np.ndarray:
        return samples.astype(self._like.dtype).reshape(-1, *self._like.shape[1:])

    def _checked(self, block: ArrayLike) -> np.ndarray:
        if isinstance(block, bytes | bytearray | memoryview):
            raise InputError('audio: expected an array, such as numpy.frombuffer(data, "<i2")')
        try:
            given = np.asarray(block)
        except ValueError as error:
            raise InputError("audio: its rows differ in length") from error
        channels = self._settings.channels
        if given.shape[1:] != (channels,) and (given.ndim, channels) != (1, 1):
            wanted = "(samples,)" if channels == 1 else f"(samples, {channels})"
            raise InputError(f"audio: expected {wanted}, not the shape {given.shape}")
        # `as_samples` guesses their width from the loudest, which would change with the block.
        if given.dtype == np.int64 and np.abs(given).max(initial=0) > 2**15:
            raise InputError("audio: Python's integers are taken for 16-bit PCM; pass int32")
        samples = as_samples(given.ravel(), self._settings.rate)
        if np.abs(samples).max(initial=0) > live.LOUDEST:
            raise InputError(f"audio: holds samples beyond {live.LOUDEST:.0e}; full scale is 1")
        return samples.reshape(given.shape)


class _Gathering(Stream):
    """A stream that nobody waits for. It trades delay for fewer calls."""

    _hops = 16


def stream_recording(
    blocks: Iterable[np.ndarray],
    rate: int,
    method: str | Method | None = None,
    params: Any = None,
    strength: float = 1.0,
) -> Iterator[np.ndarray]:
    """Run a causal method over a whole recording, in bounded memory.

    Args:
        blocks: Floats of any length: samples, or samples by channels.
        rate, method, params, strength: As for `Stream`.

    Yields:
        What a `Stream` gives, to rounding, with its delay taken out. The blocks are cut at other
        places than the input's, and are as long in all.
    """
    pieces = (block[at : at + rate] for block in blocks for at in range(0, len(block), rate))
    if (first := next(pieces, None)) is None:
        return
    stream = _Gathering(rate, first[0].size, method, params, strength)
    early = stream.delay
    for piece in itertools.chain([first], pieces, [None]):
        done = stream.flush() if piece is None else stream.process(piece)
        if len(done) > early:
            yield done[early:]
        early = max(early - len(done), 0)


@functools.lru_cache(maxsize=8)
def _compiled(choice: Choice, hops: int) -> tuple[live.State, Callable[..., tuple[Any, jax.Array]]]:
    """The first state, and a scan of the step over `hops` hops that fades between two strengths.

    With the weights as constants, it takes a third less time.
    """
    settings, params = choice.arguments
    step = functools.partial(live.step, settings, jax.device_get(params))
    shape = hops, settings.grid.hop, settings.channels
    rise = np.sin(np.linspace(0, np.pi / 2, hops * shape[1], dtype=np.float32)) ** 2

    @jax.jit
    def run(state: live.State, samples: jax.Array, fade: jax.Array) -> tuple[live.State, jax.Array]:
        strengths = fade[0] + (fade[1] - fade[0]) * rise.reshape(hops, -1)
        inputs = samples.reshape(shape), strengths
        state, enhanced = jax.lax.scan(lambda state, each: step(state, *each), state, inputs)
        return state, enhanced.reshape(samples.shape)

    start = jax.jit(live.init)(settings, params)
    silence = np.zeros((len(rise), settings.channels), np.float32)
    jax.block_until_ready(run(start, silence, np.ones(2, np.float32)))
    return start, run
