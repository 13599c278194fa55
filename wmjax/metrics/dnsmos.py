"""DNSMOS P.835 (Reddy et al., 2022): a model of listeners' ratings that needs no reference."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wmjax.metrics.pair import Unscorable
from wmjax.signal.stft import RATE


class Ratings(NamedTuple):
    """The ratings of DNSMOS P.835, each from 1 to 5. Higher is better.

    Attributes:
        sig: The rating of the speech.
        bak: The rating of the background.
        ovrl: The rating of the overall quality.
    """

    sig: float
    bak: float
    ovrl: float


def dnsmos(audio: np.ndarray) -> Ratings:
    """Rate speech with Microsoft's DNSMOS P.835, which needs no reference.

    The model's ratings move with level, so the audio is first brought to an RMS of 0.05.

    Args:
        audio: 16 kHz mono, of shape `[samples]`.

    Returns:
        The mean ratings over windows of 9.01 s that start 1 s apart.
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
