"""Praat's TextGrid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from wmjax.files.atomic import writing


def write_textgrid(
    path: Path, tiers: Mapping[str, Sequence[tuple[float, float, str]]], duration: float
) -> None:
    """Write named tiers of intervals atomically. Each is its start, its end and its label."""
    from praatio import textgrid

    # Praat refuses an empty span, and praatio cannot read the exponent of a tiny one.
    span = 0, max(duration, 0.001)
    grid = textgrid.Textgrid(*span)
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, list(intervals), *span))
    with writing(path) as draft:
        grid.save(str(draft), "long_textgrid", includeBlankSpaces=True)
