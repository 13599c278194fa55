import jax
import jax.numpy as jnp
import numpy as np
import pytest

from wmjax.network.features import LINES, RESOLVED, TO_BINS, TO_LINES
from wmjax.network.recurrence import remember


@pytest.mark.parametrize("reverse", [False, True])
def test_the_recurrence_and_its_gradient_match_a_plain_loop(reverse):
    gate, news, weights = np.random.default_rng(0).random((3, 9, 4), np.float32)

    def plain(gate, news):
        state, states = 0, {}
        for time in sorted(range(len(gate)), reverse=reverse):
            states[time] = state = (1 - gate[time]) * state + gate[time] * news[time]
        return jnp.stack([states[time] for time in range(len(gate))])

    def slopes(run):
        return jax.jit(jax.value_and_grad(lambda *x: jnp.sum(weights * run(*x)), (0, 1)))(
            gate, news
        )

    found, wanted = slopes(lambda *x: remember(*x, reverse)), slopes(plain)
    np.testing.assert_allclose(found[0], wanted[0], rtol=1e-5)
    np.testing.assert_allclose(found[1], wanted[1], atol=1e-5)


def test_lines_keep_a_flat_spectrum_flat_and_low_bins_apart():
    np.testing.assert_allclose(np.ones(257) @ TO_LINES, 1, rtol=1e-6)
    np.testing.assert_allclose(np.ones(LINES) @ TO_BINS, 1, rtol=1e-6)
    np.testing.assert_array_equal(TO_BINS[:RESOLVED, 1 : RESOLVED + 1], np.eye(RESOLVED))
