"""The signal primitives, with nothing but JAX and NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from wmjax.estimate.noise import REACH, blur, recursive_noise
from wmjax.signal.clip import SHORTEST, pad
from wmjax.signal.correlation import zncc
from wmjax.signal.level import active_level, speech_level
from wmjax.signal.stft import GRID, Grid, istft, stft

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("grid", [GRID, Grid(512, 256, 512)])
@pytest.mark.parametrize("samples", [1, 160, 1279])
def test_a_gain_of_one_returns_the_input(grid, samples):
    audio = RNG.normal(size=samples).astype(np.float32)
    back = jax.jit(lambda x: istft(stft(x, grid), samples, grid))(audio)
    np.testing.assert_allclose(back, audio, atol=2e-6)


def test_zncc_is_the_correlation_of_segments_without_their_mean_frames():
    x, s = RNG.exponential(size=(2, 20, 11, 6)).astype(np.float32)
    centred = [(each - each.mean(1, keepdims=True)).reshape(20, -1) for each in (x, s)]
    wanted = [np.corrcoef(a, b)[0, 1] for a, b in zip(*centred, strict=True)]
    batched = jax.jit(jax.vmap(zncc))
    np.testing.assert_allclose(batched(x, s), wanted, atol=1e-6)
    steady_noise = RNG.exponential(size=6).astype(np.float32)
    np.testing.assert_allclose(batched(3 * x + steady_noise, s), wanted, atol=1e-6)


def test_zncc_of_silence_is_zero_with_a_finite_gradient():
    value, grad = jax.jit(jax.value_and_grad(zncc))(jnp.zeros((11, 4)), jnp.eye(11, 4))
    assert value == 0
    assert np.isfinite(grad).all()


def test_levels_ignore_pauses_padding_and_steady_noise():
    energy = np.float32([0] * 10 + [4] * 10 + [99] * 5)
    frame_mask = np.arange(25) < 20
    assert jax.jit(active_level)(energy, frame_mask) == 4
    assert jax.jit(speech_level)(energy + 1, frame_mask) == 4


def test_padding_takes_few_lengths_and_keeps_the_audio():
    for samples, padded in [(0, 1), (SHORTEST, 1), (SHORTEST + 1, 2), (3 * SHORTEST, 4)]:
        clip = pad(np.ones(samples))
        assert (len(clip.audio), clip.length) == (padded * SHORTEST, samples)
        assert np.asarray(clip.audio).sum() == samples


def test_blur_is_a_gaussian_convolution():
    values = RNG.exponential(size=(250, 2)).astype(np.float32)
    kernel = np.exp(-0.5 * (np.arange(-REACH, REACH + 1) / 30) ** 2)
    wanted = [np.convolve(column, kernel / kernel.sum(), "same") for column in values.T]
    np.testing.assert_allclose(jax.jit(blur)(values, 30.0).T, wanted, rtol=1e-5)


def test_the_recursive_noise_is_eq_17():
    power, speech = RNG.exponential(size=(2, 30, 3)).astype(np.float32)
    noise, wanted = np.maximum(power - speech, 0)[:10].mean(0), []
    for x, s in zip(power, speech, strict=True):
        noise = 0.95 * noise + 0.05 * np.maximum(x - s, 0)
        wanted.append(noise)
    np.testing.assert_allclose(jax.jit(recursive_noise)(power, speech), wanted, rtol=1e-5)
