"""Transcripts and phone files, and which recording each belongs to."""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from wmjax.datasets.lists import entries
from wmjax.errors import InputError
from wmjax.files.tree import find_files
from wmjax.recognizer.phones import ENGLISH, SILENCE, Interval, fold
from wmjax.signal.stft import RATE

_PHONE_FILES = (".phn", ".textgrid")
_OWN_TRANSCRIPTS = (".txt", ".lab")
_LISTS = (".txt", ".csv", ".tsv")
_PAUSES = {"", "sil", "sp", "spn", "pau", "<sil>", "<p:>"}


class Annotations:
    """The label files in a tree. Those that cannot be read are passed to `fault`."""

    def __init__(
        self, folder: Path, recordings: Sequence[Path], fault: Callable[[InputError], None]
    ) -> None:
        self._fault = fault
        self._recordings: dict[str, list[Path]] = defaultdict(list)
        for path in recordings:
            self._recordings[_key(path.stem)].append(path)
        self._files: dict[tuple[Path, str], Path] = {}
        self._listed: dict[Path, str] = {}
        for path in find_files(folder, (*_PHONE_FILES, *_OWN_TRANSCRIPTS, *_LISTS)):
            suffix = path.suffix.lower()
            # The second stem is for names such as a.wav.txt and a.normalized.txt.
            if owners := self._owners(path.stem, path) or self._owners(Path(path.stem).stem, path):
                for owner in owners:
                    if self._files.setdefault((owner, suffix), path).parent != owner.parent:
                        self._files[owner, suffix] = path
            elif suffix in _LISTS and path.is_file():
                self._read_list(path)

    def phones(self, recording: Path, rate: int) -> list[Interval]:
        """The recording's phones, if it has a phone file. `rate` is the recording's own."""
        try:
            if path := self._files.get((recording, ".phn")):
                return read_phn(path, rate)
            if path := self._files.get((recording, ".textgrid")):
                return read_textgrid(path)
        except InputError as error:
            self._fault(error)
        return []

    def text(self, recording: Path) -> str:
        """The recording's transcript, from a file of its own or else from a list."""
        for suffix in _OWN_TRANSCRIPTS:
            if path := self._files.get((recording, suffix)):
                text = self._read(path)
                # TIMIT starts with the sentence's bounds, and a list of one line with its name.
                return re.sub(rf"^\s*(0 \d{{4,}}|{re.escape(recording.stem)}(?<=\d))\s", "", text)
        return self._listed.get(recording, "")

    def _owners(self, name: str, labels: Path) -> list[Path]:
        """The recordings called `name`: those beside `labels`, or else the only one there is."""
        named = self._recordings.get(_key(name), [])
        beside = [path for path in named if path.parent == labels.parent]
        return beside or (named if len(named) == 1 else [])

    def _read_list(self, path: Path) -> None:
        try:
            for name, text in entries(self._read(path)):
                file = Path(name.strip("\"' ").replace("\\", "/"))
                owners = self._owners(file.name, path) or self._owners(file.stem, path)
                self._listed.update(dict.fromkeys(owners, text))
        except csv.Error as error:
            self._fault(InputError(f"{path}: damaged table: {error}"))

    def _read(self, path: Path) -> str:
        try:
            return _read_text(path)
        except InputError as error:
            self._fault(error)
            return ""


def read_phn(path: Path, rate: int = RATE) -> list[Interval]:
    """Read TIMIT's lines of first sample, last sample and phone, folded from 61 phones to 39."""
    intervals = []
    for number, line in enumerate(_read_text(path).splitlines(), 1):
        if match := re.fullmatch(r"\s*([0-9]{1,12})\s+([0-9]{1,12})\s+(\S+)\s*", line):
            start, end, phone = match.groups()
            intervals.append(Interval(int(start) / rate, int(end) / rate, fold(phone.lower())))
        elif line.strip():
            raise InputError(f"{path}: line {number} is not two sample numbers and a phone")
    return intervals


def read_textgrid(path: Path) -> list[Interval]:
    """Read the interval tier of a Praat TextGrid that has "phon" in its name, or its only one."""
    from praatio import textgrid

    try:
        grid = textgrid.openTextgrid(str(path), False, "silence", "rename")
    except Exception as error:  # praatio lets many kinds escape from a damaged file.
        raise InputError(f"{path}: damaged, or not a TextGrid") from error
    tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)]
    named = [tier for tier in tiers if "phon" in tier.name.lower()]
    if not named and (len(tiers) != 1 or "word" in tiers[0].name.lower()):
        raise InputError(f"{path}: has no interval tier called 'phones'")
    phones = (named or tiers)[0].entries
    if not all(math.isfinite(start + end) for start, end, _ in phones):
        raise InputError(f"{path}: holds a time that is not a number")
    return [Interval(start, end, _phone(label.strip())) for start, end, label in phones]


def _phone(label: str) -> str:
    """ARPAbet in capitals loses its stress. Other alphabets stay as they are, case included."""
    if label.lower() in _PAUSES:
        return SILENCE
    plain = label.rstrip("012").lower()
    return plain if label.isupper() and plain in ENGLISH else label


def _read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
