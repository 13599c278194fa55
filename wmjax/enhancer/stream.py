"""A live stream, in blocks of any size."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable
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


class Stream:
    """Remove noise from speech as it arrives. It is compiled when it is made.

    Args:
        rate: In Hz.
        channels: Those that hold the same talker share a gain.
        method: "live", "omlsa", "mask2d", or a `Method` with a `causal` form. None is the one
            that `params` are for, or else "live".
        params: The method's parameters or their file; None is the shipped ones.
        strength: From 0, the input delayed, to 1, the method's full effect.

    Attributes:
        delay: The samples by which the output lags the input.
        settings, params, state: The arguments of `wmjax.enhancer.live.step`.
        hop: The samples that it takes.
    """

    def __init__(
        self,
        rate: int,
        channels: int = 1,
        method: str | Method | None = None,
        params: Any = None,
        strength: float = 1.0,
    ) -> None:
        for name, count in (("sample rate", rate), ("count of channels", channels)):
            if not isinstance(count, numbers.Real) or count % 1 or count < 1:
                raise InputError(f"stream: the {name} must be a whole number over 0, not {count!r}")
        check_limits("stream", rate, channels, 0)
        if not 0 <= strength <= 1:
            raise InputError(f"the strength must lie between 0 and 1, not {strength}")
        found = method_for(LIVE_NAMES[0] if method is None and params is None else method, params)
        if found.causal is None:
            raise InputError(f"{found.name} cannot run live; choose from {', '.join(LIVE_NAMES)}")
        cache_compilations()
        self.params = params_for(params, found)
        inner = found.causal.grid(found.settings, self.params)
        self.settings = live.Settings(
            found.causal, found.settings, inner, int(rate), int(channels), float(strength)
        )
        self.hop, self.delay = self.settings.grid.hop, self.settings.grid.size
        arguments = self.settings, self.params
        self._start, self._step = _compiled(
            Choice((self.settings, identity(self.params)), arguments)
        )
        self._like = np.empty((0,) if channels == 1 else (0, int(channels)), np.float32)
        self._restart()

    def process(self, block: ArrayLike) -> np.ndarray:
        """Take samples, or samples by channels, and return as many, from `delay` before.

        Integers are PCM, and floats have full scale at 1. It returns float64 for float64, and
        otherwise float32. A block that is refused leaves the stream as it was.
        """
        samples = self._checked(block)
        done = self._advance(samples.reshape(-1, self.settings.channels))
        self._like = np.empty_like(samples[:0])
        return self._shaped(done)

    def flush(self) -> np.ndarray:
        """Return the last `delay` samples. The next block starts a new stream."""
        # Zeros would turn a DC offset into a click.
        last = self._waiting[-1:] if len(self._waiting) else np.asarray(self.state.input).T[-1:]
        tail = self._advance(last.repeat(self.delay, 0))
        self._restart()
        return self._shaped(tail)

    def _restart(self) -> None:
        self.state = self._start
        self._ready = np.zeros((self.hop, self.settings.channels), np.float32)
        self._waiting = self._ready[:0]

    def _advance(self, samples: np.ndarray) -> np.ndarray:
        """One compiled step serves every hop, so the cutting cannot change a bit of the result."""
        waiting = np.concatenate([self._waiting, samples], dtype=np.float32)
        state, ready, whole = self.state, [self._ready], len(waiting) // self.hop * self.hop
        for start in range(0, whole, self.hop):
            state, enhanced = self._step(state, waiting[start : start + self.hop])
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
        channels = self.settings.channels
        if given.shape[1:] != (channels,) and (given.ndim, channels) != (1, 1):
            wanted = "(samples,)" if channels == 1 else f"(samples, {channels})"
            raise InputError(f"audio: expected {wanted}, not the shape {given.shape}")
        # `as_samples` guesses their width from the loudest, which would change with the block.
        if given.dtype == np.int64 and np.abs(given).max(initial=0) > 2**15:
            raise InputError("audio: Python's integers are taken for 16-bit PCM; pass int32")
        samples = as_samples(given.ravel(), self.settings.rate)
        if np.abs(samples).max(initial=0) > live.LOUDEST:
            raise InputError(f"audio: holds samples beyond {live.LOUDEST:.0e}; full scale is 1")
        return samples.reshape(given.shape)


@functools.lru_cache(maxsize=8)
def _compiled(choice: Choice) -> tuple[live.State, Callable[..., tuple[live.State, jax.Array]]]:
    """The first state, and the step. With the weights as constants, it takes a third less time."""
    settings, params = choice.arguments
    start = jax.jit(live.init)(settings, params)
    step = jax.jit(functools.partial(live.step, settings, jax.device_get(params)))
    jax.block_until_ready(step(start, np.zeros((settings.grid.hop, settings.channels), np.float32)))
    return start, step
