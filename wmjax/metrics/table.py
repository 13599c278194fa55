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
"""Each metric by its name, as a function from the clean and the enhanced signal to a number."""
_WITH_REFERENCE = tuple(name for name in METRICS if name not in NO_REFERENCE)


class Scores(NamedTuple):
    """The scores of one signal.

    Attributes:
        values: The value of each metric that has one, by the metric's name.
        reasons: For each other metric, the reason why it has no value.
    """

    values: dict[str, float]
    reasons: dict[str, str]


def check_metrics(names: Sequence[str], known: Sequence[str] = (*METRICS,)) -> None:
    """Refuse a metric that does not exist, before any work is done.

    Args:
        names: The names to check.
        known: The names to accept. The default is those of `METRICS`.

    Raises:
        InputError: A name is not known.
    """
    for name in names:
        if name not in known:
            raise InputError(f"no metric is called {name!r}; choose from {', '.join(known)}")


def score(
    clean: np.ndarray, estimate: np.ndarray, names: Sequence[str] = _WITH_REFERENCE
) -> Scores:
    """Score an enhanced signal by several metrics, and share the work that they have in common.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.
        names: Keys of `METRICS`. The default is all but those of DNSMOS.

    Returns:
        The `Scores`. A metric that is undefined on these signals gets a reason instead of a value.
    """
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
