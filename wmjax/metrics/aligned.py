"""Scoring signals of any rate and channels, once they are brought into step.

Both `wmjax evaluate` and the experiments score through this module.
"""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from wmjax.files.samples import downmix, resample
from wmjax.metrics.delay import find_delay
from wmjax.metrics.distortion import high_snr
from wmjax.metrics.pair import Unscorable
from wmjax.metrics.table import METRICS, Scores, score
from wmjax.signal.stft import RATE

NAMES = (*METRICS, "high_snr")


def score_aligned(
    clean: np.ndarray, estimate: np.ndarray, rate: int, names: Sequence[str], slack: float = 0
) -> tuple[Scores, float]:
    """Take a constant delay out of `estimate`, and score it against `clean`.

    Channels are scored one by one and averaged where their counts agree, else the downmixes are.

    Args:
        clean: The reference, of shape (samples, channels).
        estimate: The enhanced audio, of the same form.
        rate: The sample rate of both, in Hz.
        names: Some of `NAMES`.
        slack: The seconds by which the lengths may differ, beyond the delay.

    Returns:
        The scores, and the delay in seconds.

    Raises:
        Unscorable: The lengths differ by more than that.
    """
    if clean.shape[1] != estimate.shape[1]:
        clean, estimate = downmix(clean)[:, None], downmix(estimate)[:, None]
    audible = np.flatnonzero(clean.any(0)) if clean.any() else [0]
    loudest = np.einsum("nc,nc->c", clean, clean).argmax()
    delay = find_delay(clean[:, loudest], estimate[:, loudest], rate)
    if abs(len(clean) - len(estimate)) > slack * rate + abs(delay):
        raise Unscorable(f"lasts {len(estimate) / rate:.2f} s, not {len(clean) / rate:.2f} s")
    clean, estimate = clean[max(-delay, 0) :], estimate[max(delay, 0) :]
    length = min(len(clean), len(estimate))

    scores = [_score(clean[:length, c], estimate[:length, c], rate, names) for c in audible]
    reasons = {name: reason for each in scores for name, reason in each.reasons.items()}
    values = {n: fmean(each.values[n] for each in scores) for n in names if n not in reasons}
    return Scores(values, reasons), delay / rate


def _score(clean: np.ndarray, estimate: np.ndarray, rate: int, names: Sequence[str]) -> Scores:
    wanted, found = (resample(audio, rate, RATE) for audio in (clean, estimate))
    scores = score(wanted, found, [name for name in names if name != "high_snr"])
    if "high_snr" in names:
        try:
            scores.values["high_snr"] = high_snr(clean, estimate, rate)
        except Unscorable as error:
            scores.reasons["high_snr"] = str(error)
    return scores
