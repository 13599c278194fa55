"""How the masks behave on generated spectra, whose noise and speech are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from wmjax.presence import mask2d
from wmjax.presence.masks import MASKS
from wmjax.signal.stft import GRID

FRAMES, BINS = 1200, 33
SETTINGS, PARAMS = mask2d.Settings(grid=GRID), mask2d.Params()
FRAME_MASK = np.ones(FRAMES, bool)
SPEECH = np.outer(np.arange(FRAMES) % 60 < 30, np.arange(BINS) // 8 % 2 == 0)
INNER = slice(1, -1)  # A real spectrum's first and last bins follow another law.

jitted = jax.jit(mask2d.track)


def spectra(noise=1.0, seed=0):
    """Speech 20 dB above the noise, from the first frame on."""
    mean = np.reshape(noise, (-1, 1)) * (1 + 100 * SPEECH)
    return np.random.default_rng(seed).exponential(mean).astype(np.float32)


def track(power, frame_mask=FRAME_MASK):
    return jax.device_get(jitted(SETTINGS, PARAMS, power, frame_mask))


def assert_right(presence, frames, noise=1.0):
    assert np.mean((presence.soft[frames] > 0.5) == SPEECH[frames]) > 0.9
    assert abs(np.mean(10 * np.log10(presence.noise[frames, INNER] / noise))) < 2


def test_speech_is_found_from_the_first_frame():
    presence = track(spectra())
    assert_right(presence, slice(0, 30))
    assert_right(presence, slice(30, None))


@pytest.mark.parametrize("after", [100.0, 0.01])
def test_it_recovers_within_three_seconds_of_a_20_db_step(after):
    presence = track(spectra(np.where(np.arange(FRAMES) < 400, 1, after)))
    assert_right(presence, slice(700, 820), after)


@pytest.mark.parametrize("scale", [1e-5, 1e8])
def test_the_level_does_not_matter(scale):
    plain, scaled = track(spectra()), track(spectra(scale))
    np.testing.assert_allclose(scaled.soft, plain.soft, atol=5e-3)
    np.testing.assert_allclose(scaled.noise / scale, plain.noise, rtol=5e-3)


def test_digital_silence_holds_no_speech_and_spoils_none():
    power = spectra()
    power[:60] = power[400:700] = 0
    power[[60, 399, 700]] *= 1e-6  # Frames that barely reach into the sound.
    presence = track(power)
    assert not presence.soft[:60].any() and not presence.soft[400:700].any()
    assert_right(presence, slice(61, 180))
    assert_right(presence, slice(701, 820))


def test_padding_changes_nothing():
    frame_mask = np.arange(FRAMES) < 100
    np.testing.assert_array_equal(
        track(spectra(), frame_mask).soft, track(spectra() * frame_mask[:, None]).soft
    )


def test_it_works_under_vmap():
    batch = np.stack([spectra(), spectra(9.0, seed=1)])
    soft = jax.jit(jax.vmap(lambda x: mask2d.track(SETTINGS, PARAMS, x, FRAME_MASK).soft))(batch)
    np.testing.assert_allclose(soft, [track(power).soft for power in batch], atol=1e-3)


def loss(params, power):
    random = np.random.default_rng(0)
    weights = random.normal(size=(2, *power.shape))
    settings = mask2d.Settings(opening=40, horizon=40)
    presence = mask2d.track(settings, params, power, FRAME_MASK[: len(power)])
    return jnp.sum(weights[0] * presence.soft + weights[1] * jnp.log(presence.noise))


grads = jax.jit(jax.grad(loss, (0, 1)))


@pytest.mark.slow
def test_every_gradient_matches_central_differences():
    power = spectra(np.where(np.arange(FRAMES) // 100 == 1, 8, 1))[:300]
    power[140:150] = 0
    found = jax.device_get(grads(PARAMS, power)[0])
    with jax.enable_x64():
        measure = jax.jit(loss)
        for name, grad in found._asdict().items():
            up, down = (
                measure(
                    PARAMS._replace(**{name: getattr(PARAMS, name) + nudge}), power.astype(float)
                )
                for nudge in (1e-7, -1e-7)
            )
            assert grad != 0, name
            np.testing.assert_allclose(grad, (up - down) / 2e-7, rtol=5e-3, err_msg=name)


def test_gradients_are_finite_on_silence():
    for kept in (False, SPEECH, np.arange(BINS) < 9, np.arange(FRAMES)[:, None] > 100):
        leaves = jax.tree.leaves(grads(PARAMS, (spectra() * kept)[:300]))
        assert all(np.isfinite(leaf).all() for leaf in leaves)


@pytest.mark.parametrize("name", MASKS)
def test_an_hour_with_silence_and_extremes_stays_finite_and_sums_to_one(name):
    tracker, params = MASKS[name]
    frames, random = 3600 * 16_000 // tracker.settings.grid.hop, np.random.default_rng(0)
    # Stretches of noise, of digital silence, of levels far apart, and of constant power.
    levels = np.repeat(random.choice([0, 0, 1e-9, 1, 1, 1e3, 1e7], (225, 1)), frames // 225, 0)
    steady = np.repeat(random.random((75, 1)) < 0.2, frames // 75, 0)
    power = levels * np.where(steady, 1, random.exponential(size=(frames, 8)))
    power[:, -1] = 0

    @jax.jit
    def run(power):
        def step(state, now):
            state, presence = tracker.step(tracker.settings, params, state, now)
            return state, (presence, getattr(state, "posterior", jnp.ones((1, 1))).sum(0))

        return jax.lax.scan(step, tracker.init(tracker.settings, params, power), power)

    state, (presence, total) = jax.device_get(run(power.astype(np.float32)))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((state, presence)))
    assert np.abs(total - 1).max() < 1e-5
    for probability in (presence.soft, presence.to_speech):
        assert 0 <= probability.min() <= probability.max() <= 1
    assert not presence.soft[levels[:, 0] == 0].any()
