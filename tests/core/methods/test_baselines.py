"""The baselines' parts, each against an independent calculation."""

import itertools

import jax
import numpy as np
from scipy import linalg, special, stats  # SciPy comes with JAX.

from wmjax.gain import gated, subspace
from wmjax.gain.rules import wiener_gain
from wmjax.lms.codebook import Codebook, noisy_likelihoods
from wmjax.lms.longest import longest_matches
from wmjax.presence.masks import MASKS
from wmjax.signal.stft import power, stft


def test_imcra_measures_white_noise_without_bias_and_follows_a_step():
    tracker, params = MASKS["imcra"]
    audio = np.random.default_rng(0).normal(size=160_000) * np.repeat([1, 10], 80_000)

    @jax.jit
    def noise(audio):
        powers = power(stft(audio, tracker.settings.grid))
        return tracker.track(params, powers, np.ones(len(powers), bool)).noise

    ratio = np.asarray(noise(audio)).mean(1) / np.sum(tracker.settings.grid.taper() ** 2)
    np.testing.assert_allclose([ratio[200:600].mean(), ratio[1000:1200].mean()], [1, 100], 0.05)


def test_the_gated_noise_follows_the_pauses_and_not_the_speech():
    pauses = np.arange(2000) % 100 < 50
    noise = np.geomspace(1, 0.1, 2000)[:, None]
    mean = noise * np.where(pauses, 1, 1000)[:, None]
    powers = np.random.default_rng(0).exponential(mean, (2000, 200))
    params = gated.Params(snr_ceiling=1e8)

    @jax.jit
    def gains(powers):
        return gated.gated_gain(lambda prior, _: wiener_gain(prior), params, powers, mean[:, 0] > 0)

    late = np.asarray(gains(powers))[-100:]
    assert late[20:50].mean() < 0.05
    # A noise left at its first value would give 0.99, and one that took in speech much less.
    np.testing.assert_allclose(np.median(late[60:]), 1 - 1 / (1000 * np.log(2)), atol=5e-4)


def test_the_subspace_filter_is_hu_and_loizous():
    random = np.random.default_rng(0)
    noise = np.convolve(random.normal(size=513), [1, 0.7], "valid")
    noisy = noise + 3 * np.sin(0.4 * np.arange(512))
    tapers = np.sqrt(2 / 513) * np.sin(np.pi / 513 * np.outer(range(1, 17), range(1, 513)))
    lags = [
        np.mean([np.correlate(x, x, "full")[511:575] for x in tapers * signal], 0)
        for signal in (noisy, noise)
    ]
    np.testing.assert_allclose(jax.jit(subspace.autocorrelation)(noisy), lags[0], atol=1e-4)

    ry, rn = map(linalg.toeplitz, lags)
    values, vectors = linalg.eig(linalg.solve(rn, ry) - np.eye(64))
    values = np.maximum(values.real, 0)
    mu = 4.2 - 10 * np.log10(values.mean()) / 6.25
    assert 1 < mu < 5
    expected = linalg.inv(vectors.T) @ np.diag(values / (values + mu)) @ vectors.T
    matrix = jax.jit(subspace.estimator)(subspace.Params(), *lags)
    np.testing.assert_allclose(matrix, expected.real, atol=1e-4)


def test_the_longest_match_has_the_highest_posterior_of_all():
    random = np.random.default_rng(0)
    ratios, segments = random.normal(0, 1.5, (6, 20)), random.integers(6, size=(3, 5, 6))
    found = jax.jit(longest_matches, static_argnums=(2, 3))(ratios, segments, (2, 4, 6), 3)
    padded, flat = np.pad(ratios, [(0, 0), (0, 6)]), segments.reshape(-1, 6)
    for position, start in enumerate(range(0, 20, 3)):
        best = -np.inf
        for length, codes in itertools.product((2, 4, 6), flat):
            frames = start + np.arange(length)
            rivals = special.logsumexp([0, *padded[flat[:, :length], frames].sum(1)])
            if (posterior := padded[codes[:length], frames].sum() - rivals) >= best:
                best, expected = posterior, (length, codes[: min(length, 20 - start)])
        np.testing.assert_allclose(found.log_posterior[position], best, atol=1e-4)
        assert found.length[position] == expected[0]
        np.testing.assert_array_equal(found.codes[position, : len(expected[1])], expected[1])
    assert len(set(found.length.tolist())) > 1


def test_a_gaussian_in_noise_is_its_own_when_loud_and_the_noises_when_quiet():
    mel = np.random.default_rng(0).lognormal(size=(5, 3))
    codebook = Codebook(np.zeros(2), np.array([[0.0] * 3, [-30] * 3]), np.full((2, 3), 2.0))
    scores = jax.jit(noisy_likelihoods)(codebook, mel, np.full(3, np.exp(-9)), 0.5, np.ones(3))
    expected = [
        stats.norm.logpdf(np.log(mel), mean, np.sqrt(variance)).sum(1)
        for mean, variance in ((0, 2), (-9, 0.5))
    ]
    np.testing.assert_allclose(scores, expected, rtol=5e-3)
