"""`--tracks` and `--keep`: which tracks of a recording are enhanced, and which seconds are not."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from absl import flags

from wmjax.enhancer.speech import holds_speech
from wmjax.errors import InputError
from wmjax.files.segments import SUFFIXES, Segment, read_segments
from wmjax.media.plan import Plan
from wmjax.media.source import Media, Track

_RANGE = re.compile(r"\s*(\d+\.?\d*|\.\d+)?\s*-\s*(\d+\.?\d*|\.\d+)?\s*")


def parse_tracks(text: str) -> frozenset[int]:
    """The tracks of `1,3`, counted from 0."""
    if not re.fullmatch(r"[1-9]\d{0,3}(, *[1-9]\d{0,3})*", text):
        raise flags.Error(f"--tracks takes numbers from 1, such as 1,3, not {text!r}")
    return frozenset(int(number) - 1 for number in text.split(","))


def parse_keep(text: str) -> list[Segment]:
    """The stretches of `0-12.5,1830-`, or of the label file that `text` names."""
    if Path(text).suffix.lower() in map(str.lower, SUFFIXES):
        return read_segments(Path(text))
    kept = []
    for part in text.split(","):
        found = _RANGE.fullmatch(part)
        if found and any(found.groups()):
            kept.append(Segment(float(found[1] or 0), float(found[2] or math.inf)))
        if not (found and any(found.groups()) and kept[-1].start < kept[-1].end):
            raise flags.Error(
                f"--keep takes rising ranges of seconds, such as 0-12.5,1830-, or a label file "
                f"({', '.join(SUFFIXES)}), not {part!r}"
            )
    return kept


def untouched_tracks(
    media: Media, chosen: frozenset[int] | None, read: Callable[[Track], Iterable[np.ndarray]]
) -> set[int]:
    """The tracks that were not `chosen`, or else those of several in which `read` has no speech."""
    numbers = set(range(count := len(media.tracks)))
    if chosen and chosen - numbers:
        raise InputError(f"{media.name}: has no audio track {max(chosen) + 1}, only {count}")
    if chosen or count == 1:
        return numbers - (chosen or numbers)
    return {
        track.number
        for track in media.tracks
        if not holds_speech(read(track), track.header.rate, track.header.length)
    }


def verdict(plan: Plan, untouched: set[int]) -> str:
    """What was decided for each track of an output. Either decision may be wrong, so it is told."""
    held = {track.number for track in (*plan.copied, *(track for track, _ in plan.tracks))}
    verdicts = (
        (held - untouched, "enhanced, as speech was found"),
        (held & untouched, "copied, as no speech was found"),
    )
    said = "; ".join(f"{_listed(tracks)} {text}" for tracks, text in verdicts if tracks)
    return f"{said}; --tracks chooses by number"


def _listed(numbers: set[int]) -> str:
    listed = ", ".join(str(number + 1) for number in sorted(numbers))
    return f"audio track {listed} is" if len(numbers) == 1 else f"audio tracks {listed} are"
