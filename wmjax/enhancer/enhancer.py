"""A method made ready for any recording."""

from __future__ import annotations

import copy
import functools
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from wmjax.enhancer.channels import enhance_channels
from wmjax.enhancer.choice import (
    NO_SAMPLE,
    NO_VOICE,
    Choice,
    choose_method,
    identity,
    method_for,
    params_for,
)
from wmjax.enhancer.context import Window, with_levels
from wmjax.enhancer.sample import CUT, MOST_SECONDS, voice_pieces
from wmjax.enhancer.windows import cross_faded, cut_windows, in_threads
from wmjax.errors import InputError
from wmjax.files.cache import cache_compilations
from wmjax.files.samples import as_samples, hold_peaks
from wmjax.signal.clip import pad
from wmjax.signal.stft import FULL_BAND_RATE, RATE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from wmjax.corpus.corpus import Corpus
    from wmjax.methods.method import Method


def enhance(
    audio: ArrayLike,
    sample_rate: int,
    method: str | Method | None = None,
    corpus: Corpus | str | os.PathLike[str] | None = None,
    params: Any = None,
    strength: float = 1.0,
    voice: ArrayLike | None = None,
) -> np.ndarray:
    """Remove noise from speech, at any sample rate, level and length.

    It cannot run under `jit`, `vmap` or `grad`; `denoise` can.

    Args:
        audio: An array of shape `[samples]` or `[samples, channels]`. Integers are PCM, and floats
            have full scale at 1.
        sample_rate: The sample rate in Hz.
        method: A name or a `Method`. None is the method that `params` are for, or else the default.
        corpus: A `Corpus` or its file, for a method that uses one. None is the starter corpus.
        params: The method's parameters or their file. None is the shipped parameters.
        strength: From 0, the untouched input, to 1, the method's full effect.
        voice: A sample of the one talker to keep, 5 s to 10 minutes long and at `sample_rate` too.

    Returns:
        Floats in the shape of `audio`. They are float64 for float64, and otherwise float32.
    """
    _refuse_tracers(audio, params, strength, voice)
    method = choose_method(method, params, voice is not None)
    choice = Choice((id(method), identity(corpus), identity(params)), (method, corpus, params))
    enhancer = _remembered(choice)
    if voice is not None:
        enhancer = enhancer.with_voice(voice, sample_rate)
    return enhancer(audio, sample_rate, strength)


