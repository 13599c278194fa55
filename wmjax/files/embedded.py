"""Pictures and sounds as `data:` addresses, for pages that need no other file."""

from __future__ import annotations

import base64
import io

import numpy as np
import soundfile

from wmjax.files.figures import COLOURS, RANGE_DB
from wmjax.signal.stft import RATE


def picture_address(levels: np.ndarray) -> str:
    """A JPEG of one result of `spectrogram_levels`, with a pixel for each bin and frame."""
    from matplotlib.image import imsave

    imsave(content := io.BytesIO(), levels, -RANGE_DB, 0, COLOURS, "jpeg", "lower")
    return _address("image/jpeg", content)


def sound_address(audio: np.ndarray) -> str:
    """A FLAC file of 16 kHz mono, whose samples lie between -1 and 1."""
    soundfile.write(content := io.BytesIO(), audio, RATE, "PCM_16", format="FLAC")
    return _address("audio/flac", content)


def _address(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
