"""Speech segments as CSV, Praat's TextGrid, RTTM or Audacity's labels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from wmjax.errors import InputError
from wmjax.files.atomic import writing
from wmjax.files.tables import write_text

SUFFIXES = (".csv", ".TextGrid", ".rttm", ".txt")
_LABEL = "speech"


class Segment(NamedTuple):
    """A stretch of speech, in seconds."""

    start: float
    end: float


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in map(str.lower, SUFFIXES):
        raise InputError(f"{path}: the output's name must end in one of {', '.join(SUFFIXES)}")


def write_segments(path: Path, segments: Sequence[Segment], duration: float, name: str) -> None:
    """Write the segments of the recording `name` atomically, in the format of the suffix."""
    check_suffix(path)
    suffix = path.suffix.lower()
    if suffix == ".textgrid":
        return _write_textgrid(path, segments, duration)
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
    write_text(path, header + "".join(lines))


def _write_textgrid(path: Path, segments: Sequence[Segment], duration: float) -> None:
    from praatio import textgrid

    # Praat refuses an empty span, and praatio cannot read the exponent of a tiny one.
    span = 0, max(duration, 0.001)
    grid = textgrid.Textgrid(*span)
    grid.addTier(textgrid.IntervalTier(_LABEL, [(*each, _LABEL) for each in segments], *span))
    with writing(path) as draft:
        grid.save(str(draft), "long_textgrid", includeBlankSpaces=True)
