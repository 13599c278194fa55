"""A tree of clean recordings, read as sentences."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path

from wmjax.datasets.annotations import Annotations
from wmjax.datasets.sentences import Sentence
from wmjax.errors import InputError
from wmjax.files.audio import find_audio, read_mono, reading
from wmjax.recognizer.train import Track, untracked
from wmjax.signal.stft import RATE

MOST_HOURS = 24
"""The limit for speech that is then held in memory."""

Fault = Callable[[InputError], None]
"""Told of each file that cannot be read. It may raise the error to stop the build."""


def warn(error: InputError) -> None:
    warnings.warn(str(error), stacklevel=2)


class SpeechTree:
    """A tree's `recordings` whose headers can be read. See `read_sentences`."""

    def __init__(
        self,
        folder: Path,
        fault: Fault,
        *,
        most_hours: float,
        labels: bool = True,
        rate: int = RATE,
    ) -> None:
        found = find_speech(folder)
        if not found:
            raise InputError(f"{folder}: holds no recordings")
        self.folder, self._fault, self._rate, self._labels = folder, fault, rate, labels
        self._rates = _rates(folder, found, fault, most_hours)
        self.recordings = [
            path for path, own in self._rates.items() if rate <= RATE or 3 * own >= 2 * rate
        ]
        # Without `labels`, the tables are read only for their speakers, and may have any fault.
        self._annotations = Annotations(folder, found, fault if labels else lambda error: None)

    def read(self, path: Path) -> Sentence | None:
        """One of the recordings, or None if it has a fault."""
        try:
            audio = read_mono(path, rate=self._rate)
        except InputError as error:
            self._fault(error)
            return None
        annotations = self._annotations
        phones = annotations.phones(path, self._rates[path]) if self._labels else []
        text = annotations.text(path) if self._labels and not phones else ""
        name = path.relative_to(self.folder)
        return Sentence(audio, text, phones, name.as_posix(), annotations.speaker(path))


def read_sentences(
    folder: str | PathLike[str],
    *,
    track: Track = untracked,
    fault: Fault = warn,
    labels: bool = True,
    rate: int = RATE,
) -> Iterator[Sentence]:
    """Read a tree's recordings one at a time, each with its speaker and, if asked, its labels.

    At a `rate` above 16 kHz, recordings made at less than two thirds of it are passed over.
    """
    tree = SpeechTree(Path(folder), fault, most_hours=MOST_HOURS, labels=labels, rate=rate)
    yield from filter(None, map(tree.read, track(tree.recordings, "Reading")))


def find_speech(folder: Path) -> list[Path]:
    """A tree's recordings, less the noisy half of VoiceBank+DEMAND if the tree holds that."""
    noisy = re.compile(r"(^|/)noisy_(train|test)set\w*/")
    return [p for p in find_audio(folder) if not noisy.search(p.relative_to(folder).as_posix())]


def _rates(folder: Path, recordings: list[Path], fault: Fault, hours: float) -> dict[Path, int]:
    """Read the headers first, so that too much speech is refused before any is decoded."""
    rates, seconds = {}, 0.0
    for path in recordings:
        try:
            with reading(path) as (header, _):
                rates[path] = header.rate
        except InputError as error:
            fault(error)
            continue
        seconds += header.length / header.rate
        if seconds > hours * 3600:
            raise InputError(f"{folder}: holds more than the limit of {hours} hours")
    return rates
