"""`--voice`: the sample that each recording's wanted talker is known by."""

from __future__ import annotations

import functools
from collections import defaultdict
from pathlib import Path

from wmjax.datasets.names import composed
from wmjax.enhancer import Enhancer
from wmjax.enhancer.sample import CUT, MOST_SECONDS
from wmjax.errors import InputError
from wmjax.files.audio import find_audio, read_mono
from wmjax.signal.stft import RATE


class Voices:
    """One file for all recordings, or a folder with a file of each one's name."""

    def __init__(self, path: Path, enhancer: Enhancer) -> None:
        if path.is_fifo():
            raise InputError(f"{path}: is a pipe; save the sample as a file")
        self.path, self._enhancer, self._shared = path, enhancer, not path.is_dir()
        self.files = [path] if self._shared else find_audio(path)
        if not self.files:
            raise InputError(f"{path}: holds no recordings")
        self._by_stem = defaultdict(list)
        for file in self.files:
            self._by_stem[_stem(file.relative_to(path))].append(file)
        self.notes: dict[Path, str] = {}
        self.enhancer = functools.lru_cache(1)(self._enrol)
        if self._shared:
            self.enhancer(path)  # A bad sample is then one error, not one for each recording.

    def sample(self, name: Path) -> Path:
        """The sample for the recording at `name` in the input. Its suffix may differ."""
        if self._shared:
            return self.path
        found = self._by_stem.get(_stem(name), [])
        found = [each for each in found if each.suffix == name.suffix] or found
        if len(found) != 1:
            count = "several samples" if found else "no sample"
            raise InputError(f"{name}: has {count} of its name in {self.path}")
        return found[0]

    def _enrol(self, path: Path) -> Enhancer:
        sample = read_mono(path, MOST_SECONDS + 1)
        if len(sample) > MOST_SECONDS * RATE:
            self.notes[path] = f"{path}: {CUT}"
        return self._enhancer.with_voice(sample[: MOST_SECONDS * RATE], RATE, name=path)


def _stem(name: Path) -> str:
    return composed(name.as_posix().removesuffix(name.suffix))
