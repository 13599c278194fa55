import jax
import numpy as np
import pystoi
import pytest
from scipy.signal import ShortTimeFFT

from wmjax import metrics
from wmjax.signal.stft import stft
from wmjax.training.losses import si_sdr, spectral_distance, speech_loss
from wmjax.training.stoi import stoi


def distance(clean, estimate):
    return spectral_distance(stft(clean), stft(estimate))


SLOPES = {
    loss.__name__: jax.jit(jax.value_and_grad(loss, argnums=1))
    for loss in (si_sdr, distance, stoi, speech_loss)
}


def value(name, clean, estimate):
    return float(SLOPES[name](np.float32(clean), np.float32(estimate))[0])


@pytest.fixture(scope="module")
def pair(sentence):
    return tuple(signal / sentence[1].std() for signal in sentence)


@pytest.mark.parametrize("share", [0.1, 1, 4])
def test_stoi_and_si_sdr_match_other_implementations(pair, share):
    clean, noisy = pair
    estimate = clean + share * (noisy - clean)
    assert value("stoi", clean, estimate) == pytest.approx(
        pystoi.stoi(clean, estimate, 16000), abs=1e-4
    )
    assert value("si_sdr", clean, estimate) == pytest.approx(
        metrics.METRICS["si_sdr"](clean, estimate), abs=1e-2
    )


def test_spectral_distance_is_its_textbook_form(pair):
    spectra = [ShortTimeFFT(np.hanning(400), 160, 16000).stft(signal) for signal in pair]
    wanted, found = (np.abs(each) ** 0.3 * np.exp(1j * np.angle(each)) for each in spectra)
    expected = np.mean(0.7 * (abs(wanted) - abs(found)) ** 2 + 0.3 * abs(wanted - found) ** 2)
    assert spectral_distance(*map(np.complex64, spectra)) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("name", SLOPES)
def test_gradients_match_central_differences(pair, name):
    clean, noisy = pair
    gradient = np.asarray(SLOPES[name](clean, noisy)[1], float)
    swell = np.sin(np.arange(len(clean)) / 900)
    for direction in (noisy - clean, clean * swell):
        ahead, behind = (value(name, clean, noisy + step * direction) for step in (3e-3, -3e-3))
        assert gradient @ direction == pytest.approx((ahead - behind) / 6e-3, rel=0.03, abs=1e-4)


@pytest.mark.parametrize("name", SLOPES)
def test_silence_has_a_finite_value_and_gradient(pair, name):
    clean, silence = pair[0], np.zeros_like(pair[0])
    for signals in ((silence, silence), (clean, silence), (silence, clean), (clean, clean)):
        assert all(np.isfinite(part).all() for part in SLOPES[name](*signals))


def test_the_tuning_loss_ranks_damage_as_pesq_does(pair):
    clean, noisy = pair
    estimates = [clean + share * (noisy - clean) for share in (0.01, 0.05, 0.2, 1, 3)]
    losses = [value("speech_loss", clean, estimate) for estimate in estimates]
    scores = [metrics.METRICS["pesq_raw"](clean, estimate) for estimate in estimates]
    assert losses == sorted(losses)
    assert np.corrcoef(losses, scores)[0, 1] < -0.9
