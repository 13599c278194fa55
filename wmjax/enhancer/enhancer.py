"""A method made ready for any recording."""

from __future__ import annotations

import copy
import functools
import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from wmjax.collector import collecting_rarely
from wmjax.enhancer.channels import enhance_channels
from wmjax.enhancer.sample import CUT, MOST_SECONDS, voice_pieces
from wmjax.enhancer.windows import in_windows
from wmjax.errors import InputError
from wmjax.files.cache import cache_compilations
from wmjax.files.samples import as_samples, hold_peaks
from wmjax.methods.table import ALL_NAMES, DEFAULT, find_method
from wmjax.signal.clip import pad
from wmjax.signal.stft import RATE, TREBLE_RATE

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from wmjax.corpus.corpus import Corpus
    from wmjax.methods.method import Method

_NO_VOICE = "the method {} cannot keep one voice; only the method voice takes a sample"
_NO_SAMPLE = "the method {} needs a sample of the voice to keep"


@collecting_rarely()
def enhance(
    audio: ArrayLike,
    sample_rate: int,
    method: str | Method | None = None,
    corpus: Corpus | str | os.PathLike[str] | None = None,
    params: Any = None,
    strength: float = 1.0,
    voice: ArrayLike | None = None,
) -> np.ndarray:
    """Remove noise from speech.

    Args:
        audio: Samples, or samples by channels. Integers are PCM, and floats have full scale at 1.
        sample_rate: In Hz.
        method: A name or a `Method`; None is the one that `params` are for, or else the default.
        corpus: A `Corpus` or its file, for a method that uses one; None is the starter corpus.
        params: The method's parameters or their file; None is the shipped ones.
        strength: From 0, the untouched input, to 1, the method's full effect.
        voice: 5 s to 10 minutes of the one talker to keep, at `sample_rate` too.

    Returns:
        Floats in the shape of `audio`: float64 for float64, otherwise float32.
    """
    method = choose_method(method, params, voice is not None)
    choice = _Choice((id(method), _identity(corpus), _identity(params)), (method, corpus, params))
    enhancer = _remembered(choice)
    if voice is not None:
        enhancer = enhancer.with_voice(voice, sample_rate)
    return enhancer(audio, sample_rate, strength)


class Enhancer:
    """A method with its corpus and parameters, prepared once. Threads may share it."""

    def __init__(
        self,
        method: str | Method | None = None,
        corpus: Corpus | str | os.PathLike[str] | None = None,
        params: Any = None,
    ) -> None:
        cache_compilations()
        self.method = _find_method(method, params)
        self.params = _find_params(params, self.method)
        self.prepared = None
        if self.method.prepare is not None:
            if corpus is None or isinstance(corpus, str | os.PathLike):
                from wmjax.corpus.store import load_corpus

                corpus = load_corpus(corpus)
            self.prepared = self.method.prepare(self.method.settings, self.params, corpus)

    @collecting_rarely()
    def with_voice(
        self, sample: ArrayLike, sample_rate: int, *, name: object = "voice"
    ) -> Enhancer:
        """A copy of an `Enhancer("voice")` that keeps this talker. `name` is for errors."""
        if self.method.enrol is None:
            raise InputError(_NO_VOICE.format(self.method.name))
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

    @collecting_rarely()
    def __call__(self, audio: ArrayLike, sample_rate: int, strength: float = 1.0) -> np.ndarray:
        """Enhance an array, as `enhance` does."""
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
        """Enhance finite float blocks of samples, or of samples by channels, and yield the like.

        It works on `workers` windows at a time.
        """
        if not 0 <= strength <= 1:
            raise InputError(f"the strength must lie between 0 and 1, not {strength}")
        if self.method.enrol and self.prepared is None:
            raise InputError(_NO_SAMPLE.format(self.method.name))
        run = functools.partial(self._run, bandwidth=min(sample_rate, RATE) / 2)
        treble = self._treble if self.method.treble else None

        def enhance_window(window: np.ndarray) -> np.ndarray:
            enhanced = enhance_channels(run, window, sample_rate, treble)
            # Floats that already exceed full scale have no ceiling to respect.
            if np.abs(window).max() <= 1:
                enhanced = hold_peaks(enhanced, sample_rate)
            return enhanced if strength == 1 else window + strength * (enhanced - window)

        if strength == 0:
            return iter(blocks)
        flat = False

        def as_columns(block: np.ndarray) -> np.ndarray:
            nonlocal flat
            flat = block.ndim == 1
            return block[:, None] if flat else block

        columns = map(as_columns, map(np.asarray, blocks))
        done = in_windows(enhance_window, columns, sample_rate, self.method.window, workers)
        return (block[:, 0] if flat else block for block in done)

    def _run(self, audio: np.ndarray, bandwidth: float) -> np.ndarray:
        method = self.method
        padded = method.run(method.settings, self.params, self.prepared, pad(audio, bandwidth))
        return self._checked(padded, len(audio))

    def _treble(self, audio: np.ndarray, part: np.ndarray) -> np.ndarray:
        assert self.method.treble is not None
        padded = self.method.treble(self.params, pad(audio, TREBLE_RATE / 2), pad(part).audio)
        return self._checked(padded, len(audio))

    def _checked(self, padded: jax.Array, length: int) -> np.ndarray:
        enhanced = np.asarray(padded)[:length]
        if not np.isfinite(enhanced).all():
            raise FloatingPointError(f"the method {self.method.name} gave NaN or infinite samples")
        return enhanced


def choose_method(method: str | Method | None, params: Any, voice: bool) -> Method:
    """The method to run, with or without a `voice` sample. With one, the default is `voice`."""
    found = _find_method(method, params)
    if voice and params is None and found is find_method(DEFAULT):
        return find_method("voice")
    if voice != (found.enrol is not None):
        raise InputError((_NO_VOICE if voice else _NO_SAMPLE).format(found.name))
    return found


def _find_method(method: str | Method | None, params: Any) -> Method:
    if method is not None or params is None:
        return find_method(method)
    if isinstance(params, str | os.PathLike):
        from wmjax.methods.params import own_method

        return own_method(params)
    owners = (each for each in map(find_method, ALL_NAMES) if type(each.params()) is type(params))
    return find_method(next(owners, None))


def _find_params(params: Any, method: Method) -> Any:
    if isinstance(params, str | os.PathLike):
        from wmjax.methods.params import load_params

        return load_params(params, method)
    shipped = method.params()
    if params is None:
        return shipped
    if type(params) is not type(shipped):
        raise InputError(f"a {type(params).__name__} does not hold parameters of {method.name}")
    return params


@dataclass(frozen=True)
class _Choice:
    """An `Enhancer`'s arguments, which need not be hashable, under a key that is."""

    key: tuple[Any, ...]
    arguments: tuple[Any, ...] = field(compare=False)


# Few, because a prepared corpus can be large.
@functools.lru_cache(maxsize=2)
def _remembered(choice: _Choice) -> Enhancer:
    return Enhancer(*choice.arguments)


def _identity(thing: Any) -> Any:
    """A key that changes when a file or a pytree's values do. A corpus is its own key."""
    if isinstance(thing, str | os.PathLike):
        path = Path(thing).resolve()
        status = path.stat() if path.exists() else None
        return path, status and (status.st_ino, status.st_size, status.st_mtime_ns)
    leaves, structure = jax.tree.flatten(thing)
    arrays = np.ndarray | jax.Array
    values = (np.asarray(leaf).tobytes() if isinstance(leaf, arrays) else leaf for leaf in leaves)
    return structure, *values
