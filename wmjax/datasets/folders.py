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
    recordings = find_speech(folder)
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


def find_speech(folder: Path) -> list[Path]:
    """A tree's recordings, less the noisy half of VoiceBank+DEMAND if the tree holds that."""
    noisy = re.compile(r"(^|/)noisy_(train|test)set\w*/")
    return [p for p in find_audio(folder) if not noisy.search(p.relative_to(folder).as_posix())]


def speaker_of(name: Path) -> str:
    """A recording's speaker, from its name within a tree.

    The name's start, up to the first `-` or `_`, is the speaker if one of its folders says so
    too (LibriSpeech), if it is one of VCTK's and VoiceBank's, or if there is no folder. In TIMIT
    the speaker's folder follows the dialect's. Otherwise it is the top folder.
    """
    folders, start = name.parts[:-1], re.split("[-_]", name.stem)[0]
    if not folders or start in folders or re.fullmatch(r"p\d{3}_\d{3}(_mic\d)?", name.stem):
        return start
    timit = len(folders) > 1 and re.fullmatch(r"(?i)dr\d", folders[-2])
    return folders[-1] if timit else folders[0]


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
