"""A sample of a voice, checked and cut into the pieces that a method encodes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from wmjax.enhancer.level import sounding
from wmjax.errors import InputError
from wmjax.files.samples import downmix, resample
from wmjax.signal.clip import SHORTEST
from wmjax.signal.stft import RATE

if TYPE_CHECKING:
    from jaxtyping import Float

LEAST_SECONDS, MOST_SECONDS = 5, 600
CUT = f"only its first {MOST_SECONDS // 60} minutes are used"

# Speech in as much noise rises and falls by twice this. A hiss, a hum or a tone does not.
_LEAST_SWING_DB = 2.5
_PAUSE_DB = 20


def voice_pieces(sample: np.ndarray, rate: int) -> Float[np.ndarray, "pieces samples"]:
    """Cut floats, mono or by channels, into pieces of 3 s at 16 kHz, each with an RMS of one.

    Digital silence and long pauses are left out.
    """
    if len(sample) < LEAST_SECONDS * rate:
        seconds = len(sample) * 10 // rate / 10
        raise InputError(f"lasts {seconds:g} s, and a voice sample needs {LEAST_SECONDS} s")
    mono = downmix(sample[: MOST_SECONDS * rate].reshape(-1, *sample.shape[1:] or [1]))
    sound = mono[sounding(mono, rate)]
    if len(sound) * RATE <= (SHORTEST + 1) * rate:
        raise InputError("is silent, or nearly all silent")
    audio = resample((sound - sound.mean()) / np.abs(sound).max(), rate, RATE).astype(np.float32)
    if _swing(audio) < _LEAST_SWING_DB:
        raise InputError("holds no speech, only silence or a steady sound")
    starts = np.linspace(0, len(audio) - SHORTEST, -(-len(audio) // SHORTEST)).astype(int)
    pieces = np.stack([audio[start : start + SHORTEST] for start in starts])
    levels = pieces.std(1)
    spoken = levels > np.quantile(levels, 0.9) * 10 ** (-_PAUSE_DB / 20)
    return pieces[spoken] / levels[spoken, None]


def _swing(audio: Float[np.ndarray, " samples"]) -> float:
    """The dB between the loud and the quiet tenths of a second, from 300 to 3400 Hz."""
    tenth = RATE // 10
    frames = audio[: len(audio) // tenth * tenth].reshape(-1, tenth) * np.hanning(tenth)
    energy = np.sum(np.abs(np.fft.rfft(frames)[:, 30:340]) ** 2, 1)
    quiet, loud = np.quantile(energy + 1e-3, [0.1, 0.97])
    return float(10 * np.log10(loud / quiet))
