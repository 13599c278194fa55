import jax
import numpy as np
import pytest

from wmjax.simulate.draws import Draws
from wmjax.simulate.voices import STYLES, Delivery, restyle, vocode

TIME = np.arange(49_152) / 16000
HARMONICS = 120 * np.arange(1, 60)[:, None]
SYLLABLES = np.float32(
    np.sum(np.sin(2 * np.pi * HARMONICS * TIME) / (1 + ((HARMONICS - 700) / 200) ** 2), 0)
    * np.maximum(np.sin(2 * np.pi * 3 * TIME), 0)
)


def autocorrelation(audio):
    lags = np.fft.irfft(np.abs(np.fft.rfft(audio[8000:10_000], 4096)) ** 2)
    return lags[:200] / lags[0]


def test_a_held_vowel_has_the_new_pitch_and_the_old_formant_and_no_pause():
    delivery = Delivery(np.full(len(TIME), 250, np.float32), hold=1000.0, breath=0.05)
    voice = np.asarray(
        jax.jit(lambda key: vocode(Draws(key), SYLLABLES, delivery))(jax.random.key(0))
    )
    assert 40 + autocorrelation(voice)[40:100].argmax() == pytest.approx(16000 / 250, abs=2)
    assert np.abs(np.fft.rfft(voice)).argmax() / TIME[-1] == pytest.approx(750, abs=30)
    assert voice.reshape(-1, 1024).std(1).min() > 0.2


def test_only_a_whisper_has_no_pitch():
    def periodicity(style):
        voices = (restyle(jax.random.key(n), SYLLABLES, STYLES.index(style)) for n in range(5))
        return np.median([autocorrelation(np.asarray(voice))[40:].max() for voice in voices])

    assert periodicity("whisper") < 0.4 and min(map(periodicity, ("song", "held"))) > 0.7


@pytest.mark.parametrize("style", range(len(STYLES)))
def test_silence_gives_finite_audio(style):
    assert np.isfinite(restyle(jax.random.key(0), np.zeros_like(SYLLABLES), style)).all()
