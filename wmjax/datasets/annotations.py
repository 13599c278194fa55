"""Transcripts and phone files, and which recording each belongs to."""

from __future__ import annotations

import codecs
import contextlib
import csv
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from wmjax.datasets.lists import read_list
from wmjax.datasets.names import composed, speaker_of
from wmjax.errors import InputError
from wmjax.files.tables import read_text
from wmjax.files.tree import find_files
from wmjax.recognizer.phones import ENGLISH, SILENCE, Interval, fold
from wmjax.signal.stft import RATE

_PHONE_FILES = (".phn", ".textgrid")
_OWN_TRANSCRIPTS = (".txt", ".lab")
_LISTS = (".txt", ".csv", ".tsv")
LABEL_SUFFIXES = (*_PHONE_FILES, *_OWN_TRANSCRIPTS, *_LISTS)
# VoiceBank+DEMAND lists the noise and SNR of each recording in the form of a transcript.
_MIXING_LOG = re.compile(r"log_(train|test)set\w*")
_PAUSES = {"", "sil", "sp", "spn", "pau", "<sil>", "<p:>"}
_AUDACITY = re.compile(r"(?:[\d.]+\t[\d.]+\tspeech\s*)+")
_PRAAT_VALUE = re.compile(
    r'("(?:[^"]|"")*"|<\w+>)|!.*|(?<![^\s=])([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)'
)


class Annotations:
    """The label files in a tree. Those that cannot be read are passed to `fault`."""

    def __init__(
        self, folder: Path, recordings: Sequence[Path], fault: Callable[[InputError], None]
    ) -> None:
        self._folder, self._fault = folder, fault
        self._recordings: dict[str, list[Path]] = defaultdict(list)
        for path in recordings:
            self._recordings[_key(path.stem)].append(path)
        # VCTK has two microphones' recordings for each transcript.
        self._takes: dict[str, list[Path]] = defaultdict(list)
        for path in recordings:
            if take := re.fullmatch(r"(.+)_mic\d", path.stem):
                self._takes[_key(take[1])].append(path)
        self._files: dict[tuple[Path, str], Path] = {}
        self._listed: dict[Path, str] = {}
        self._speakers: dict[Path, str] = {}
        self._doubts: dict[Path, InputError] = {}
        self._reported: set[InputError] = set()
        for path in find_files(folder, LABEL_SUFFIXES):
            suffix = path.suffix.lower()
            # The second stem is for names such as a.wav.txt and a.normalized.txt.
            if owners := self._owners(path.stem, path) or self._owners(Path(path.stem).stem, path):
                for owner in owners:
                    if self._files.setdefault((owner, suffix), path).parent != owner.parent:
                        self._files[owner, suffix] = path
            elif suffix in _LISTS and path.is_file() and not _MIXING_LOG.fullmatch(path.stem):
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
                if _AUDACITY.fullmatch(text := self._read(path)):
                    continue
                # TIMIT starts with the sentence's bounds, and a list of one line with its name.
                return re.sub(rf"^\s*(0 \d{{4,}}|{re.escape(recording.stem)}(?<=\d))\s", "", text)
        # A table of other facts about the recordings is no fault while they have their text.
        doubt = None if recording in self._listed else self._doubts.get(recording)
        if doubt and doubt not in self._reported:
            self._reported.add(doubt)
            self._fault(doubt)
        return self._listed.get(recording, "")

    def speaker(self, recording: Path) -> str:
        """The recording's speaker, from a table's column or else from its name and folders."""
        return self._speakers.get(recording) or speaker_of(recording.relative_to(self._folder))

    def _owners(self, name: str, labels: Path) -> list[Path]:
        """The recordings called `name`: those beside `labels`, or else the only one there is."""
        named = self._recordings.get(_key(name), [])
        beside = [path for path in named if path.parent == labels.parent]
        return beside or (named if len(named) == 1 else self._takes.get(_key(name), []))

    def _read_list(self, path: Path) -> None:
        def owners(cell: str) -> list[Path]:
            name = cell.strip("\"' \xa0").replace("\\", "/").rpartition("/")[2]
            return self._owners(name, path) or self._owners(re.sub(r"\.\w+$", "", name), path)

        try:
            texts, speakers, doubt = read_list(self._read(path), lambda cell: bool(owners(cell)))
        except csv.Error as error:
            self._fault(InputError(f"{path}: damaged table: {error}"))
            return
        self._speakers |= {owner: who for name, who in speakers.items() for owner in owners(name)}
        found = {owner: text for name, text in texts.items() for owner in owners(name)}
        if doubt:
            self._doubts.update(dict.fromkeys(found, InputError(f"{path}: {doubt}")))
        else:
            self._listed.update(found)

    def _read(self, path: Path) -> str:
        try:
            return read_text(path)
        except InputError as error:
            self._fault(error)
            return ""


