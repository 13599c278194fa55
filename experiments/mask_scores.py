"""Zhan et al., Tables 1 and 2: the binary masks' log-spectral distortion and output SNR.

`time-only` is mask2d without its neighbour factor, and `2015-time-only` is mask2d-2015 without.
`literal` is mask2d-2015 without its two departures; `transposed` and `constrained` have one each.
`crowd` is a hundred talkers of `--training`. With the paper's data:
  python -m experiments.mask_scores --speech timit-core:TIMIT --noise NOISEX --generated ''

Example:
  python -m experiments.mask_scores --data DATA
"""

from __future__ import annotations

import dataclasses
import itertools
from typing import Any

from absl import flags
from tqdm import tqdm

import wmjax
from experiments.common import runner
from experiments.common.joined import crowd, generated_noise, joined_pairs, trials
from experiments.common.options import define_names, define_numbers
from experiments.common.summary import gains, grouped, means
from experiments.common.variants import UNPROCESSED, define_methods
from experiments.lab import Lab, System
from wmjax.datasets.suites import read_noise
from wmjax.files.tables import Row
from wmjax.presence.mask2d_2015 import LITERAL

METRICS = ("lsd", "snr")
_SNRS = (-5.0, 0.0, 5.0, 10.0)
_METHODS = ("imcra", "cshmm", "proposed")
_STANDS_FOR = {"cockpit": "f16", "crowd": "babble"}
_TIME_ONLY = {"time-only": "mask2d", "2015-time-only": "mask2d-2015"}
_READINGS = {
    "literal": LITERAL,
    "transposed": dataclasses.replace(LITERAL, transposed=True),
    "constrained": dataclasses.replace(LITERAL, constrained=True),
}
# For each SNR in `_SNRS`, the three methods' figures.
_PUBLISHED = {
    "lsd": {
        "white": [
            (16.99, 14.41, 12.66),
            (15.07, 12.71, 10.98),
            (13.28, 11.18, 10.18),
            (11.75, 9.78, 9.03),
        ],
        "f16": [
            (14.18, 12.07, 10.96),
            (12.51, 10.56, 9.76),
            (11.04, 9.21, 8.69),
            (9.73, 8.09, 7.78),
        ],
        "babble": [
            (13.16, 11.85, 11.53),
            (11.49, 10.36, 10.22),
            (9.96, 8.97, 8.79),
            (8.58, 7.70, 7.79),
        ],
    },
    "snr": {
        "white": [
            (-0.41, 3.08, 4.92),
            (4.14, 7.31, 8.49),
            (8.66, 11.39, 12.05),
            (12.96, 15.48, 15.74),
        ],
        "f16": [
            (-1.77, 1.65, 2.98),
            (3.02, 5.99, 6.88),
            (7.56, 10.22, 10.58),
            (12.00, 14.43, 14.36),
        ],
        "babble": [
            (-3.36, -1.04, 0.05),
            (1.56, 3.63, 4.42),
            (6.24, 7.92, 8.63),
            (11.02, 12.64, 12.82),
        ],
    },
}


def define(options: flags.FlagValues) -> None:
    define_methods(options, "The masks.", own=(UNPROCESSED, *_TIME_ONLY, *_READINGS))
    flags.DEFINE_list("compared", None, "Whose gains to give. Empty: the last mask's.", options)
    generated = "white", "cockpit", "crowd"
    define_names(options, "generated", None, "Noises besides --noise.", generated)
    define_numbers(options, "lead", None, "Seconds of noise before the speech.", least=0, adds=True)


def run(lab: Lab) -> None:
    for name in lab.flags.compared:  # One that is not scored is passed over, but it must exist.
        _system(lab, name)
    pairs, seed = joined_pairs(lab), lab.flags.seed
    noises = {
        name: crowd(lab) if name == "crowd" else generated_noise(name, seed)
        for name in lab.flags.generated
    }
    noises |= {path.stem.lower(): read_noise(path) for path in lab.noises()}
    systems = {method: _system(lab, method) for method in lab.methods}
    rows = []
    conditions = list(itertools.product(lab.flags.lead, noises, lab.snrs))
    for lead, noise, snr in tqdm(conditions, leave=False, disable=None):
        for pair, (clean, noisy) in enumerate(trials(pairs, noises[noise], snr, lead, seed)):
            label = {"lead": f"{lead:g}", "noise": noise, "snr_db": f"{snr:g}", "pair": pair}
            rows += [
                label | {"method": method} | lab.score(clean, system(noisy), METRICS)
                for method, system in systems.items()
            ]
    lab.csv("files", rows)
    lab.table("table_1_lsd", _beside_published(rows, "lsd"))
    lab.table("table_2_snr", _beside_published(rows, "snr"))
    lab.table("means", _means(rows))
    compared = [name for name in lab.flags.compared if name in systems] or lab.methods[-1:]
    lab.table("gains", [row for method in compared for row in _gains(rows, method)])


def _system(lab: Lab, method: str) -> System:
    if whole := _TIME_ONLY.get(method):
        return lab.system(whole, lab.params(whole)._replace(neighbour_weight=0.0))
    if method in _READINGS:
        paper = wmjax.find_method("mask2d-2015")
        tracker = dataclasses.replace(paper.settings, settings=_READINGS[method])
        return lab.system(dataclasses.replace(paper, settings=tracker))
    return lab.system(method)


def _split(rows: list[Any], *columns: str) -> list[tuple[dict[str, Any], dict[str, list[Row]]]]:
    """Each combination of the columns' values, with its rows under each method."""
    keyed = [row | {"key": tuple(row[column] for column in columns)} for row in rows]
    return [
        (dict(zip(columns, key, strict=True)), grouped(group, "method"))
        for key, group in grouped(keyed, "key").items()
    ]


def _beside_published(rows: list[Any], metric: str) -> list[Row]:
    table: list[Row] = []
    for label, methods in _split(rows, "lead", "noise", "snr_db"):
        ours = {method: means(files, [metric])[metric] for method, files in methods.items()}
        figures = _PUBLISHED[metric].get(_STANDS_FOR.get(label["noise"], label["noise"]), [])
        theirs = dict(zip(_SNRS, figures, strict=False)).get(float(label["snr_db"]), ())
        published = {f"paper's {name}": x for name, x in zip(_METHODS, theirs, strict=False)}
        table.append(label | ours | published)
    return table


def _means(rows: list[Any]) -> list[Row]:
    return [
        label | {"method": method, "mixtures": len(files)} | means(files, METRICS)
        for label, methods in _split(rows, "lead", "noise")
        for method, files in methods.items()
    ]


def _gains(rows: list[Any], best: str) -> list[Row]:
    """Paired over the pairs of sentences, whose SNRs are averaged: those are not independent."""
    table: list[Row] = []
    for label, methods in _split(rows, "lead", "noise"):
        by_pair = {
            method: [means(group, METRICS) for group in grouped(files, "pair").values()]
            for method, files in methods.items()
        }
        table += [
            label
            | {"method": best, "over": method, "pairs": len(scores)}
            | gains(by_pair[best], scores, METRICS)
            for method, scores in by_pair.items()
            if method != best
        ]
    return table


if __name__ == "__main__":
    runner.main()
