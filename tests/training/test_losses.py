import math

import jax
import numpy as np
import pystoi
import pytest
from scipy.signal import ShortTimeFFT

from wmjax import metrics
from wmjax.signal.stft import HALF_OVERLAP, power, stft
from wmjax.training.disturbance import TELEPHONE, WIDE_BAND, disturbance
from wmjax.training.losses import (
    LossConfig,
    erasure,
    high_band_loss,
    si_sdr,
    spectral_distance,
    speech_loss,
)
from wmjax.training.stoi import stoi


def distance(clean, estimate):
    return spectral_distance(stft(clean), stft(estimate))


WITH_GRADS = {
    loss.__name__: jax.jit(jax.value_and_grad(loss, argnums=1))
    for loss in (si_sdr, distance, stoi, speech_loss)
}


def value(name, clean, estimate):
    return float(WITH_GRADS[name](np.float32(clean), np.float32(estimate))[0])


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


@pytest.mark.parametrize("name", WITH_GRADS)
def test_gradients_match_central_differences(pair, name):
    clean, noisy = pair
    gradient = np.asarray(WITH_GRADS[name](clean, noisy)[1], float)
    swell = np.sin(np.arange(len(clean)) / 900)
    for direction in (noisy - clean, clean * swell):
        ahead, behind = (value(name, clean, noisy + step * direction) for step in (3e-3, -3e-3))
        assert gradient @ direction == pytest.approx((ahead - behind) / 6e-3, rel=0.03, abs=1e-4)


@pytest.mark.parametrize("name", WITH_GRADS)
def test_silence_has_a_finite_value_and_gradient(pair, name):
    clean, silence = pair[0], np.zeros_like(pair[0])
    for signals in ((silence, silence), (clean, silence), (silence, clean), (clean, clean)):
        assert all(np.isfinite(part).all() for part in WITH_GRADS[name](*signals))


@pytest.fixture(scope="module")
def damaged(pair):
    """Speech with hiss, hum, echo, a dull channel or dropouts, each from slight to grave."""
    clean, noisy = pair
    time = np.arange(len(clean)) / 16000
    faults = [
        noisy - clean,
        np.sign(np.sin(2 * np.pi * 150 * time)),
        np.roll(clean, 1500),
        np.convolve(clean, np.ones(12) / 12, "same") - clean,
        -clean * (np.sin(19 * time) > 0.5),
    ]
    return [np.float32(clean + share * fault) for fault in faults for share in (0.03, 0.3, 0.9)]


@pytest.mark.parametrize(
    ("response", "metric", "offset", "steepness"),
    [(TELEPHONE, "pesq_nb", 4.6607, 1.4945), (WIDE_BAND, "pesq_wb", 3.8224, 1.3669)],
)
def test_the_disturbance_is_the_points_that_pesq_takes_off(
    pair, damaged, response, metric, offset, steepness
):
    wanted, *found = (power(stft(audio, HALF_OVERLAP)) for audio in (pair[0], *damaged))
    ours = [4.5 - jax.jit(disturbance, static_argnums=2)(wanted, x, response) for x in found]
    mapped = np.array([metrics.METRICS[metric](pair[0], audio) for audio in damaged])
    raw = (offset - np.log(4 / (mapped - 0.999) - 1)) / steepness
    assert np.corrcoef(ours, raw)[0, 1] > 0.99 and np.abs(ours - raw).mean() < 0.05 * np.ptp(raw)


def test_the_loss_grows_with_every_kind_of_damage(pair, damaged):
    losses = np.reshape([value("speech_loss", pair[0], audio) for audio in damaged], (-1, 3))
    assert (np.diff(losses) > 0).all()


def test_erasure_counts_a_quiet_talker_but_not_a_pause():
    clean = np.repeat(np.float32([1, 1e-6, 0.01]), 100)
    lost = [erasure(clean, clean * np.where(np.arange(300) // 100 == i, 0.01, 1)) for i in range(3)]
    np.testing.assert_allclose(lost, [1.7**2 / 2, 0, 1.7**2 / 2], rtol=0.01)
    assert erasure(clean, 0.51 * clean) == 0


def test_the_high_bands_loss_hears_only_above_7_5_khz_and_gives_the_error_in_bels():
    clean = np.random.default_rng(0).standard_normal(48_000).astype(np.float32)
    hum = np.float32(np.sin(2 * np.pi * 1000 * np.arange(48_000) / 48_000) * np.hanning(48_000))
    assert high_band_loss(clean, clean + hum) == pytest.approx(-3.9, abs=1e-3)
    # Rayleigh magnitudes with a mean square of one have a mean 0.6th power of gamma(1.3).
    compressed = math.gamma(1.3) * (1 - 0.5**0.3) ** 2
    wanted = np.log10(0.25 + 1e-3) + 0.3 * np.log10(compressed + 1e-3)
    assert high_band_loss(clean, clean / 2) == pytest.approx(wanted, abs=0.005)
    assert np.isfinite(jax.grad(high_band_loss, 1)(0 * clean, 0 * clean)).all()


def test_the_waveform_term_holds_the_level_that_si_sdr_forgives(sentence):
    clean = sentence[0] / sentence[0].std()
    config = LossConfig(0, 0, 0, 0, 0, 0, waveform=1)
    assert speech_loss(clean, 1.1 * clean, config) == pytest.approx(
        35 + 10 * np.log10(0.01 + 10**-3.5), abs=0.01
    )