def read_phn(path: Path, rate: int = RATE) -> list[Interval]:
    """Read TIMIT's lines of first sample, last sample and phone, folded from 61 phones to 39."""
    intervals = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if match := re.fullmatch(r"\s*([0-9]{1,12})\s+([0-9]{1,12})\s+(\S+)\s*", line):
            start, end, phone = match.groups()
            intervals.append(Interval(int(start) / rate, int(end) / rate, fold(phone.lower())))
        elif line.strip():
            raise InputError(f"{path}: line {number} is not two sample numbers and a phone")
    return intervals


def read_textgrid(path: Path) -> list[Interval]:
    """Read the interval tier of a Praat TextGrid that has "phon" in its name, or its only one."""
    from praatio.utilities.textgrid_io import parseTextgridStr

    values = _praat_values(path)
    try:
        short = 'File type = "ooTextFile short"\n"TextGrid"\n\n' + "\n".join(values[2:]) + "\n"
        every = parseTextgridStr(short, includeEmptyIntervals=True)["tiers"]
        starts = [at for at, value in enumerate(values) if value == '"IntervalTier"']
        counts = [float(values[at + 4]) for at in starts]
        tiers = [
            (tier["name"].lower(), [Interval(float(a), float(b), c) for a, b, c in tier["entries"]])
            for tier in every
            if tier["class"] == "IntervalTier"
        ]
    except Exception as error:  # praatio lets many kinds escape from a damaged file.
        raise InputError(f"{path}: damaged, or not a TextGrid") from error
    if counts != [len(intervals) for _, intervals in tiers]:
        raise InputError(f"{path}: truncated or damaged: a tier lacks some of its intervals")
    named = [intervals for name, intervals in tiers if "phon" in name]
    if [name for name, _ in tiers] == ["speech"]:
        return []  # From `wmjax segments`: it says when, and not what.
    if not named and (len(tiers) != 1 or "word" in tiers[0][0]):
        raise InputError(f"{path}: has no interval tier called 'phones'")
    phones = named[0] if named else tiers[0][1]
    if not all(math.isfinite(start + end) and start <= end for start, end, _ in phones):
        raise InputError(f"{path}: holds a time that is not a number, or is out of order")
    return [Interval(start, end, _phone(label)) for start, end, label in phones if label]


def _praat_values(path: Path) -> list[str]:
    """A TextGrid's strings, flags and plain numbers, which make its short form.

    praatio drops minus signs in the long form, and fails on exponents in both.
    """
    # Praat itself saves UTF-16, with a byte-order mark, once a label is not ASCII.
    with contextlib.suppress(OSError), path.open("rb") as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return _values(read_text(path, "utf-16"))
    return _values(read_text(path))


def _values(text: str) -> list[str]:
    found = _PRAAT_VALUE.findall(text)
    return [word or f"{float(number):.17f}" for word, number in found if word or number]


def _phone(label: str) -> str:
    """ARPAbet in capitals loses its stress. Other alphabets stay as they are, case included."""
    if label.lower() in _PAUSES:
        return SILENCE
    plain = label.rstrip("012").lower()
    return plain if label.isupper() and plain in ENGLISH else label


def _key(name: str) -> str:
    return composed(name).casefold()
