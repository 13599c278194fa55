from dataclasses import replace

import jax
import numpy as np
import pytest

from wmjax.errors import InputError
from wmjax.simulate.dataset import SAMPLES, MixtureDataset, PairDataset
from wmjax.simulate.mixing import DRY, mix
from wmjax.simulate.noise import CROWD, KINDS, generate_noise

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


def test_mixtures_span_the_stated_snrs_levels_and_bandwidths():
    speech, *noise = np.random.default_rng(0).standard_normal((4, SAMPLES), np.float32)
    clean, noisy = np.array(
        [mix(jax.random.key(seed), speech, np.stack(noise)) for seed in range(200)]
    ).swapaxes(0, 1)
    snr = 10 * np.log10(clean.var(1) / ((noisy - clean).var(1) + 1e-20))
    mixed = snr[snr < 100]
    assert -5.01 < mixed.min() < -4 and 28 < mixed.max() < 30.01
    assert 0.03 < 1 - len(mixed) / len(snr) < 0.15
    assert 3 < np.abs(20 * np.log10(noisy.std(1))).max() < 4.01
    assert 0.02 < np.mean(shares(noisy)[:, HERTZ > 7000].sum(1) < 1e-4) < 0.15


def voices(count):
    return [(tone(300 * 2**index), f"voice {index}") for index in range(count)]


def test_a_mixture_depends_only_on_its_number_and_the_seed():
    first, second = MixtureDataset(voices(3)), MixtureDataset(voices(3))
    second.training(8)
    np.testing.assert_array_equal(first.training(7).mixture, second.training(7).mixture)
    other = MixtureDataset(voices(3), seed=1)
    assert not np.allclose(first.training(7).mixture, other.training(7).mixture)
    assert first.checksum() == second.checksum() != other.checksum()


def test_held_out_speakers_are_never_trained_on_and_are_named_rightly():
    dataset = MixtureDataset(voices(4))
    parts = [[draw(i) for i in range(16)] for draw in (dataset.training, dataset.validation)]
    trained, held = ({example.speaker for example in part} for part in parts)
    assert (len(trained), len(held), len(trained | held)) == (3, 1, 4)
    for (clean, _), speaker in parts[0] + parts[1]:
        assert f"voice {round(np.log2(HERTZ[shares(clean).argmax()] / 300))}" == speaker


def test_a_second_talker_is_in_the_target_of_a_long_mixture():
    dataset, turns = MixtureDataset(voices(4)), replace(DRY, turns=1.0)
    clean = np.array([dataset.training(i, turns, 2).mixture.clean for i in range(12)])
    steps = 20 * np.log10(clean[:, : SAMPLES // 4].std(1) / clean[:, -SAMPLES // 4 :].std(1))
    assert clean.shape[1] == 2 * SAMPLES and steps.min() < -8 and steps.max() > 8


def test_voices_are_never_the_noise_of_a_mixture_without_speech():
    dataset = MixtureDataset([(tone(3000), "one"), (tone(3000), "two")])
    for number in range(12):
        clean, noisy = dataset.training(number, replace(DRY, speechless=1.0)).mixture
        assert not clean.any() and noisy.std() > 0.5
        assert shares(noisy)[abs(HERTZ - 3000) < 2].sum() < 0.02


def test_recorded_noise_is_used_beside_the_generated():
    dataset = MixtureDataset(voices(2), [tone(2500)[:8000]])
    noises = np.array([np.diff(dataset.training(i).mixture, axis=0)[0] for i in range(24)])
    heard = shares(noises[noises.any(1)])[:, (HERTZ > 2000) & (HERTZ < 3200)].sum(1)
    assert (heard > 0.9).any() and (heard < 0.1).any()


def test_silent_and_empty_recordings_do_not_count():
    with pytest.raises(InputError, match="at least two"):
        MixtureDataset([*voices(1), (np.zeros(9000), "mute"), (np.zeros(0), "absent")])


def test_half_of_the_rooms_are_the_users_own():
    response = np.zeros(9000)
    response[[500, 4500]] = 1, 0.5
    hiss = np.random.default_rng(0).normal(size=SAMPLES)
    dataset = MixtureDataset([(hiss, "one"), (hiss, "two")], rooms=[response])
    config, own = replace(DRY, rooms=1.0, noiseless=1.0), []
    for number in range(10):
        clean, noisy = dataset.training(number, config).mixture
        own.append(np.allclose(noisy, clean + 0.5 * np.roll(clean, 4000), atol=1e-3))
    assert 2 <= sum(own) <= 8


def test_a_recorded_pair_is_cut_in_step_and_keeps_its_ratio():
    ramp = np.linspace(1, 2, 20_000)
    clean, noisy = PairDataset([(ramp, 3 * ramp, who) for who in "ab"]).training(0).mixture
    np.testing.assert_allclose(noisy, 3 * clean, rtol=2e-3)
    assert len(noisy) == SAMPLES and 0.6 < noisy.std() < 1.6
