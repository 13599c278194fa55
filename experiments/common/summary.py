"""From the scores of files to the cells of a table."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from wmjax.files.tables import Row
from wmjax.metrics import paired_interval


def means(rows: Sequence[Row], names: Sequence[str]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for name in names}


def gains(rows: Sequence[Row], baseline: Sequence[Row], names: Sequence[str]) -> dict[str, Any]:
    """Each metric's mean gain over `baseline`, on the same files, with its 95% interval."""
    return {
        f"{name} gain": paired_interval(*([row[name] for row in side] for side in (rows, baseline)))
        for name in names
    }


def grouped(rows: Sequence[Row], column: str) -> dict[Any, list[Row]]:
    """The rows under each value of a column, in order of first appearance."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups
