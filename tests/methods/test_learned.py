"""The shipped networks keep every voice. The voices here are made without `wmjax.simulate`."""

from pathlib import Path

import numpy as np
import pyroomacoustics
import pytest
import soundfile
import soxr
from scipy import signal

import wmjax
from wmjax.files.audio import read_mono
from wmjax.methods.params import SHIPPED
from wmjax.metrics import METRICS, output_snr

RATE = 16_000
SPEECH = Path(wmjax.__file__).parent / "data" / "speech"
VERSION_1 = Path(__file__).parents[1] / "data" / "learned-v1.safetensors"


def band(audio, hertz, kind, rate=RATE):
    return signal.sosfiltfilt(signal.butter(6, hertz, kind, fs=rate, output="sos"), audio)


def speech(number):
    audio = band(read_mono(SPEECH / f"austen-{number}.flac"), 80, "high")
    return 0.05 * audio / audio.std()


def hiss(samples, level):
    return np.random.default_rng(0).normal(0, level, samples)


def erased(clean, estimate):
    """The share of the tenths of a second, within 15 dB of the loudest, that fell by 10 dB."""
    before, after = (
        np.sum(x[: len(x) // 1600 * 1600].reshape(-1, 1600) ** 2, 1) for x in (clean, estimate)
    )
    loud = before > before.max() * 10**-1.5
    return np.mean(after[loud] < 0.1 * before[loud])


def vowel(pitch, vibrato):
    """Three seconds of /a/: glottal pulses, a little unsteady, through four formants."""
    rng, time = np.random.default_rng(0), np.arange(3 * 4 * RATE) / (4 * RATE)
    unsteady = np.interp(time, np.linspace(0, 3, 40), rng.normal(0, 0.004, 40))
    phase = np.cumsum(pitch * (1 + vibrato * np.sin(35 * time) + unsteady)) / (4 * RATE) % 1
    flow = np.where(phase < 0.6, phase**2 * (0.6 - phase), 0)
    audio = signal.resample_poly(np.gradient(flow), 1, 4)
    for centre, width in [(730, 90), (1090, 110), (2440, 160), (3400, 220)]:
        pole = np.exp(np.pi * (2j * centre - width) / RATE)
        audio = signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, audio)
    return 0.05 * audio / audio.std()


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_reverberant_sentence_is_kept_and_loses_its_tail(noise):
    size = [12, 9, 4]
    absorption, order = pyroomacoustics.inverse_sabine(0.9, size)
    walls = pyroomacoustics.Material(absorption)
    room = pyroomacoustics.ShoeBox(size, RATE, materials=walls, max_order=min(order, 45))
    room.add_source([2, 3, 1.6]).add_microphone([8.3, 5.2, 1.3]).compute_rir()
    response, dry = room.rir[0][0], speech("0890")
    direct = np.argmax(abs(response) > abs(response).max() / 3)
    early, whole = (
        signal.fftconvolve(dry, h)[: len(dry)] for h in (response[: direct + 800], response)
    )
    noisy = whole + hiss(len(dry), noise * whole.std() / 0.05)
    enhanced = wmjax.enhance(noisy, RATE)
    assert erased(early, enhanced) < 0.05
    assert METRICS["stoi"](early, enhanced) > METRICS["stoi"](early, noisy) + 0.02


@pytest.mark.parametrize("noise", [1e-4, 0.01])
@pytest.mark.parametrize(("pitch", "vibrato"), [(110, 0), (210, 0), (330, 0.03)])
def test_a_held_vowel_is_kept(pitch, vibrato, noise):
    clean = vowel(pitch, vibrato)
    enhanced = wmjax.enhance(clean + hiss(len(clean), noise), RATE)
    assert erased(clean, enhanced) == 0 and output_snr(clean, enhanced) > 12


@pytest.mark.parametrize("noise", [1e-4, 1e-3])
@pytest.mark.parametrize("second", [0, 300])
def test_a_talker_20_db_below_another_is_kept(second, noise):
    voices = SPEECH.parent / "starter" / "audio.flac"
    quiet = soundfile.read(voices, 2 * RATE, second * RATE)[0]
    quiet *= 0.005 / quiet.std()
    clean = np.concatenate([before := speech("0880"), quiet, speech("0930")])
    own = wmjax.enhance(clean + hiss(len(clean), noise), RATE)[len(before) :][: len(quiet)]
    assert erased(quiet, own) == 0 and output_snr(quiet, own) > 15


def test_noise_alone_is_removed():
    noise = band(hiss(3 * RATE, 0.05), 2000, "low") + hiss(3 * RATE, 0.005)[::-1]
    assert wmjax.enhance(noise, RATE).std() < 0.1 * noise.std()


def test_infrasound_is_removed():
    clean = speech("0880")
    rumble = 0.1 * np.sin(2 * np.pi * 12 * np.arange(len(clean)) / RATE) * np.hanning(len(clean))
    assert band(wmjax.enhance(clean + rumble, RATE), 25, "low").std() < 0.03 * rumble.std()


@pytest.mark.parametrize("rate", [32_000, 44_100, 96_000])
def test_above_8_khz_noise_goes_while_someone_speaks_and_sibilants_stay(rate):
    low = soxr.resample(speech("0880"), RATE, rate)
    # The sibilants, which the recording has only up to 8 kHz, are continued above it.
    carrier = np.cos(2 * np.pi * 4500 * np.arange(len(low)) / rate)
    sibilants = band(2 * carrier * band(low, 4000, "high", rate), 8500, "high", rate)
    noise = band(hiss(len(low), 1), [9000, 15_000], "band", rate)
    noise *= sibilants.std() / noise.std()
    enhanced = wmjax.enhance(low + sibilants + noise, rate)
    assert output_snr(sibilants, band(enhanced, 8200, "high", rate)) > 5


def test_a_version_1_file_scores_what_it_did(sentence, tmp_path):
    params = wmjax.load_params(VERSION_1)
    wmjax.save_params(tmp_path / "again", params, "learned")
    for source in (VERSION_1, tmp_path / "again"):
        enhanced = wmjax.enhance(sentence[1], RATE, params=source)
        assert METRICS["pesq_raw"](sentence[0], enhanced) == pytest.approx(3.284, abs=0.02)


def test_the_weights_stay_under_10_mb():
    assert max(path.stat().st_size for path in SHIPPED.iterdir()) < 10_000_000
