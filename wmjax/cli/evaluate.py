"""Score enhanced speech against clean speech: two files, or two folders.

Folders are paired by relative name; the suffixes may differ. A score that does
not exist is left blank, with the reason in the column `note`.

Example:
  wmjax evaluate clean/ enhanced/ --csv scores.csv --report scores.html
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from absl import flags
from tqdm import tqdm

from wmjax.cli.main import complain
from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.cli.report import write_report
from wmjax.datasets.pairs import Pair, find_pairs
from wmjax.errors import InputError
from wmjax.files.audio import read_channels, reading
from wmjax.files.samples import downmix
from wmjax.files.tables import Row, markdown, write_csv
from wmjax.metrics import METRICS, check_metrics, score
from wmjax.signal.stft import RATE

ARGUMENTS = ("CLEAN", "ENHANCED")
MOST_HOURS = 2
"""Summed over a file's channels, which are scored in memory."""
_SLACK = 512
"""Samples by which lengths may differ: other enhancers drop a last partial frame."""


def define(options: flags.FlagValues) -> None:
    usual = "pesq_raw,pesq_nb,pesq_wb,stoi,ssnr,si_sdr"
    flags.DEFINE_list("metrics", usual, f"Some of {', '.join(METRICS)}.", options)
    flags.DEFINE_string("csv", None, "Also write each pair's scores to this file.", options)
    flags.DEFINE_string(
        "report", None, "Also write one HTML page with scores, spectrograms and players.", options
    )
    define_overwrite(options)


def run(arguments: list[str], options: flags.FlagValues) -> None:
    names = options.metrics
    check_metrics(names)
    pairs, alone = find_pairs(*map(Path, arguments))
    inputs = [path for pair in pairs for path in (pair.clean, pair.enhanced)]
    for output in filter(None, (options.csv, options.report)):
        check_output(Path(output), options.overwrite, *inputs, *alone)

    rows, failures = [], {}
    for pair in tqdm(pairs, unit="pair", delay=1, leave=False, disable=None):
        row: dict[str, Any] = {"file": pair.name, **dict.fromkeys(names)}
        try:
            rows.append(row | _score_pair(pair, names))
        except InputError as error:
            rows.append(row | {"note": str(error)})
            failures[pair] = error
    if len(pairs) == len(failures) == 1 and not alone:
        raise failures[pairs[0]]

    table = [*rows, _mean_row(rows, names)] if len(rows) > 1 else rows
    print(markdown(table), end="")
    if options.csv:
        write_csv(Path(options.csv), rows)
    if options.report:
        readable = {index: pair for index, pair in enumerate(pairs) if pair not in failures}
        write_report(Path(options.report), table, readable, alone)
    for problem in (*(f"{path}: has no partner" for path in alone), *failures.values()):
        complain(problem)
    if failures:
        raise InputError(f"{len(failures)} of {len(pairs)} pairs could not be compared")


def _score_pair(pair: Pair, names: Sequence[str]) -> dict[str, Any]:
    """Score at 16 kHz: channel by channel where the counts agree, else the downmixes."""
    rate = min(_checked_rate(pair.clean), _checked_rate(pair.enhanced))
    clean, enhanced = read_channels(pair.clean), read_channels(pair.enhanced)
    if abs(len(clean) - len(enhanced)) > _SLACK:
        raise InputError(
            f"{pair.enhanced}: lasts {len(enhanced) / RATE:.2f} s, "
            f"but {pair.clean} lasts {len(clean) / RATE:.2f} s"
        )
    if clean.shape[1] != enhanced.shape[1]:
        clean, enhanced = downmix(clean)[:, None], downmix(enhanced)[:, None]
    length = min(len(clean), len(enhanced))
    channels = list(zip(clean[:length].T, enhanced[:length].T, strict=True))
    reasons = {"pesq_wb": "needs 16 kHz"} if rate < RATE and "pesq_wb" in names else {}
    wanted = [name for name in names if name not in reasons]
    audible = [channel for channel in channels if channel[0].any()] or channels[:1]
    scores = [score(*channel, wanted) for channel in audible]
    for channel_scores in scores:
        reasons |= channel_scores.reasons
    values = {
        name: fmean(each.values[name] for each in scores) for name in wanted if name not in reasons
    }
    return values | _note(reasons)


def _checked_rate(path: Path) -> int:
    with reading(path) as (header, _):
        if header.length * header.channels > MOST_HOURS * 3600 * header.rate:
            raise InputError(f"{path}: over the limit of {MOST_HOURS} hours, all channels summed")
        return header.rate


def _mean_row(rows: Sequence[Row], names: Sequence[str]) -> Row:
    values = {name: [row[name] for row in rows if row[name] is not None] for name in names}
    means = {name: fmean(found) for name, found in values.items() if found}
    fewer = {name: f"of {len(values[name])}" for name in means if len(values[name]) < len(rows)}
    return {"file": f"mean of {len(rows)}", **means, **_note(fewer)}


def _note(remarks: dict[str, str]) -> dict[str, Any]:
    """One cell for the remarks on all metrics, or none."""
    notes = (
        f"{', '.join(name for name in remarks if remarks[name] == remark)}: {remark}"
        for remark in dict.fromkeys(remarks.values())
    )
    return {"note": "; ".join(notes)} if remarks else {}
