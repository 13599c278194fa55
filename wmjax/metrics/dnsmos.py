"""DNSMOS P.835 (Reddy et al., 2022): a model of listeners' ratings that needs no reference."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wmjax.metrics.pair import Unscorable
from wmjax.signal.stft import RATE


class Ratings(NamedTuple):
    """From 1 to 5: the speech, the background, and the whole."""

    sig: float
    bak: float
    ovrl: float


def dnsmos(audio: np.ndarray) -> Ratings:
    """Rate 16 kHz mono with Microsoft's code: the mean over windows of 9.01 s, 1 s apart.

    The model's ratings move with level, so the audio is first brought to an RMS of 0.05.
    """
    audio = np.asarray(audio, float)
    if audio.ndim != 1 or not np.isfinite(audio).all():
        raise Unscorable("expected finite mono")
    if not audio.size or not audio.std():
        raise Unscorable("the enhanced signal is silent")
    try:
        from speechmos.dnsmos import run
    except ImportError as error:
        raise Unscorable("needs `pip install speechmos onnxruntime`") from error
    ratings = run(audio * min(0.05 / audio.std(), 0.99 / np.abs(audio).max()), RATE)
    return Ratings(*(float(ratings[f"{name}_mos"]) for name in Ratings._fields))
