"""DNSMOS P.835 (Reddy et al., 2022): a model of listeners' ratings that needs no reference."""

from __future__ import annotations

import functools
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wmjax.metrics.pair import Unscorable

_SAMPLES = 144_160
# The authors' maps from the model's three outputs to ratings.
_CURVES = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)


class Ratings(NamedTuple):
    """From 1 to 5: the speech, the background, and the whole."""

    sig: float
    bak: float
    ovrl: float


def dnsmos(audio: np.ndarray) -> Ratings:
    """The mean over the 9 s windows that cover 16 kHz mono. Shorter audio is looped.

    The model's ratings move with level, so the audio is first brought to an RMS of 0.05.
    """
    audio = np.asarray(audio, float)
    if audio.ndim != 1 or not np.isfinite(audio).all():
        raise Unscorable("expected finite mono")
    if not audio.size or not audio.std():
        raise Unscorable("the enhanced signal is silent")
    if not all(map(find_spec, ("speechmos", "onnxruntime"))):
        raise Unscorable("needs `pip install speechmos onnxruntime`")
    audio = audio * min(0.05 / audio.std(), 0.99 / np.abs(audio).max())
    starts = np.linspace(0, max(len(audio) - _SAMPLES, 0), -(-len(audio) // _SAMPLES), dtype=int)
    windows = (np.resize(audio[at : at + _SAMPLES], (1, _SAMPLES)).astype("f4") for at in starts)
    raw = np.array([_model().run(None, {"input_1": window})[0][0] for window in windows])
    return Ratings(*(float(np.polyval(*pair).mean()) for pair in zip(_CURVES, raw.T, strict=True)))


@functools.cache
def _model() -> Any:
    import onnxruntime
    import speechmos

    return onnxruntime.InferenceSession(
        Path(speechmos.__file__).parent / "dnsmos_models" / "sig_bak_ovr.onnx"
    )
