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
from wmjax.files.audio import Header, find_audio, read_mono, reading
from wmjax.recognizer.train import Track, untracked
from wmjax.signal.stft import RATE

MOST_HOURS = 24

Fault = Callable[[InputError], None]
"""Told of each file that cannot be read. It may raise the error to stop the build."""


def warn(error: InputError) -> None:
    warnings.warn(str(error), stacklevel=2)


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
    folder = Path(folder)
    recordings = find_audio(folder)
    if not recordings:
        raise InputError(f"{folder}: holds no recordings")
    headers = _headers(folder, recordings, fault)
    if rate > RATE:
        headers = {path: each for path, each in headers.items() if 3 * each.rate >= 2 * rate}
    annotations = Annotations(folder, recordings, fault) if labels else None
    for path in track(list(headers), "Reading"):
        try:
            audio = read_mono(path, rate=rate)
        except InputError as error:
            fault(error)
            continue
        phones = annotations.phones(path, headers[path].rate) if annotations else []
        text = annotations.text(path) if annotations and not phones else ""
        name = path.relative_to(folder)
        yield Sentence(audio, text, phones, name.as_posix(), speaker_of(name))


def speaker_of(name: Path) -> str:
    """A recording's top folder, or else its name up to the first `-` or `_`."""
    return name.parts[0] if len(name.parts) > 1 else re.split("[-_]", name.stem)[0]


def _headers(folder: Path, recordings: list[Path], fault: Fault) -> dict[Path, Header]:
    """Read the headers first, so that too much speech is refused before any is decoded."""
    headers, seconds = {}, 0.0
    for path in recordings:
        try:
            with reading(path) as (header, _):
                headers[path] = header
        except InputError as error:
            fault(error)
            continue
        seconds += header.length / header.rate
        if seconds > MOST_HOURS * 3600:
            raise InputError(f"{folder}: holds more than the limit of {MOST_HOURS} hours")
    return headers
