import sys

import numpy as np
import pesq
import pystoi
import pytest
from scipy import linalg, signal, stats

from wmjax import metrics
from wmjax.metrics.composite import log_likelihood_ratio, weighted_spectral_slope
from wmjax.metrics.table import NO_REFERENCE

RATE = 16_000


def test_perceptual_scores_are_their_packages(sentence):
    clean, noisy = (audio.astype(float) for audio in sentence)
    values, reasons = metrics.score(clean, noisy)
    assert not reasons
    assert values["pesq_nb"] == pesq.pesq(RATE, clean, noisy, "nb")
    assert values["pesq_wb"] == pesq.pesq(RATE, clean, noisy, "wb")
    assert values["stoi"] == pytest.approx(pystoi.stoi(clean, noisy, RATE))
    assert values["estoi"] == pytest.approx(pystoi.stoi(clean, noisy, RATE, True))
    mapped = 0.999 + 4 / (1 + np.exp(-1.4945 * values["pesq_raw"] + 4.6607))
    assert mapped == pytest.approx(values["pesq_nb"])
    assert metrics.pesq_raw(clean, clean) == pytest.approx(4.5, abs=1e-3)


def test_ratios_of_known_errors():
    clean, error = np.linalg.qr(np.random.default_rng(0).normal(size=(RATE, 2)))[0].T
    assert metrics.output_snr(clean, clean + 0.1 * error) == pytest.approx(20)
    assert metrics.si_sdr(clean, -3 * (clean + 0.1 * error)) == pytest.approx(20)
    assert metrics.segmental_snr(clean, 0.9 * clean) == pytest.approx(20)
    assert metrics.segmental_snr(clean, clean) == pytest.approx(35)
    assert metrics.segmental_snr(clean, 100 * error) == pytest.approx(-10)
    assert metrics.log_spectral_distortion(clean, 2 * clean) == pytest.approx(6.02, abs=0.01)


def test_framed_scores_match_plain_loops(sentence):
    clean, noisy = (audio.astype(float) for audio in sentence)
    window = signal.windows.hann(482)[1:-1]
    ratios = [
        np.sum((clean[at : at + 480] * window) ** 2)
        / np.sum(((clean - noisy)[at : at + 480] * window) ** 2)
        for at in range(0, len(clean) - 479, 120)
    ]
    expected = np.clip(10 * np.log10(ratios), -10, 35).mean()
    assert metrics.segmental_snr(clean, noisy) == pytest.approx(expected)

    spectra = signal.stft([clean, noisy], nperseg=512, boundary=None, padded=False)[2]
    levels = 20 * np.log10(np.abs(spectra))
    ours, theirs = np.maximum(levels, levels[0].max() - 50)
    expected = np.sqrt(np.mean((ours - theirs) ** 2, axis=0)).mean()
    assert metrics.log_spectral_distortion(clean, noisy) == pytest.approx(expected, rel=1e-5)


def test_interval_is_the_paired_t_interval():
    ours, theirs = np.random.default_rng(1).normal(size=(2, 9))
    mean, margin = metrics.paired_interval(ours, theirs)
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(tuple(expected))
    assert str(metrics.paired_interval([2], [1.5])) == "+0.500"


@pytest.mark.parametrize(
    ("change", "scored"),
    [
        (lambda clean, noisy: (0 * clean, noisy), set()),
        (lambda clean, noisy: (clean, 0 * noisy), {"ssnr", "snr", "lsd", "erased"}),
        (lambda clean, noisy: (clean, noisy[:-1]), set()),
        (lambda clean, noisy: (clean, np.nan * noisy), set()),
        (lambda clean, noisy: (clean[:0], noisy[:0]), set()),
        (lambda clean, noisy: (clean[9000:9100], noisy[9000:9100]), {"si_sdr", "snr"}),
        (lambda c, n: (c[9000:12000], n[9000:12000]), {"si_sdr", "snr", "ssnr", "lsd", "erased"}),
    ],
)
def test_a_score_that_does_not_exist_gets_a_reason(sentence, change, scored):
    values, reasons = metrics.score(*change(*sentence))
    assert values.keys() == scored
    assert reasons.keys() == metrics.METRICS.keys() - scored - set(NO_REFERENCE)
    assert np.isfinite(list(values.values())).all()


