"""Our scores by SNR, with the published ones in brackets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from experiments.common.summary import grouped
from experiments.lab import UNPROCESSED, Lab
from wmjax.datasets.suites import Mixture
from wmjax.files.tables import Row
from wmjax.metrics import Interval, paired_interval

DIGITS = {"ssnr": 2, "pesq_raw": 2, "stoi": 3}
"""The paper's three measures, and the decimals that each is shown with."""

Scored = Mapping[str, Sequence[Row]]
"""Each method's rows, one for each of the same mixtures."""
Published = Mapping[str, Mapping[Any, float]]
"""Each method's figure at each SNR, where None is clean input."""


def compare(
    lab: Lab, mixtures: Sequence[Mixture], published: Mapping[str, Published], name: str
) -> None:
    """Score `--methods`, and write each file's scores and a table for each measure."""
    scored = score(lab, mixtures)
    for metric, digits in DIGITS.items():
        lab.table(f"{name}_{metric}", by_snr(scored, metric, digits, published.get(metric, {})))
    write_margins(lab, scored, ("wide-2017", "wide"), list(DIGITS))


def score(lab: Lab, mixtures: Sequence[Mixture]) -> Scored:
    """The unprocessed speech, then `--methods`."""
    scored = {
        word: lab.scores(lab.system(word), mixtures, list(DIGITS), word)
        for word in dict.fromkeys((UNPROCESSED, *lab.methods))
    }
    write_files(lab, scored)
    return scored


def write_files(lab: Lab, scored: Scored) -> None:
    lab.csv("files", [{"method": word, **row} for word, rows in scored.items() for row in rows])


def write_margins(lab: Lab, scored: Scored, words: Sequence[str], metrics: Sequence[str]) -> None:
    """The paired gains over each other method, on the noisy input, of those `words` scored."""
    table = [
        {"method": word, "over": other}
        | {name: _gain(scored[word], rows, name) for name in metrics}
        for word in words
        for other, rows in scored.items()
        if word in scored and other != word
    ]
    if table:
        lab.table("margins", table)


def baseline_of(word: str, scored: Scored) -> str | None:
    """The method without its last changes, if that was scored; else the first one listed."""
    shorter = (word.rsplit("+", cut)[0] for cut in range(1, word.count("+") + 1))
    found = next((other for other in shorter if other in scored), next(iter(scored)))
    return None if found == word else found


def by_snr(scored: Scored, metric: str, digits: int, published: Published) -> list[Row]:
    """A row for each method. The mean and the paired gain leave clean input out.

    Rows that have a `weight` count by it.
    """
    table: list[Row] = []
    for word, rows in scored.items():
        theirs, groups = published.get(word, {}), grouped(rows, "snr_db")
        snrs = sorted(snr for snr in groups if snr is not None)
        row: dict[str, Any] = {"method": word}
        for snr in (*snrs, *groups.keys() & {None}):
            column = "clean" if snr is None else f"{snr:g} dB"
            row[column] = beside(fmean(_weighted(groups[snr], metric)), theirs.get(snr), digits)
        ours = _weighted(_noisy(rows), metric)
        mean = fmean(theirs[snr] for snr in snrs) if {*snrs} <= {*theirs} else None
        row |= {"mean": beside(fmean(ours), mean, digits), "mixtures": len(ours)}
        if other := baseline_of(word, scored):
            row |= {"gain": _gain(rows, scored[other], metric), "over": other}
        table.append(row)
    return table


def overall(scored: Scored, published: Mapping[str, Mapping[str, float]]) -> list[Row]:
    """A row for each method with the three measures, whose `published` figures it names."""
    table: list[Row] = []
    for word, rows in scored.items():
        other, theirs = baseline_of(word, scored), published.get(word, {})
        row: dict[str, Any] = {"method": word, "mixtures": len(rows), "gain over": other}
        for metric, digits in DIGITS.items():
            row[metric] = beside(fmean(_weighted(rows, metric)), theirs.get(metric), digits)
            row[f"{metric} gain"] = other and _gain(rows, scored[other], metric)
        table.append(row)
    return table


def beside(ours: float, theirs: float | None, digits: int) -> str:
    """The published figure has at most two decimals."""
    return f"{ours:.{digits}f}" + ("" if theirs is None else f" ({theirs:.{min(digits, 2)}f})")


def _gain(rows: Sequence[Row], baseline: Sequence[Row], metric: str) -> Interval:
    return paired_interval(_weighted(_noisy(rows), metric), _weighted(_noisy(baseline), metric))


def _noisy(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["snr_db"] is not None]


def _weighted(rows: Sequence[Row], metric: str) -> list[float]:
    """Values whose plain mean is the weighted mean."""
    weights = np.array([row.get("weight", 1) for row in rows])
    return (weights / weights.mean() * [row[metric] for row in rows]).tolist()
