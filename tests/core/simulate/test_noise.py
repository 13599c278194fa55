import jax
import numpy as np
import pytest

from wmjax.simulate.mixing import Sources, mix
from wmjax.simulate.noise import CROWD, KINDS, generate_noise
from wmjax.simulate.speech import SAMPLES

HERTZ = np.fft.rfftfreq(SAMPLES, 1 / 16000)


def tone(hertz):
    return np.sin(2 * np.pi * hertz * np.arange(SAMPLES) / 16000).astype(np.float32)


def shares(audio):
    powers = np.abs(np.fft.rfft(audio)) ** 2
    return powers / powers.sum(-1, keepdims=True)


@pytest.fixture(scope="module")
def noises():
    talkers = np.stack([tone(1000 + 10 * index) for index in range(CROWD)])
    return {
        kind: np.array(
            [generate_noise(jax.random.key(seed), talkers, kind=kind) for seed in range(12)]
        )
        for kind in KINDS
    }


def test_every_noise_has_an_rms_of_one_and_differs_from_the_rest(noises):
    every = np.concatenate(list(noises.values()))
    np.testing.assert_allclose(np.sqrt(np.mean(every**2, 1)), 1, rtol=1e-3)
    assert len({noise.tobytes() for noise in every}) == len(every)


def test_each_kind_sounds_like_its_name(noises):
    def peakedness(kind):
        return np.median(np.sort(shares(noises[kind]))[:, -500:].sum(1))

    def spikiness(kind):
        return np.median(np.mean(noises[kind] ** 4, 1))

    assert np.median(shares(noises["rumble"])[:, HERTZ < 400].sum(1)) > 0.9
    assert shares(noises["babble"])[:, (HERTZ > 950) & (HERTZ < 2000)].sum(1).min() > 0.95
    assert peakedness("tune") > 0.8 > peakedness("texture")
    assert min(spikiness("clatter"), spikiness("crackle")) > 2 * spikiness("texture")
    for kind in ("hiss", "chirps"):
        assert np.median(shares(noises[kind])[:, HERTZ > 1000].sum(1)) > 0.9


def test_silent_talkers_give_finite_noise():
    silence = np.zeros((CROWD, SAMPLES), np.float32)
    assert all(np.isfinite(generate_noise(jax.random.key(0), silence, kind=k)).all() for k in KINDS)


def test_buzz_lies_on_the_harmonics_of_the_mains(noises):
    for noise in shares(noises["buzz"]):
        near = [abs(HERTZ / mains - np.round(HERTZ / mains)) < 0.2 for mains in (50, 60)]
        assert (
            max(noise[each & (HERTZ < 600)].sum() for each in near) > 0.9 * noise[HERTZ < 600].sum()
        )


def test_mixtures_have_the_snr_asked_for_and_span_the_stated_levels_and_bandwidths():
    white = np.random.default_rng(0).standard_normal((4, SAMPLES), np.float32)
    sources = Sources(white[:1], white[1:], np.ones((1, 1), np.float32), 7.0)
    clean, noisy = np.array(
        [np.vstack(mix(jax.random.key(seed), sources)) for seed in range(200)]
    ).swapaxes(0, 1)
    snr = 10 * np.log10(clean.var(1) / ((noisy - clean).var(1) + 1e-20))
    np.testing.assert_allclose(mixed := snr[snr < 100], 7, atol=0.1)
    assert 0.03 < 1 - len(mixed) / len(snr) < 0.15
    assert 3 < np.abs(20 * np.log10(noisy.std(1))).max() < 4.01
    assert 0.02 < np.mean(shares(noisy)[:, HERTZ > 7000].sum(1) < 1e-4) < 0.15
