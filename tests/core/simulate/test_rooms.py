from dataclasses import replace

import jax
import numpy as np
import pytest

from wmjax.simulate.mixing import DRY, Sources, mix
from wmjax.simulate.rooms import EARLY, Room, generate_rooms, impulse_response

respond = jax.jit(impulse_response)


@pytest.mark.parametrize(("rt60", "drr"), [(0.2, 10.0), (0.6, 0.0), (1.5, -12.0)])
def test_a_response_has_the_reverberation_time_and_direct_share_asked_for(rt60, drr):
    for seed in range(4):
        energy = np.asarray(respond(jax.random.key(seed), Room(rt60, 1.0, drr)), float) ** 2
        schroeder = 10 * np.log10(np.cumsum(energy[:0:-1])[::-1] / energy[1:].sum() + 1e-30)
        t30 = (np.argmax(schroeder < -45) - np.argmax(schroeder < -15)) / 16000
        assert 2 * t30 == pytest.approx(rt60, rel=0.15)
        assert 10 * np.log10(energy[0] / energy[1:].sum()) == pytest.approx(drr, abs=1)


def test_the_target_keeps_the_first_50_ms_and_no_more():
    click = np.eye(1, 49_152, 2000, np.float32)[0]
    config = replace(DRY, rooms=1.0, noiseless=1.0)
    late = 0
    for seed, room in enumerate(jax.jit(generate_rooms)(jax.random.split(jax.random.key(0), 8))):
        sources = Sources(click[None], np.stack([click] * 3), room[:1], 0.0)
        clean, noisy = np.vstack(mix(jax.random.key(seed), sources, config))
        before, after = slice(2000 + EARLY - 200), slice(2000 + EARLY + 200, None)
        assert np.sum((clean - noisy)[before] ** 2) < 1e-3 * np.sum(noisy**2)
        assert np.sum(clean[after] ** 2) < 1e-3 * np.sum(noisy**2)
        late += np.sum(noisy[after] ** 2) / np.sum(noisy**2)
    assert late / 8 > 0.05


def test_a_poor_microphone_narrows_the_target_and_the_noise_alike():
    white = np.random.default_rng(0).standard_normal((4, 49_152), np.float32)

    sources = Sources(white[:1], white[1:], np.ones((1, 1), np.float32), 0.0)

    def telephones(share):
        config, count = replace(DRY, microphones=share, noiseless=0.0), 0
        for seed in range(30):
            clean, noisy = np.vstack(mix(jax.random.key(seed), sources, config))
            power = np.abs(np.fft.rfft([clean, noisy - clean], axis=1)) ** 2
            low, middle, high = (power[:, band].mean(1) for band in np.s_[:200, 2000:8000, 20_000:])
            count += bool((np.maximum(low, high) < 0.01 * middle).all())
        return count

    assert telephones(0.0) <= 2 and telephones(1.0) >= 8
