"""Ming and Crookes, Fig. 5: the sweeps to a fixed point, and the rise of RH and of R.

The paper's iteration sweeps every candidate. Ours sweeps a working set, and a pass over the corpus
renews that set, so both are counted. `wide` has an objective of its own, and no R.

Example:
  python -m experiments.convergence --data DATA
"""

from __future__ import annotations

from typing import Any

import numpy as np
from tqdm import tqdm

from experiments.common import runner
from experiments.common.matching import design, tables
from experiments.common.matching.chains import Searched, define_searches, searcher
from experiments.common.matching.plots import curves, line_figure
from experiments.common.summary import grouped, means
from experiments.lab import Lab

define = define_searches

_ROUNDING = 1e-6
"""A smaller fall is float32's rounding, of R or of the objective, whichever is coarser."""
_COUNTS = ("capped", "RH fell", "R fell")


def measures(searched: Searched) -> dict[str, Any]:
    trace = np.array(searched.trace)
    row = {
        "sweeps": len(trace) - 1,
        "passes": searched.passes,
        "capped": not searched.converged,
        "RH start": trace[0],
        "RH end": trace[-1],
        "RH fell": any(np.diff(trace) < -_ROUNDING * np.maximum(abs(trace[:-1]), 1)),
    }
    if not searched.correlation:
        return row
    start, end = searched.correlation
    return row | {"R start": start, "R end": end, "R fell": end < start}


def run(lab: Lab) -> None:
    mixtures = sorted(design.mixtures(lab), key=lambda mixture: mixture.snr_db or 0)
    scored, table = {}, []
    panels: dict[str, dict[str, Any]] = {}
    for word in lab.methods:
        search, _ = searcher(lab, word)
        found = [
            measures(search(one.signals()[1]))
            for one in tqdm(mixtures, word, leave=False, disable=None)
        ]
        rows = [one.label() | row for one, row in zip(mixtures, found, strict=True)]
        scored[word] = rows
        for snr, group in (grouped(rows, "snr_db") | {None: rows}).items():
            counts = {name: sum(row[name] for row in group) for name in _COUNTS if name in rows[0]}
            label = {"method": word, "snr_db": "all" if snr is None else f"{snr:g}"}
            table.append(label | {"mixtures": len(group)} | means(group, [*found[0]]) | counts)
        for column in ("sweeps", "passes", "RH start", "RH end", "R start", "R end"):
            if column in rows[0]:
                title = column.split()[0] if " " in column else "Iterations"
                panels.setdefault(title, {}).update(curves({f"{word} {column}": rows}, column))
    tables.write_files(lab, scored)
    lab.table("convergence", table)
    lab.figure("figure_5", line_figure("SNR in dB", panels))


if __name__ == "__main__":
    runner.main()
