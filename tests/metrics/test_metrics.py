import sys

import numpy as np
import pesq
import pystoi
import pytest
from scipy import signal, stats

from wmjax import metrics

RATE = 16_000


def test_perceptual_scores_are_their_packages(sentence):
    clean, noisy = (audio.astype(float) for audio in sentence)
    values, reasons = metrics.score(clean, noisy)
    assert not reasons
    assert values["pesq_nb"] == pesq.pesq(RATE, clean, noisy, "nb")
    assert values["pesq_wb"] == pesq.pesq(RATE, clean, noisy, "wb")
    assert values["stoi"] == pytest.approx(pystoi.stoi(clean, noisy, RATE))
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
        (lambda clean, noisy: (clean, 0 * noisy), {"ssnr", "snr", "lsd"}),
        (lambda clean, noisy: (clean, noisy[:-1]), set()),
        (lambda clean, noisy: (clean, np.nan * noisy), set()),
        (lambda clean, noisy: (clean[:0], noisy[:0]), set()),
        (lambda clean, noisy: (clean[9000:9100], noisy[9000:9100]), {"si_sdr", "snr"}),
        (lambda c, n: (c[9000:12000], n[9000:12000]), {"si_sdr", "snr", "ssnr", "lsd"}),
    ],
)
def test_a_score_that_does_not_exist_gets_a_reason(sentence, change, scored):
    values, reasons = metrics.score(*change(*sentence))
    assert values.keys() == scored
    assert reasons.keys() == metrics.METRICS.keys() - scored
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
