import itertools
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.models import TINY
from wmjax.errors import InputError
from wmjax.network.config import ModelConfig
from wmjax.network.grow import grow
from wmjax.network.network import apply, init, init_state, step
from wmjax.network.recurrence import min_gru
from wmjax.network.timeline import Timeline
from wmjax.signal.stft import istft, stft

SMALL = replace(TINY, blocks=2)
AUDIO = np.random.default_rng(0).standard_normal((2, 1280), np.float32)
run = jax.jit(apply)


def trained(config):
    """Random weights whose filter, unlike a new network's, depends strongly on the input."""
    network = init(config, 1)
    return replace(network, last=network.last._replace(matrix=20 * network.last.matrix))


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize("reverse", [False, True])
def test_the_recurrence_and_its_gradient_match_a_plain_loop(reverse, backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    gate, candidate, weights = np.random.default_rng(0).random((3, 9, 4), np.float32)

    def plain(gate, candidate):
        state, states = 0, {}
        for time in sorted(range(len(gate)), reverse=reverse):
            states[time] = state = (1 - gate[time]) * state + gate[time] * candidate[time]
        return jnp.stack([states[time] for time in range(len(gate))])

    def with_grads(run):
        return jax.jit(jax.value_and_grad(lambda *x: jnp.sum(weights * run(*x)), (0, 1)))(
            gate, candidate
        )

    found, wanted = with_grads(lambda *x: min_gru(*x, reverse)), with_grads(plain)
    np.testing.assert_allclose(found[0], wanted[0], rtol=1e-5)
    np.testing.assert_allclose(found[1], wanted[1], atol=1e-5)


def test_an_accelerators_recurrence_stays_with_the_scan_for_ten_thousand_frames(monkeypatch):
    logits, candidate = np.random.default_rng(0).standard_normal((2, 10_000, 4), np.float32)
    gate = jax.nn.sigmoid(logits * np.float32([[1, 1, 1, 40]]) + np.float32([[0, -4, -8, 0]]))
    wanted = min_gru(gate, candidate, False)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    found = jax.jit(lambda *x: min_gru(*x, False))(gate, candidate)
    assert not np.array_equal(found, wanted), "the other form had to run"
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_subbands_keep_a_flat_spectrum_flat_and_low_bins_apart():
    config = ModelConfig()
    np.testing.assert_allclose(np.ones(257) @ config.to_subbands(), 1, rtol=1e-6)
    np.testing.assert_allclose(np.ones(128) @ config.to_bins(), 1, rtol=1e-6)
    np.testing.assert_array_equal(config.to_bins()[:80, 1:81], np.eye(80))


@pytest.mark.parametrize("lookahead", [-1, 2])
def test_padding_changes_nothing(lookahead):
    network = trained(replace(SMALL, decoder=4, lookahead=lookahead))
    padded = np.pad(AUDIO, [(0, 0), (0, 640)])
    frame_mask = np.tile(np.arange(SMALL.grid.frames(1920)) < SMALL.grid.frames(1280), (2, 1))
    found = run(network, padded, frame_mask)[:, :1280]
    np.testing.assert_allclose(found, run(network, AUDIO), atol=1e-3)


@pytest.mark.parametrize(
    "changes",
    [{"lookahead": 0}, {"lookahead": 2, "hop": 16}, {"lookahead": 0, "tracking": 4, "holding": 50}],
)
def test_a_causal_network_is_the_scan_of_its_step_and_hears_only_so_far_ahead(changes):
    config = replace(SMALL, **changes)
    lookahead, hop = config.lookahead, config.hop
    network = trained(config)
    whole = run(network, AUDIO)
    spectrum = jnp.stack([stft(each, config.grid) for each in AUDIO], 1)
    spectrum = jnp.pad(spectrum, [(0, lookahead), (0, 0), (0, 0)])
    frames = jax.lax.scan(partial(step, network), init_state(network, 2), spectrum)[1]
    np.testing.assert_allclose(istft(frames[lookahead:, 1], 1280, config.grid), whole[1], atol=1e-4)

    changed = np.abs(run(network, AUDIO * (np.arange(1280) < 640)) - whole).max(0) > 1e-6
    assert 640 - changed.argmax() == pytest.approx(config.window + (lookahead - 1) * hop, abs=2)


def test_a_held_peak_matches_a_plain_loop_for_ten_thousand_frames():
    values = np.exp(np.random.default_rng(0).normal(0, 2, (10_000, 1, 1))).astype(np.float32)
    wanted = [*itertools.accumulate(values.astype(float), lambda peak, x: max(peak * 0.999, x))]
    time = Timeline(SMALL, np.ones((10_000, 1), bool))
    np.testing.assert_allclose(time.hold(values, -np.log(0.999)), wanted, rtol=1e-5)


def test_a_grown_network_starts_near_the_old_one():
    small = trained(SMALL)
    larger = replace(SMALL, channels=12, blocks=3, hidden=14, shared=3, states=10, decoder=4)
    before = run(small, AUDIO)
    grown, other = (run(each, AUDIO) for each in (grow(small, larger), trained(larger)))
    assert np.std(grown - before) < 0.4 * np.std(other - before)
    np.testing.assert_array_equal(run(grow(small, SMALL), AUDIO), before)
    with pytest.raises(InputError, match="channels cannot go from 8 to 4"):
        grow(small, replace(SMALL, channels=4))


@pytest.mark.parametrize(
    "change", [{"channels": 10}, {"bands": 5}, {"hop": 33}, {"blocks": 0}, {"resolved": 16}]
)
def test_a_network_that_cannot_be_built_is_refused(change):
    with pytest.raises(InputError, match="must"):
        replace(SMALL, **change)