class Enhancer:
    """A method with its corpus and parameters, prepared once for many recordings.

    Call it as a function. Threads may share it.

    Args:
        method: A name or a `Method`. None is the method that `params` are for, or else the default.
        corpus: A `Corpus` or its file, for a method that uses one. None is the starter corpus.
        params: The method's parameters or their file. None is the shipped parameters.
    """

    def __init__(
        self,
        method: str | Method | None = None,
        corpus: Corpus | str | os.PathLike[str] | None = None,
        params: Any = None,
    ) -> None:
        cache_compilations()
        self.method = method_for(method, params)
        self.params = params_for(params, self.method)
        self.prepared = None
        if self.method.prepare is not None:
            if corpus is None or isinstance(corpus, str | os.PathLike):
                from wmjax.corpus.store import load_corpus

                corpus = load_corpus(corpus)
            self.prepared = self.method.prepare(self.method.settings, self.params, corpus)

    def with_voice(
        self, sample: ArrayLike, sample_rate: int, *, name: object = "voice"
    ) -> Enhancer:
        """Tell an `Enhancer("voice")` which talker to keep.

        Args:
            sample: The talker's voice, of shape `[samples]` or `[samples, channels]`.
            sample_rate: The sample's rate in Hz.
            name: What errors and warnings call the sample.

        Returns:
            A copy of this `Enhancer` that keeps that talker.
        """
        if self.method.enrol is None:
            raise InputError(NO_VOICE.format(self.method.name))
        samples = as_samples(sample, sample_rate, name)
        if len(samples) > MOST_SECONDS * sample_rate:
            warnings.warn(f"{name}: {CUT}", stacklevel=2)
        try:
            pieces = voice_pieces(samples, int(sample_rate))
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        enhancer = copy.copy(self)
        enhancer.prepared = self.method.enrol(self.params, pieces)
        return enhancer

    def __call__(self, audio: ArrayLike, sample_rate: int, strength: float = 1.0) -> np.ndarray:
        """Enhance an array, as `enhance` does.

        Args:
            audio: An array of shape `[samples]` or `[samples, channels]`.
            sample_rate: The sample rate in Hz.
            strength: From 0, the untouched input, to 1, the method's full effect.

        Returns:
            Floats in the shape of `audio`.
        """
        _refuse_tracers(audio, self.params, strength)
        samples = as_samples(audio, sample_rate)
        columns = samples[:, None] if samples.ndim == 1 else samples
        enhanced, start = np.empty_like(columns), 0
        for block in self.stream([columns], int(sample_rate), strength):
            enhanced[start : start + len(block)] = block
            start += len(block)
        return enhanced.reshape(samples.shape)

    def stream(
        self,
        blocks: Iterable[np.ndarray],
        sample_rate: int,
        strength: float = 1.0,
        workers: int = 1,
    ) -> Iterator[np.ndarray]:
        """Enhance a recording that is too long to hold in memory.

        Args:
            blocks: The recording as finite floats, in blocks of shape `[samples]` or `[samples,
                channels]`.
            sample_rate: The sample rate in Hz.
            strength: From 0, the untouched input, to 1, the method's full effect.
            workers: The number of windows that are enhanced at a time.

        Returns:
            An iterator over enhanced blocks. They are as long in all as the input's, but may be cut
            at other places.
        """
        if not 0 <= strength <= 1:
            raise InputError(f"the strength must lie between 0 and 1, not {strength}")
        if self.method.enrol and self.prepared is None:
            raise InputError(NO_SAMPLE.format(self.method.name))
        if strength == 0:
            return iter(blocks)
        if not self.method.window:
            from wmjax.enhancer.stream import stream_recording

            arrays = map(np.asarray, blocks)
            return stream_recording(arrays, sample_rate, self.method, self.params, strength)
        flat = False

        def as_columns(block: np.ndarray) -> np.ndarray:
            nonlocal flat
            flat = block.ndim == 1
            return block[:, None] if flat else block

        columns = map(as_columns, map(np.asarray, blocks))
        windows = cut_windows(columns, sample_rate, self.method.window)
        done = cross_faded(self._enhanced(windows, sample_rate, strength, workers), sample_rate)
        return (block[:, 0] if flat else block for block in done)

    def _enhanced(
        self, windows: Iterable[np.ndarray], rate: int, strength: float, workers: int
    ) -> Iterator[np.ndarray]:
        """Enhance each window alone, and again at the speech's level if it is much quieter."""
        run = functools.partial(self._run, bandwidth=min(rate, RATE) / 2)
        high_band = self._high_band if self.method.treble else None

        def alone(noisy: np.ndarray) -> Window:
            levels = np.ones(noisy.shape[1]) if self.method.speech_level else None
            return Window(noisy, enhance_channels(run, noisy, rate, high_band, levels))

        def finished(judged: tuple[Window, np.ndarray]) -> np.ndarray:
            (noisy, enhanced), levels = judged
            if levels.min() < 1:
                enhanced = enhance_channels(run, noisy, rate, high_band, levels)
            # Floats that already exceed full scale have no ceiling to respect.
            if np.abs(noisy).max() <= 1:
                enhanced = hold_peaks(enhanced, rate)
            return enhanced if strength == 1 else noisy + strength * (enhanced - noisy)

        first = in_threads(alone, windows, workers)
        if self.method.speech_level:
            return in_threads(finished, with_levels(first), workers)
        return (finished((window, np.ones(1))) for window in first)

    def _run(self, audio: np.ndarray, bandwidth: float) -> np.ndarray:
        method = self.method
        padded = method.run(method.settings, self.params, self.prepared, pad(audio, bandwidth))
        return self._checked(padded, len(audio))

    def _high_band(self, audio: np.ndarray, part: np.ndarray) -> np.ndarray:
        assert self.method.treble is not None
        padded = self.method.treble(self.params, pad(audio, FULL_BAND_RATE / 2), pad(part).audio)
        return self._checked(padded, len(audio))

    def _checked(self, padded: jax.Array, length: int) -> np.ndarray:
        enhanced = np.asarray(padded)[:length]
        if not np.isfinite(enhanced).all():
            raise FloatingPointError(f"the method {self.method.name} gave NaN or infinite samples")
        return enhanced


def _refuse_tracers(*arguments: Any) -> None:
    # A list of samples would be a pytree with as many leaves.
    leaves = jax.tree.leaves(arguments, lambda node: type(node) is list)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
        raise InputError("enhance cannot run under jit, vmap or grad; use wmjax.denoise there")


# Few, because a prepared corpus can be large.
@functools.lru_cache(maxsize=2)
def _remembered(choice: Choice) -> Enhancer:
    return Enhancer(*choice.arguments)
