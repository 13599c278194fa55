"""The figures of Ming and Crookes's tables, under our names for their methods."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

_TIMIT_SNRS = (-5, 0, 5, 10, None)
_WSJ0_SNRS = (0, 5, 10)
_MEASURES = ("ssnr", "pesq_raw", "stoi")

_Table = dict[str, dict[float | None, float]]


def _by_snr(snrs: Sequence[float | None], rows: Mapping[str, Sequence[float]]) -> _Table:
    return {method: dict(zip(snrs, row, strict=False)) for method, row in rows.items()}


TABLE_I = {"TIMIT": (440, 2233, 1023), "WSJ0": (718, 5166, 2642)}
"""The least, greatest and mean L."""

TABLES_II_AND_III = {
    "ssnr": _by_snr(
        _TIMIT_SNRS,
        {
            "unprocessed": (-6.79, -4.26, -1.11, 2.48),
            "logmmse": (-2.59, -0.31, 2.23, 4.96, 19.28),
            "omlsa": (-4.37, -2.21, 0.13, 3.01, 12.02),
            "wiener": (-3.94, -1.42, 1.40, 4.38, 19.69),
            "klt": (-1.62, 0.36, 2.64, 5.05, 15.28),
            "lms": (0.61, 1.90, 2.93, 3.62, 17.74),
            "fsc": (-0.35, 1.47, 3.17, 4.48, 18.16),
            "wide-2017": (0.51, 2.33, 3.96, 5.16, 18.11),
            "wide-2017+deltas": (0.40, 2.30, 3.95, 5.18),
        },
    ),
    "pesq_raw": _by_snr(
        _TIMIT_SNRS,
        {
            "unprocessed": (1.39, 1.74, 2.09, 2.44),
            "logmmse": (1.60, 2.01, 2.38, 2.72, 4.39),
            "omlsa": (1.56, 2.01, 2.42, 2.78, 4.35),
            "wiener": (1.53, 1.93, 2.31, 2.67, 4.41),
            "klt": (1.25, 1.75, 2.21, 2.63, 4.32),
            "lms": (1.71, 2.09, 2.48, 2.76, 4.26),
            "fsc": (1.51, 1.94, 2.30, 2.58, 4.05),
            "wide-2017": (1.76, 2.19, 2.54, 2.79, 4.22),
            "wide-2017+deltas": (1.81, 2.23, 2.57, 2.83),
        },
    ),
    "stoi": _by_snr(
        _TIMIT_SNRS,
        {
            "unprocessed": (0.58, 0.69, 0.79, 0.88),
            "logmmse": (0.54, 0.67, 0.78, 0.86, 0.99),
            "omlsa": (0.54, 0.67, 0.78, 0.87, 0.99),
            "wiener": (0.56, 0.68, 0.79, 0.88, 0.99),
            "klt": (0.56, 0.70, 0.81, 0.89, 0.99),
            "lms": (0.68, 0.76, 0.81, 0.85, 0.97),
            "fsc": (0.59, 0.73, 0.81, 0.84, 0.94),
            "wide-2017": (0.68, 0.79, 0.86, 0.90, 0.98),
            "wide-2017+deltas": (0.69, 0.80, 0.86, 0.91),
        },
    ),
}

_TABLE_IV = {
    "unprocessed": ((-4.24, -1.40, 1.74), (1.90, 2.23, 2.56), (0.83, 0.89, 0.94)),
    "logmmse": ((-3.39, -0.82, 1.92), (1.88, 2.24, 2.60), (0.78, 0.87, 0.91)),
    "lms": ((0.67, 1.60, 2.26), (2.35, 2.56, 2.74), (0.83, 0.88, 0.89)),
    "wide-2017+deltas": ((2.00, 3.17, 3.74), (2.38, 2.61, 2.75), (0.85, 0.89, 0.90)),
}
TABLE_IV = {
    measure: _by_snr(_WSJ0_SNRS, {method: rows[at] for method, rows in _TABLE_IV.items()})
    for at, measure in enumerate(_MEASURES)
}

TABLE_V = _by_snr(
    _WSJ0_SNRS,
    {
        "unprocessed": (9.65, 25.7, 52.8),
        "logmmse": (7.35, 19.7, 41.7),
        "lms": (36.0, 52.9, 65.1),
        "wide-2017+deltas": (45.3, 59.7, 68.9),
    },
)

_TABLE_VI = {
    "unprocessed": (-4.26, 1.74, 0.69),
    "segment": (1.01, 1.82, 0.69),
    "fsc": (1.47, 1.94, 0.73),
    "fsc+lam=0.1": (2.33, 2.19, 0.79),
    "fsc+lam=0.2": (2.34, 2.18, 0.79),
    "fsc+lam=0.3": (2.34, 2.17, 0.79),
}
TABLE_VI = {method: dict(zip(_MEASURES, row, strict=True)) for method, row in _TABLE_VI.items()}
"""At 0 dB, with Table II's unprocessed speech. `fsc+lam=0.1` is `wide-2017`."""
