"""The signal primitives against librosa."""

import jax
import librosa
import numpy as np
import pytest

from wmjax.signal.mel import deltas, filterbank, mel_power, mfcc
from wmjax.signal.stft import istft, power, stft

FRAMING = {"n_fft": 512, "hop_length": 160, "win_length": 400}
AUDIO = np.random.default_rng(0).normal(size=4800).astype(np.float32)


def test_stft_and_its_inverse():
    wanted = librosa.stft(AUDIO, **FRAMING)
    np.testing.assert_allclose(jax.jit(stft)(AUDIO).T, wanted, atol=1e-4)
    changed = wanted * np.random.default_rng(1).uniform(size=wanted.shape).astype(np.float32)
    back = jax.jit(istft, static_argnums=1)(changed.T, len(AUDIO))
    np.testing.assert_allclose(back, librosa.istft(changed, length=4800, **FRAMING), atol=1e-5)


@pytest.mark.parametrize("bands", [24, 40, 80])
def test_filterbank(bands):
    wanted = librosa.filters.mel(sr=16_000, n_fft=512, n_mels=bands, htk=True, norm=None)
    np.testing.assert_allclose(filterbank(bands), wanted, atol=1e-6)


def test_mel_power_mfccs_and_deltas():
    wanted = librosa.feature.melspectrogram(
        y=AUDIO, sr=16_000, n_mels=40, htk=True, norm=None, **FRAMING
    )
    mel = jax.jit(lambda audio: mel_power(power(stft(audio))))(AUDIO)
    np.testing.assert_allclose(mel.T, wanted, rtol=1e-4)
    cepstra = librosa.feature.mfcc(S=librosa.power_to_db(wanted, top_db=None), n_mfcc=13)
    np.testing.assert_allclose(jax.jit(mfcc)(mel).T, cepstra, atol=1e-3)
    slopes = librosa.feature.delta(cepstra, width=5, mode="nearest")
    np.testing.assert_allclose(jax.jit(deltas)(cepstra.T).T, slopes, atol=1e-4)
