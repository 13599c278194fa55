"""The scores by name."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wmjax.errors import InputError
from wmjax.metrics import distortion, perceptual
from wmjax.metrics.composite import Composite, composite
from wmjax.metrics.dnsmos import Ratings, dnsmos
from wmjax.metrics.pair import Unscorable


@dataclass(frozen=True)
class _Derived:
    """A score that is read off a costly result, which other scores share."""

    basis: Callable[[np.ndarray, np.ndarray], Any]
    read: Callable[[Any], float]

    def __call__(self, clean: np.ndarray, estimate: np.ndarray) -> float:
        return self.read(self.basis(clean, estimate))


def _ratings(clean: np.ndarray, estimate: np.ndarray) -> Ratings:
    return dnsmos(estimate)


def _field(name: str, result: Any) -> float:
    return getattr(result, name)


NO_REFERENCE = tuple(f"dnsmos_{name}" for name in Ratings._fields)
METRICS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "pesq_raw": _Derived(perceptual.pesq_nb, perceptual.raw_from_mapped),
    "pesq_nb": perceptual.pesq_nb,
    "pesq_wb": perceptual.pesq_wb,
    "stoi": perceptual.stoi,
    "ssnr": distortion.segmental_snr,
    "si_sdr": distortion.si_sdr,
    "snr": distortion.output_snr,
    "lsd": distortion.log_spectral_distortion,
    "estoi": perceptual.estoi,
    "erased": distortion.erased,
    **{name: _Derived(composite, functools.partial(_field, name)) for name in Composite._fields},
    **{f"dnsmos_{n}": _Derived(_ratings, functools.partial(_field, n)) for n in Ratings._fields},
}
_WITH_REFERENCE = tuple(name for name in METRICS if name not in NO_REFERENCE)


class Scores(NamedTuple):
    """Each metric's value, or else the reason why it has none."""

    values: dict[str, float]
    reasons: dict[str, str]


def check_metrics(names: Sequence[str], known: Sequence[str] = (*METRICS,)) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"no metric is called {name!r}; choose from {', '.join(known)}")


def score(
    clean: np.ndarray, estimate: np.ndarray, names: Sequence[str] = _WITH_REFERENCE
) -> Scores:
    """Score 16 kHz mono against its clean version; by default, with all but DNSMOS."""
    check_metrics(names)
    once = functools.cache(lambda basis: basis(clean, estimate))
    values, reasons = {}, {}
    for name in names:
        metric = METRICS[name]
        derived = metric if isinstance(metric, _Derived) else _Derived(metric, float)
        try:
            values[name] = derived.read(once(derived.basis))
        except Unscorable as error:
            reasons[name] = str(error)
    return Scores(values, reasons)
