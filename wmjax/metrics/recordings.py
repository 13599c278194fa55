"""Scoring files of any rate and channels, once they are brought into step."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from wmjax.datasets.pairs import SLACK_SECONDS
from wmjax.errors import InputError
from wmjax.files.audio import read_channels, reading
from wmjax.files.samples import downmix, resample
from wmjax.metrics.delay import find_delay
from wmjax.metrics.distortion import high_snr
from wmjax.metrics.pair import Unscorable
from wmjax.metrics.table import METRICS, Scores, score
from wmjax.signal.stft import RATE, TREBLE_RATE

NAMES = (*METRICS, "high_snr")
MOST_HOURS = 2
"""Summed over a file's channels, which are scored in memory."""

_WIDE_BAND = ("pesq_wb", "csig", "cbak", "covl")


def score_files(clean: Path, enhanced: Path, names: Sequence[str]) -> tuple[Scores, float]:
    """The scores, and the delay in seconds that was taken out of `enhanced` first.

    Channels are scored one by one and averaged where their counts agree, else the downmixes are.
    """
    lowest = min(_checked_rate(clean), _checked_rate(enhanced))
    rate = int(np.clip(lowest, RATE, TREBLE_RATE))
    wanted = read_channels(clean, rate=rate)
    found = wanted if enhanced == clean else read_channels(enhanced, rate=rate)
    if wanted.shape[1] != found.shape[1]:
        wanted, found = downmix(wanted)[:, None], downmix(found)[:, None]
    audible = np.flatnonzero(wanted.any(0)) if wanted.any() else [0]
    loudest = np.einsum("nc,nc->c", wanted, wanted).argmax()
    delay = find_delay(wanted[:, loudest], found[:, loudest], rate)
    if abs(len(wanted) - len(found)) > SLACK_SECONDS * rate + abs(delay):
        raise InputError(
            f"{enhanced}: lasts {len(found) / rate:.2f} s, "
            f"but {clean} lasts {len(wanted) / rate:.2f} s"
        )
    wanted, found = wanted[max(-delay, 0) :], found[max(delay, 0) :]
    length = min(len(wanted), len(found))

    reasons = {name: "needs 16 kHz" for name in names if name in _WIDE_BAND and lowest < RATE}
    names = [name for name in names if name not in reasons]
    scores = [_score(wanted[:length, c], found[:length, c], rate, names) for c in audible]
    for each in scores:
        reasons |= each.reasons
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


def _checked_rate(path: Path) -> int:
    with reading(path) as (header, _):
        if header.length * header.channels > MOST_HOURS * 3600 * header.rate:
            raise InputError(f"{path}: over the limit of {MOST_HOURS} hours, all channels summed")
        return header.rate
