"""Speech segments as CSV, Praat's TextGrid, RTTM or Audacity's labels."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wmjax.errors import InputError
from wmjax.files.atomic import writing
from wmjax.files.tables import read_text, split_rows, write_text
from wmjax.files.textgrid import write_textgrid

SUFFIXES = (".csv", ".TextGrid", ".rttm", ".txt")
_LABEL = "speech"


class Segment(NamedTuple):
    """A stretch of speech, in seconds."""

    start: float
    end: float


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in map(str.lower, SUFFIXES):
        raise InputError(f"{path}: the output's name must end in one of {', '.join(SUFFIXES)}")


def read_segments(path: Path) -> list[Segment]:
    """Read the labelled stretches of a file, in the format of its suffix. Points are left out."""
    suffix, found = path.suffix.lower(), []
    if suffix == ".textgrid":
        return _read_textgrid(path)
    rows = {".csv": _csv_times, ".rttm": _rttm_times, ".txt": _label_times}[suffix](path)
    for line, fields in rows:
        try:
            start, end = (float(field.replace(",", ".")) for field in fields)
        except ValueError:
            start = end = math.nan
        end += start if suffix == ".rttm" else 0
        if not 0 <= start <= end:
            raise InputError(f"{path}: line {line}: {' '.join(fields)!r} is no stretch of seconds")
        found.append(Segment(start, end))
    return [each for each in found if each.start < each.end]


def _csv_times(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The columns `start` and `end` of the rows below their header."""
    text = read_text(path)
    for delimiter in ",;\t":
        try:
            rows = iter(split_rows(text, delimiter))
        except csv.Error as error:
            raise InputError(f"{path}: not CSV: {error}") from error
        for _, row in rows:
            if {"start", "end"} <= set(names := [name.strip().lower() for name in row]):
                first, last = names.index("start"), names.index("end")
                return ((line, row[first:][:1] + row[last:][:1]) for line, row in rows)
    raise InputError(f"{path}: has no header with the columns start and end")


def _rttm_times(path: Path) -> Iterator[tuple[int, list[str]]]:
    rows = [each for each in _split(path, None) if not each[1][0].startswith((";;", "SPKR-INFO"))]
    if len({tuple(row[1:2]) for _, row in rows}) > 1:
        raise InputError(f"{path}: holds the segments of several recordings; give those of one")
    return ((line, row[3:5]) for line, row in rows)


def _label_times(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Audacity gives a label's frequencies on a line that starts with a backslash."""
    return ((line, row[:2]) for line, row in _split(path, "\t") if row[0] != "\\")


def _split(path: Path, delimiter: str | None) -> list[tuple[int, list[str]]]:
    lines = enumerate(read_text(path).split("\n"), 1)
    return [
        (number, line.replace('"', "").split(delimiter))
        for number, line in lines
        if line.strip(' \t"')
    ]


def _read_textgrid(path: Path) -> list[Segment]:
    from praatio import textgrid
    from praatio.utilities.errors import PraatioException

    try:
        grid = textgrid.openTextgrid(str(path), False, "silence", duplicateNamesMode="rename")
    except (PraatioException, ValueError, LookupError) as error:
        raise InputError(f"{path}: damaged, or not a TextGrid") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    tiers = (tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier))
    return [Segment(start, end) for tier in tiers for start, end, _ in tier.entries]


def write_segments(
    path: Path, segments: Sequence[Segment], duration: float, name: str, overwrite: bool = True
) -> None:
    """Write the segments of the recording `name` atomically, in the format of the suffix."""
    check_suffix(path)
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        with writing(path, overwrite) as draft:
            write_textgrid(draft, {_LABEL: [(*each, _LABEL) for each in segments]}, duration)
        return
    # RTTM's fields are split at any white space.
    name = re.sub(r"\s", "_", name)
    header, line = {
        ".csv": ("start,end\n", "{start:.3f},{end:.3f}\n"),
        ".rttm": ("", "SPEAKER {name} 1 {start:.3f} {length:.3f} <NA> <NA> {label} <NA> <NA>\n"),
        ".txt": ("", "{start:.3f}\t{end:.3f}\t{label}\n"),
    }[suffix]
    lines = (
        line.format(start=start, end=end, length=end - start, name=name, label=_LABEL)
        for start, end in segments
    )
    write_text(path, header + "".join(lines), overwrite)
