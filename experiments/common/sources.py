"""The speech, noise, corpus and parameters that an experiment's flags name.

The readers are imported on use, so that an experiment on generated arrays needs no audio library.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

import wmjax
from experiments.common.cache import Cache, digest
from wmjax.errors import InputError
from wmjax.methods.params import stored_method

if TYPE_CHECKING:
    from absl import flags

    from wmjax.datasets.databases import Utterance
    from wmjax.datasets.suites import Mixture
    from wmjax.simulate.dataset import MixtureDataset

Item = TypeVar("Item")

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Sources:
    def __init__(self, options: flags.FlagValues, cache: Cache) -> None:
        self.flags, self._cache = options, cache

    def speech(self, source: str | None = None) -> list[Utterance]:
        """The sentences of `source`, or of `--speech`."""
        if self.flags.quick:
            source = str(self._quick_data.absolute() / "speech")
        return self._read_speech(source or self.flags.speech)

    def noises(self) -> list[Path]:
        """The recordings of `--noise`."""
        from wmjax.files.audio import find_audio

        path = self._quick_data / "noise" if self.flags.quick else self._locate(self.flags.noise)
        if found := [path] if path.is_file() else find_audio(path):
            return found
        raise InputError(f"{path}: holds no recordings")

    @property
    def snrs(self) -> list[float]:
        return self.flags.snrs

    def suite(self, name: str) -> list[Mixture]:
        """A suite in `--data`, a CSV file, `voicebank:FOLDER`, or `mixed`, cut to `--limit`.

        `mixed` crosses `--speech`, `--noise` and `--snrs`. Under `--quick`, every suite is
        four mixtures.
        """
        from wmjax.datasets.suites import cross, read_suite, read_voicebank

        data = Path(self.flags.data)
        if self.flags.quick:
            every = cross(self.speech(), self.noises(), (0, 10), self.flags.seed)
            mixtures = [every[index] for index in (0, 3, 5, 6)]
        elif name == "mixed":
            mixtures = cross(self.speech(), self.noises(), self.snrs, self.flags.seed)
        elif name.startswith("voicebank:"):
            mixtures = read_voicebank(self._locate(name.partition(":")[2]))
        else:
            path = name if name.lower().endswith(".csv") else f"suites/{name}.csv"
            mixtures = read_suite(self._locate(path), data)
        return self.limited(mixtures)

    def limited(self, items: Sequence[Item], count: int | None = None) -> list[Item]:
        """At most `count` items, or `--limit`: one from each of that many equal stretches."""
        count = min(count or self.flags.limit or len(items), len(items))
        bounds = np.arange(count + 1) * len(items) // max(count, 1)
        # A fixed stride could meet the same SNR every time. Multiples of this ratio never repeat.
        places = np.arange(count) * _GOLDEN_RATIO % 1
        return [items[int(index)] for index in bounds[:-1] + places * np.diff(bounds)]

    @functools.cached_property
    def corpus(self) -> wmjax.Corpus:
        """The starter corpus, or `--corpus`: a file, or sentences to build one from, once."""
        source = self.flags.corpus
        if source is None or Path(source).is_file():
            return wmjax.load_corpus(source)
        speech = self._read_speech(source)
        build = wmjax.corpus_from_sentences

        def write(path: Path) -> None:
            wmjax.save_corpus(path, build(utterance.sentence() for utterance in speech))

        key = (build, [digest(utterance.sentence()) for utterance in speech])
        return wmjax.load_corpus(self._cache.file(key, ".safetensors", write))

    @functools.cached_property
    def supply(self) -> MixtureDataset:
        """Mixtures to fit on: the sentences of `--training`, in generated noise."""
        from wmjax.files.audio import read_mono
        from wmjax.simulate.dataset import MixtureDataset

        speech = self.speech(self.flags.training)
        return MixtureDataset(
            ((read_mono(one.path), one.speaker) for one in speech), seed=self.flags.seed
        )

    @functools.cached_property
    def tuned_method(self) -> str | None:
        """The name of the method that `--params` is for."""
        if self.flags.params is None:
            return None
        return stored_method(self.flags.params)

    def stored_params(self, method: wmjax.Method) -> Any:
        """The parameters of `--params` if they are this method's, else its shipped ones."""
        tuned = method.name == self.tuned_method
        return wmjax.load_params(self.flags.params, method) if tuned else method.params()

    def _read_speech(self, source: str) -> list[Utterance]:
        from wmjax.datasets.databases import read_speech

        return read_speech(source, self._locate)

    def _locate(self, name: str) -> Path:
        for path in (Path(self.flags.data) / name, Path(name).expanduser()):
            if path.exists():
                return path
        raise InputError(f"{name}: found neither here nor in --data={self.flags.data}")

    @functools.cached_property
    def _quick_data(self) -> Path:
        from experiments.common.quick import write_quick_data

        folder = self._cache.folder / "data"
        self._cache.value(write_quick_data, lambda: write_quick_data(folder))
        return folder
