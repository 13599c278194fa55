import jax
import jax.numpy as jnp
import numpy as np
from scipy import special, stats  # SciPy comes with JAX.

from wmjax.gain.rules import exponential_integral, log_likelihood_ratio, logmmse_gain
from wmjax.gain.snr import posterior_snr, track_prior_snr


def test_the_exponential_integral_and_its_slope_match_scipy():
    x = np.append(np.geomspace(1e-10, 40, 2000), 1).astype(np.float32)
    value, grad = jax.jit(jax.vmap(jax.value_and_grad(exponential_integral)))(x)
    x = x.astype(float)
    np.testing.assert_allclose(value, special.exp1(x), rtol=1e-5)
    np.testing.assert_allclose(grad, -np.exp(-x) / x, rtol=1e-4)


def test_the_logmmse_gain_gives_the_posterior_mean_of_the_log_amplitude():
    prior, posterior = np.array([0.1, 1, 10, 3]), np.array([0.5, 2, 12, 0.1])
    wiener = prior / (1 + prior)
    spread = np.sqrt(wiener / 2)
    amplitudes = map(stats.rice, wiener * np.sqrt(posterior) / spread, [0] * 4, spread)
    expected = np.exp([amplitude.expect(np.log) for amplitude in amplitudes])
    gain = jax.jit(logmmse_gain)(prior, posterior)
    np.testing.assert_allclose(gain * np.sqrt(posterior), expected, rtol=1e-4)


def test_the_likelihood_ratio_is_that_of_two_exponential_powers():
    prior, posterior = np.array([0.1, 1, 10]), np.array([0.5, 2, 12])
    expected = stats.expon.logpdf(posterior, scale=1 + prior) - stats.expon.logpdf(posterior)
    np.testing.assert_allclose(jax.jit(log_likelihood_ratio)(prior, posterior), expected, rtol=1e-4)


def test_the_prior_snr_follows_its_recursion():
    posterior = np.random.default_rng(0).exponential(4, (30, 5))
    expected, previous = [], np.ones(5)
    for now in posterior:
        prior = np.maximum(0.9 * previous + 0.1 * np.maximum(now - 1, 0), 0.3)
        wiener = prior / (1 + prior)
        previous = wiener**2 * np.exp(special.exp1(wiener * now)) * now
        expected.append(prior)
    np.testing.assert_allclose(jax.jit(track_prior_snr)(posterior, 0.9, 0.3), expected, rtol=1e-4)


def test_silence_and_a_vanished_noise_have_finite_gradients():
    def total(power, noise, smoothing):
        posterior = posterior_snr(power, noise)
        return jnp.sum(logmmse_gain(track_prior_snr(posterior, smoothing, 0.003), posterior))

    power = np.tile(np.float32([0, 0, 1e5, 1e-30]), (6, 1))
    noise = np.tile(np.float32([0, 1, 0, 1e-30]), (6, 1))
    results = jax.jit(jax.value_and_grad(total, (0, 1, 2)))(power, noise, 0.9)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(results))
