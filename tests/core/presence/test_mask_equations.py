"""The masks against the paper's equations, written out one number at a time."""

import functools
import itertools

import jax
import numpy as np
import pytest
from scipy import stats  # SciPy comes with JAX.

from wmjax.presence import constraints, mask2d, mask2d_2015, minimum
from wmjax.presence.markov import Presence, Transitions, binary_mask

STATES = (0, 1)


def bursts(frames, bins, seed=0):
    random = np.random.default_rng(seed)
    loud = np.kron(random.random((frames // 10, bins // 3)) < 0.3, np.ones((10, 3)))
    return random.exponential(1 + 60 * loud)


def newton(old, smoothed, posterior, alpha, margin):
    """Eqs. 17 to 20, and 21 to 24. It updates `smoothed` in place."""
    new, memory = old.copy(), int(alpha / (1 - alpha))
    smoothed[:] = alpha * smoothed + (1 - alpha) * posterior
    for i, j in itertools.product(STATES, STATES):
        tau = posterior[i, j] / old[i, j] - posterior[i, 1 - j] / (1 - old[i, j])
        omega = smoothed[i, j] / old[i, j] ** 2 + smoothed[i, 1 - j] / (1 - old[i, j]) ** 2
        new[i, j] = np.clip(old[i, j] + tau / (memory * omega), margin, 1 - margin)
    return new


def algorithm_1(start, power, alpha, margin, literal):
    def last_axis_first(array):
        return np.moveaxis(np.array(array, float), -1, 0)

    mu, kappa, share = map(last_axis_first, start.gaussians)
    a, xi_bar = last_axis_first(start.time.matrix), last_axis_first(start.time.pairs)
    c, phi_bar = last_axis_first(start.frequency.matrix), last_axis_first(start.frequency.pairs)
    forward, product = last_axis_first(start.forward), last_axis_first(start.posterior)
    bins, reach, soft = len(mu), len(c), []
    for x in 10 * np.log10(power):
        b = stats.norm.pdf(x[:, None], mu, np.sqrt(kappa))
        psi, before, product_before = np.ones((bins, 2)), forward.copy(), product
        for f, j in itertools.product(range(bins), STATES):
            above = itertools.product(range(1, min(reach, bins - 1 - f) + 1), STATES)
            weights = c[:, :, j] if literal else c[:, j, :]
            psi[f, j] = sum(b[f + d, h] * weights[d - 1, h] for d, h in above) or 1
            forward[f, j] = sum(before[f, i] * a[f, i, j] * b[f, j] for i in STATES)
        forward /= forward.sum(1, keepdims=True)
        product = forward * psi
        gamma = product / product.sum(1, keepdims=True)
        for d in range(1, reach + 1):
            phi = sum(np.outer(gamma[f + d], forward[f]) * c[d - 1] for f in range(bins - d))
            c[d - 1] = newton(c[d - 1], phi_bar[d - 1], phi / phi.sum(), alpha, margin)
        for f in range(bins):
            xi = np.outer(product_before[f], b[f] * psi[f]) * a[f]
            a[f] = newton(a[f], xi_bar[f], xi / xi.sum(), alpha, margin)
            smoothed = alpha * share[f] + (1 - alpha) * gamma[f]
            keep = alpha * share[f] / smoothed
            kappa[f] = np.maximum(keep * kappa[f] + (1 - keep) * (x[f] - mu[f]) ** 2, 1)
            mu[f], share[f] = keep * mu[f] + (1 - keep) * x[f], smoothed
            if not literal:
                mu[f, 1], kappa[f, 1] = max(mu[f, 1], mu[f, 0] + 8), kappa[f].max()
        soft.append(gamma[:, 1])
    return np.array(soft)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-7), (np.float32, 2e-3)])
@pytest.mark.parametrize("literal", [False, True])
def test_the_published_scan_is_algorithm_1(literal, dtype, tolerance):
    settings = mask2d_2015.LITERAL if literal else mask2d_2015.Settings()
    params, power = mask2d_2015.Params(), bursts(120, 12)

    @jax.jit
    def run(power):
        start = mask2d_2015.init(settings, params, power)
        step = functools.partial(mask2d_2015.step, settings, params)
        return start, jax.lax.scan(step, start, power)[1].soft

    with jax.enable_x64(dtype == np.float64):
        start, soft = run(power.astype(dtype))
        expected = algorithm_1(start, power, params.alpha, params.margin, literal)
    assert expected.std() > 0.1
    np.testing.assert_allclose(np.asarray(soft), expected, atol=tolerance)


def test_the_repaired_neighbour_factor_sums_over_the_states_of_all_neighbours():
    random = np.random.default_rng(0)
    own, to_speech = random.normal(0, 3, 7), random.uniform(0.1, 0.9, (2, 2))
    expected = []
    for f in range(7):
        near = [g for g in range(7) if 0 < abs(g - f) <= 2]
        psi = np.zeros(2)
        for states in itertools.product(STATES, repeat=len(near)):
            chances = to_speech[:, np.abs(np.array(near) - f) - 1]
            psi += np.where(states, chances, 1 - chances).prod(1) * np.exp(own[near] @ states)
        expected.append(np.log(psi[1] / psi[0]))
    factor = jax.jit(mask2d.neighbour_factor)(own, Transitions(to_speech, None))
    np.testing.assert_allclose(factor, expected, atol=1e-4)


def test_the_binary_mask_is_the_best_of_all_paths():
    random = np.random.default_rng(0)
    evidence, to_speech = random.normal(0, 1.5, (8, 20)), random.uniform(0.05, 0.95, (8, 2, 20))
    paths = np.array(list(itertools.product(STATES, repeat=8)))
    chances = to_speech[np.arange(1, 8), paths[:, :-1]]
    steps = np.log(np.where(paths[:, 1:, None], chances, 1 - chances))
    best = paths[(paths @ evidence + steps.sum(1)).argmax(0)].T
    assert (best != (evidence > 0)).any()
    mask = jax.jit(binary_mask)(Presence(None, None, evidence, to_speech))
    np.testing.assert_array_equal(mask, best)


def test_the_initial_em_finds_two_clusters():
    random = np.random.default_rng(0)
    levels = random.normal(0, 5, (4000, 3)) + 30 * (np.arange(4000) % 4 == 0)[:, None]
    fitted = jax.jit(constraints.initial_em)(levels, np.full(3, 3.0), 8.0, (4.0, 7.0))
    np.testing.assert_allclose(fitted.mean, [[0] * 3, [30] * 3], atol=0.7)
    np.testing.assert_allclose(np.sqrt(fitted.variance), 5, atol=0.6)
    np.testing.assert_allclose(fitted.share[1], 0.25, atol=0.02)


def test_the_running_minimum_covers_its_sub_windows():
    values = np.random.default_rng(0).random((60, 4), np.float32)

    def step(state, now):
        state = minimum.step(state, now, 5)
        return state, state.lowest

    lowest = jax.jit(lambda x: jax.lax.scan(step, minimum.init(x[0], 3), x)[1])(values)
    expected = [values[max((t + 1) // 5 * 5 - 15, 0) : t + 1].min(0) for t in range(60)]
    np.testing.assert_array_equal(lowest, expected)
