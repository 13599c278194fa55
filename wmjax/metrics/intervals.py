"""How sure a difference between two systems is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Interval(NamedTuple):
    """A mean with its 95% confidence interval.

    Attributes:
        mean: The mean difference.
        margin: Half of the interval's width, or None if there was only one pair.
    """

    mean: float
    margin: float | None

    def __str__(self) -> str:
        return f"{self.mean:+.3f}" + ("" if self.margin is None else f" ± {self.margin:.3f}")


def paired_interval(scores: Sequence[float], baseline: Sequence[float]) -> Interval:
    """Compare two systems on the same files, by Student's t.

    Args:
        scores: One system's score for each file.
        baseline: The other system's scores, in the same order.

    Returns:
        The mean of `scores - baseline`, with its 95% confidence interval.
    """
    from scipy.special import stdtrit

    gains = np.array([ours - theirs for ours, theirs in zip(scores, baseline, strict=True)])
    if len(gains) == 1:
        return Interval(float(gains[0]), None)
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return Interval(float(gains.mean()), float(stdtrit(len(gains) - 1, 0.975) * standard_error))
