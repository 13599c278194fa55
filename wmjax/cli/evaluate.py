"""Score one or more systems against clean speech: files, or folders.

Folders are paired by relative name; the suffixes may differ, and so may an ending
that a folder's names share, such as _enhanced. A constant delay is taken out. A
score that does not exist is left blank, with the reason in the column `note`.

Several systems are compared on the files that all have, each with the first.

Example:
  wmjax evaluate clean/ enhanced/ --csv scores.csv --report scores.html
  wmjax evaluate clean/ noisy/ ours/ theirs/ --metrics pesq_wb,estoi,erased
  wmjax evaluate --no-reference noisy/ enhanced/
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from absl import flags
from tqdm import tqdm

from wmjax.cli.main import complain
from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.cli.report import Take, write_report
from wmjax.datasets.pairs import Pair, find_pairs
from wmjax.errors import InputError
from wmjax.files.tables import Row, markdown, write_csv
from wmjax.metrics import check_metrics, paired_interval
from wmjax.metrics.aligned import NAMES
from wmjax.metrics.recordings import score_files
from wmjax.metrics.table import NO_REFERENCE

ARGUMENTS = ("[CLEAN]", "SYSTEM...")
_USUAL = ("pesq_raw", "pesq_nb", "pesq_wb", "stoi", "ssnr", "si_sdr")


def define(options: flags.FlagValues) -> None:
    known = f"Some of {', '.join(NAMES)}. Default: {','.join(_USUAL)}."
    flags.DEFINE_list("metrics", None, known, options)
    flags.DEFINE_bool("no-reference", False, "There is no CLEAN: give DNSMOS alone.", options)
    flags.DEFINE_string("csv", None, "Also write each pair's scores to this file.", options)
    flags.DEFINE_string(
        "report", None, "Also write one HTML page with scores, spectrograms and players.", options
    )
    define_overwrite(options)


def run(arguments: list[str], options: flags.FlagValues) -> None:
    blind = bool(options["no-reference"].value)
    names = options.metrics or (NO_REFERENCE if blind else _USUAL)
    check_metrics(names, NO_REFERENCE if blind else NAMES)
    paths = [Path(word) for word in arguments]
    if len(paths) < 2 and not blind:
        raise flags.Error("expected `wmjax evaluate CLEAN SYSTEM...`, or --no-reference")
    systems, alone = _pair_systems(paths[0], paths if blind else paths[1:], blind)
    pairs = [(system, pair) for system, own in systems.items() for pair in own]
    inputs = [path for _, pair in pairs for path in (pair.clean, pair.enhanced)]
    for output in filter(None, (options.csv, options.report)):
        check_output(Path(output), options.overwrite, *inputs, *alone)

    rows, failures, takes = [], [], dict[str, list[Take]]()
    reasons = Counter[tuple[str, str]]()
    for system, pair in tqdm(pairs, unit="pair", delay=1, leave=False, disable=None):
        row: dict[str, Any] = {"file": pair.name, **dict.fromkeys(names), "system": system}
        try:
            scores, delay = score_files(
                pair.enhanced if blind else pair.clean, pair.enhanced, names
            )
        except InputError as error:
            row["note"] = str(error)
            failures.append(error)
        else:
            row |= scores.values | ({"delay_ms": 1000 * delay} if delay else {})
            row |= _note(scores.reasons)
            reasons.update(scores.reasons.items())
            shown = takes.setdefault(pair.name, [] if blind else [Take("Clean", pair.clean, {})])
            shown.append(Take(system if len(systems) > 1 else "Enhanced", pair.enhanced, row))
        rows.append(row)
    if len(pairs) == len(failures) == 1 and not alone:
        raise failures[0]

    if len(systems) > 1:
        tables = _comparison(rows, names)
        # These tables have no file's note, which would say that an extra is missing.
        if always := dict(why for why in reasons if reasons[why] == len(pairs) - len(failures)):
            complain(_note(always)["note"])
    else:
        table: list[Row] = [{k: v for k, v in row.items() if k != "system"} for row in rows]
        if len(rows) > 1:
            table.append({"file": f"mean of {len(rows)}"} | _means(rows, names))
        tables = [table]
    print(*map(markdown, tables), sep="\n", end="")
    if options.csv:
        write_csv(Path(options.csv), rows)
    if options.report:
        write_report(Path(options.report), tables + [rows] * (len(systems) > 1), takes, alone)
    for problem in (*(f"{path}: has no partner" for path in alone), *failures):
        complain(problem)
    if failures:
        raise InputError(f"{len(failures)} of {len(pairs)} pairs could not be compared")


def _pair_systems(
    reference: Path, paths: Sequence[Path], blind: bool
) -> tuple[dict[str, list[Pair]], list[Path]]:
    """Each system's pairs under its name. With several, a pair is named after its reference."""
    labels = [path.resolve().name for path in paths]
    labels = labels if len(set(labels)) == len(labels) else [str(path) for path in paths]
    if len(set(labels)) < len(labels):
        raise InputError(f"{max(labels, key=labels.count)}: is named twice")
    systems, alone = {}, []
    for label, path in zip(labels, paths, strict=True):
        pairs, unpaired = find_pairs(reference, path, without=paths)
        root = reference if reference.is_dir() else reference.parent
        named = (pair._replace(name=pair.clean.relative_to(root).as_posix()) for pair in pairs)
        systems[label] = list(named) if len(paths) > 1 else pairs
        alone += unpaired
    return systems, list(dict.fromkeys(alone))


def _comparison(rows: Sequence[Row], names: Sequence[str]) -> list[Sequence[Row]]:
    """Each system's means, and its paired differences from the first with their 95% intervals.

    A metric counts only the files on which every system has it.
    """
    systems: dict[str, dict[str, Row]] = {}
    for row in rows:
        systems.setdefault(row["system"], {})[row["file"]] = row
    first, *others = systems
    files = [file for file in systems[first] if all(file in own for own in systems.values())]
    for_all = {
        name: [f for f in files if all(own[f][name] is not None for own in systems.values())]
        for name in names
    }

    def column(system: str, name: str) -> list[float]:
        return [systems[system][file][name] for file in for_all[name]]

    means = []
    for system, own in systems.items():
        shared = [{**own[f], **{n: None for n in names if f not in for_all[n]}} for f in files]
        means.append({"system": system, "files": len(files)} | _means(shared, names))
    differences = [
        {f"less {first}, ± 95%": system}
        | {n: paired_interval(column(system, n), column(first, n)) for n in names if for_all[n]}
        for system in others
    ]
    return [means, differences]


def _means(rows: Sequence[Row], names: Sequence[str]) -> dict[str, Any]:
    values = {name: [row[name] for row in rows if row[name] is not None] for name in names}
    means: dict[str, Any] = {
        name: fmean(found) if found else None for name, found in values.items()
    }
    fewer = {name: f"of {len(found)}" for name, found in values.items() if len(found) < len(rows)}
    if delays := [row["delay_ms"] for row in rows if "delay_ms" in row]:
        means["delay_ms"] = fmean(delays)
        fewer |= {"delay_ms": f"of {len(delays)}"} if len(delays) < len(rows) else {}
    return means | _note(fewer)


def _note(remarks: Mapping[str, str]) -> dict[str, Any]:
    """One cell for the remarks on all metrics, or none."""
    notes = (
        f"{', '.join(name for name in remarks if remarks[name] == remark)}: {remark}"
        for remark in dict.fromkeys(remarks.values())
    )
    return {"note": "; ".join(notes)} if remarks else {}
