"""The real form of a function, against NumPy in float64, and flat states."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from wmjax.signal.flat import flatten, unflatten
from wmjax.signal.real_form import real_form


def filtered(xp, x):
    size, spectrum = x.shape[1], xp.fft.rfft(x)
    turned = spectrum * np.exp(1j * np.arange(spectrum.shape[1]))[None]
    mixed = xp.pad(turned[:, 1:], [(0, 0), (0, 1)]) * spectrum.conj() * (1 / size) - spectrum.imag
    return xp.fft.irfft(xp.where(spectrum.real > 0, mixed, -turned), size), mixed.imag


@pytest.mark.parametrize("size", [64, 45, 2 * 53, 13])
def test_it_computes_the_same_with_no_complex_number_and_no_fft(size):
    x = np.random.default_rng(0).standard_normal((2, size), np.float32)
    real = jax.jit(real_form(functools.partial(filtered, jnp), [x], {}))
    text = real.lower(x).as_text()
    assert "complex" not in text and "stablehlo.fft" not in text
    for found, wanted in zip(real(x), filtered(np, x.astype(float)), strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-5)


def test_a_jitted_function_is_replaced_by_its_name():
    @jax.jit
    def double(x):
        return 2 * x

    x = np.ones(1, np.float32)
    assert real_form(lambda x: double(x) + 1, [x], {"double": jnp.negative})(x) == [0]


def test_an_operation_without_a_rule_is_refused():
    x = np.ones(2, np.float32)
    with pytest.raises(NotImplementedError, match="exp"):
        real_form(lambda x: jnp.exp(1j * x).real, [x], {})(x)


def test_a_tree_comes_back_from_its_flat_form():
    tree = [jnp.array([[1.0, 2.0]]), jnp.zeros(0), jnp.array([3 + 5j, 4 + 6j]), jnp.array(7.0)]
    np.testing.assert_array_equal(flatten(tree), np.arange(1, 8))
    for found, wanted in zip(unflatten(flatten(tree), tree), tree, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)