def test_pesq_survives_more_bursts_than_its_tables_hold(sentence):
    clean, noisy = (np.tile(np.pad(audio[8000:16000], (0, 8000)), 70) for audio in sentence)
    whole = metrics.pesq_raw(clean, noisy)
    assert whole == pytest.approx(metrics.pesq_raw(clean[:160_000], noisy[:160_000]), abs=0.15)


def test_without_pesq_the_other_scores_remain(sentence, monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    values, reasons = metrics.score(*sentence, ["pesq_raw", "si_sdr"])
    assert list(values) == ["si_sdr"]
    assert "pip install pesq" in reasons["pesq_raw"]


def test_erased_counts_the_speech_that_fell_by_10_db_and_no_pause():
    clean = np.random.default_rng(0).normal(size=40 * 1600) * np.repeat([1, 1e-3], 20 * 1600)
    gains = np.repeat([1, 0.35, 0.28, 1, 0], [5, 5, 5, 5, 20]).repeat(1600)
    assert metrics.erased(clean, gains * clean) == 25


def test_high_snr_hears_only_the_band_above_8_khz():
    low, high = (np.sin(2 * np.pi * hertz * np.arange(4800) / 48_000) for hertz in (7900, 8100))
    assert metrics.high_snr(low + high, 0.9 * high, 48_000) == pytest.approx(20)


def test_the_likelihood_ratio_matches_a_loop_over_toeplitz_systems(sentence):
    def lags(audio, at):
        frame = audio[at : at + 480] * signal.windows.hann(482)[1:-1]
        return np.correlate(frame, frame, "full")[479:496]

    clean, noisy = (audio[8000:24_000].astype(float) for audio in sentence)
    values = []
    for at in range(0, len(clean) - 479, 120):
        own, other = lags(clean, at), lags(noisy, at)
        a, b = (np.r_[1, -linalg.solve_toeplitz(r[:-1], r[1:])] for r in (own, other))
        values.append(np.log(b @ linalg.toeplitz(own) @ b / (a @ linalg.toeplitz(own) @ a)))
    expected = np.sort(values)[: round(0.95 * len(values))].mean()
    assert log_likelihood_ratio(clean, noisy) == pytest.approx(expected, rel=1e-4)


def test_composite_ratings_fall_with_noise_and_slopes_ignore_level(sentence):
    clean, noisy = sentence
    ratings = [metrics.composite(clean, clean + s * (noisy - clean)) for s in (0, 0.03, 0.1)]
    assert ratings[0] == (5, 5, 5) and (np.diff(ratings, axis=0) < 0).all()
    assert weighted_spectral_slope(clean, 3 * clean) < 1e-6 < weighted_spectral_slope(clean, noisy)


def test_dnsmos_is_its_authors_at_any_level_and_length(sentence):
    from speechmos import dnsmos

    audio = np.concatenate([sentence[1], sentence[0]])  # Its looped windows differ.
    theirs = dnsmos.run(0.05 * audio / audio.std(), RATE)
    wanted = [theirs[f"{name}_mos"] for name in ("sig", "bak", "ovrl")]
    np.testing.assert_allclose(metrics.dnsmos(audio / 100), wanted, atol=1e-3)


@pytest.mark.parametrize("delay", [0, 3, 320, -97, 7000])
@pytest.mark.parametrize("noise", [0, 5])
def test_a_delay_is_found_in_noise_and_at_either_polarity(sentence, delay, noise):
    clean, noisy = sentence
    late = -np.roll(clean + noise * (noisy - clean), delay)
    assert metrics.find_delay(clean, late, RATE) == delay


def test_an_echo_or_another_sound_is_no_delay(sentence):
    clean, noisy = sentence
    for other in (clean + 1.3 * np.roll(clean, 200), clean[::-1], noisy - clean, 0 * clean):
        assert metrics.find_delay(clean, other, RATE) == 0
