"""Scoring one file against another."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wmjax.datasets.pairs import SLACK_SECONDS
from wmjax.errors import InputError
from wmjax.files.audio import read_channels, reading
from wmjax.metrics.aligned import score_aligned
from wmjax.metrics.pair import Unscorable
from wmjax.metrics.table import Scores
from wmjax.signal.stft import FULL_BAND_RATE, RATE

MOST_HOURS = 2
"""Summed over a file's channels, which are scored in memory."""

_WIDE_BAND = ("pesq_wb", "csig", "cbak", "covl")


def score_files(clean: Path, enhanced: Path, names: Sequence[str]) -> tuple[Scores, float]:
    """Read both files at one rate, and return the scores and the delay of `score_aligned`."""
    lowest = min(_checked_rate(clean), _checked_rate(enhanced))
    rate = int(np.clip(lowest, RATE, FULL_BAND_RATE))
    wanted = read_channels(clean, rate=rate)
    found = wanted if enhanced == clean else read_channels(enhanced, rate=rate)
    reasons = {name: "needs 16 kHz" for name in names if name in _WIDE_BAND and lowest < RATE}
    names = [name for name in names if name not in reasons]
    try:
        scores, delay = score_aligned(wanted, found, rate, names, SLACK_SECONDS)
    except Unscorable as error:
        raise InputError(f"{enhanced}: {error} like {clean}") from error
    return Scores(scores.values, reasons | scores.reasons), delay


def _checked_rate(path: Path) -> int:
    with reading(path) as (header, _):
        if header.length * header.channels > MOST_HOURS * 3600 * header.rate:
            raise InputError(f"{path}: over the limit of {MOST_HOURS} hours, all channels summed")
        return header.rate
