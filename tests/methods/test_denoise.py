"""`wmjax.denoise` is the default's network as a pure function."""

import runpy
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest

import wmjax
from tests.models import TINY
from wmjax.methods.learned import LEARNED
from wmjax.metrics import output_snr
from wmjax.network.network import init

SMALL = LEARNED.params()._replace(network=init(replace(TINY, blocks=1)))
AUDIO = np.random.default_rng(0).normal(0, 0.1, (2, 2000)).astype(np.float32)


def test_it_agrees_with_enhance_at_any_level(sentence):
    wanted = wmjax.enhance(sentence[1], 16_000)
    for level in (1e-20, 1.0, 1e20):
        found = np.asarray(wmjax.denoise(LEARNED.params(), np.float32(level) * sentence[1]), float)
        assert output_snr(wanted, found / level) > 40


def test_padded_rows_give_what_single_calls_do():
    rows = jax.jit(jax.vmap(wmjax.denoise, (None, 0, 0)))(SMALL, AUDIO, np.array([2000, 1500]))
    np.testing.assert_allclose(rows[0], wmjax.denoise(SMALL, AUDIO[0]), atol=1e-6)
    assert (
        output_snr(np.asarray(wmjax.denoise(SMALL, AUDIO[1, :1500])), np.asarray(rows[1, :1500]))
        > 40
    )
    assert not rows[1, 1500:].any()


def test_its_gradients_match_differences_and_are_finite_on_silence():
    def energy(params, audio):
        return (wmjax.denoise(params, audio) ** 2).sum()

    gradient = jax.jit(jax.grad(energy, (0, 1)))
    weights, samples = jax.device_get(gradient(SMALL, AUDIO[0]))
    along = 1e-3 * samples / np.linalg.norm(samples)
    change = energy(SMALL, AUDIO[0] + along) - energy(SMALL, AUDIO[0] - along)
    assert float(change) == pytest.approx(2 * along @ samples, rel=0.03)
    moved = [jax.tree.map(lambda w, g, s=s: w + s * g, SMALL, weights) for s in (1e-4, -1e-4)]
    slope = sum((leaf**2).sum() for leaf in jax.tree.leaves(weights))
    assert float(energy(moved[0], AUDIO[0]) - energy(moved[1], AUDIO[0])) == pytest.approx(
        2e-4 * slope, rel=0.03
    )
    for silence in (0 * AUDIO[0], AUDIO[0] * (np.arange(2000) > 1000)):
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient(SMALL, silence)))


def test_enhance_points_a_tracer_to_denoise():
    with pytest.raises(wmjax.InputError, match=r"^[^\n]*use wmjax\.denoise"):
        jax.grad(lambda audio: wmjax.enhance(audio, 16_000).sum())(AUDIO[0])
    with pytest.raises(wmjax.InputError, match=r"use wmjax\.denoise"):
        jax.grad(lambda params: wmjax.enhance(AUDIO[0], 16_000, params=params).sum())(SMALL)


def test_the_example_lowers_its_loss():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fine_tune.py"))
    clean, noisy = AUDIO[0], AUDIO[0] + 0.1 * AUDIO[1]
    tuned = example["fine_tune"](SMALL, clean, noisy, steps=20)
    assert example["loss"](tuned, clean, noisy) < 0.99 * example["loss"](SMALL, clean, noisy)
