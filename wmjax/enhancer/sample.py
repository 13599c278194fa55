"""A sample of a voice, checked and cut into the pieces that a method encodes."""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from wmjax.enhancer.level import sounding
from wmjax.errors import InputError
from wmjax.files.samples import downmix, resample
from wmjax.signal.clip import SHORTEST, pad
from wmjax.signal.stft import RATE

if TYPE_CHECKING:
    from jaxtyping import Float

LEAST_SECONDS, MOST_SECONDS = 5, 600
CUT = f"only its first {MOST_SECONDS // 60} minutes are used"

_TENTH = RATE // 10
# In tenths of a second: the least speech, the loudest that set the level, and a pause's kept edge.
_LEAST, _LOUDEST, _EDGE = 15, 10, 4
# Speech in as much noise rises twice this far above its pauses.
_RISE_DB = 2.5
_RANGE_DB = 25
# A steady noise this near to the peak may hide most of the speech, so the network decides.
_HIDDEN_DB = 15
# Of a voice, even in louder noise, `learned` keeps this share of the energy.
_KEPT = 0.1
_TRIES = 8
# Each of these lies well below the least that a whispered, sung or muffled voice reaches.
_LOW_SHARE, _OCCUPIED_HZ, _BEYOND_PEAKS = 0.15, 100, 0.0025


def voice_pieces(sample: np.ndarray, rate: int) -> Float[np.ndarray, "pieces samples"]:
    """Cut floats, mono or by channels, into pieces of 3 s at 16 kHz, each with an RMS of one.

    Digital silence and long pauses are left out.
    """
    if len(sample) < LEAST_SECONDS * rate:
        seconds = len(sample) * 10 // rate / 10
        raise InputError(f"lasts {seconds:g} s, and a voice sample needs {LEAST_SECONDS} s")
    mono = downmix(sample[: MOST_SECONDS * rate].reshape(-1, *sample.shape[1:] or [1]))
    sound = mono[sounding(mono, rate)]
    if len(sound) * 10 <= _LEAST * rate:
        raise InputError("is silent, or nearly all silent")
    audio = resample((sound - sound.mean()) / np.abs(sound).max(), rate, RATE).astype(np.float32)
    audio = _without_pauses(audio)
    audio = np.resize(audio, max(len(audio), SHORTEST))
    starts = np.linspace(0, len(audio) - SHORTEST, -(-len(audio) // SHORTEST)).astype(int)
    pieces = np.stack([audio[start : start + SHORTEST] for start in starts])
    pieces /= pieces.std(1, keepdims=True)
    if not _holds_a_voice(pieces):
        raise InputError("holds no speech, only other sounds")
    return pieces


def _without_pauses(audio: Float[np.ndarray, " samples"]) -> Float[np.ndarray, " fewer"]:
    energy = _energies(audio)
    ranked = np.sort(energy)
    leakage = 1e-7 * audio.var() * _TENTH**2  # Of a tone outside the band.
    floor, loud = ranked[len(ranked) // 10] + leakage, ranked[-_LOUDEST]
    active = energy > max(floor * 10 ** (_RISE_DB / 10), loud * 10 ** (-_RANGE_DB / 10))
    if active.sum() < _LEAST:
        if ranked[-1] < floor * 10 ** (_HIDDEN_DB / 10):
            return audio
        raise InputError("holds no speech, or hardly any")
    near = np.convolve(active, np.ones(2 * _EDGE + 1), "same") > 0
    return audio[: len(near) * _TENTH][near.repeat(_TENTH)]


def _holds_a_voice(pieces: Float[np.ndarray, "pieces samples"]) -> bool:
    """Stop as soon as the mean would pass even if the next piece held nothing."""
    tried = pieces[:: -(-len(pieces) // _TRIES)]
    totals = enumerate(accumulate(map(_kept, tried)), 1)
    return any(total > _KEPT * min(count + 1, len(tried)) for count, total in totals)


def _kept(audio: Float[np.ndarray, " samples"]) -> float:
    """The share of the energy that the network keeps, or zero if that is unlike a voice."""
    # Other methods start without the network.
    from wmjax.methods.learned import LEARNED, enhance_clip

    denoised = np.asarray(enhance_clip(LEARNED.params().network, pad(audio)))
    share = float(_energies(denoised).sum() / _energies(audio).sum())
    return share if _is_voice_like(denoised) else 0


def _is_voice_like(audio: Float[np.ndarray, " samples"]) -> bool:
    """Tell a voice from the birds, tones and sirens that the network also keeps.

    Most birds sing above a voice's first formant. A signal tone stays on a few spectral lines.
    A siren or a whistle moves, but has only one or two peaks at a time.
    """
    hertz, power = _spectrogram(audio, 512)
    low = power[:, hertz < 1500].sum() > _LOW_SHARE * power.sum()
    # Pre-emphasis gives a voice's weak upper harmonics their say. Two peaks fill eight bins.
    ranked = np.sort(power * hertz**2)
    beyond = ranked[:, :-8].sum(1) / (ranked.sum(1) + 1e-30)
    rich = beyond @ power.sum(1) > _BEYOND_PEAKS * power.sum()
    hertz, power = _spectrogram(audio, RATE)
    lines = np.sort(power.sum(0) * hertz**2).cumsum()
    return bool(low and rich and np.sum(lines > 0.1 * lines[-1]) > _OCCUPIED_HZ)


def _spectrogram(
    audio: Float[np.ndarray, " samples"], width: int
) -> tuple[Float[np.ndarray, " bins"], Float[np.ndarray, "frames bins"]]:
    """The frequencies from 100 to 4000 Hz, and their power in frames that overlap by half."""
    frames = np.lib.stride_tricks.sliding_window_view(audio, width)[:: width // 2]
    hertz = np.fft.rfftfreq(width, 1 / RATE)
    band = (hertz >= 100) & (hertz < 4000)
    return hertz[band], np.abs(np.fft.rfft(frames * np.hanning(width))[:, band]) ** 2


def _energies(audio: Float[np.ndarray, " samples"]) -> Float[np.ndarray, " tenths"]:
    """Of each tenth of a second, from 300 to 3400 Hz."""
    frames = audio[: len(audio) // _TENTH * _TENTH].reshape(-1, _TENTH) * np.hanning(_TENTH)
    return np.sum(np.abs(np.fft.rfft(frames)[:, 30:340]) ** 2, 1)
