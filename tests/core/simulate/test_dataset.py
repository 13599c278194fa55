from dataclasses import replace

import numpy as np
import pytest

from wmjax.errors import InputError
from wmjax.simulate.bank import CAPACITY, Stock
from wmjax.simulate.dataset import MixtureDataset, PairDataset
from wmjax.simulate.hiss import without_hiss
from wmjax.simulate.mixing import DRY
from wmjax.simulate.speech import SAMPLES, Recording, Speakers

HERTZ = np.fft.rfftfreq(SAMPLES, 1 / 16000)


def tone(hertz):
    return np.sin(2 * np.pi * hertz * np.arange(5 * SAMPLES) / 16000).astype(np.float32)


def shares(audio):
    powers = np.abs(np.fft.rfft(audio)) ** 2
    return powers / powers.sum(-1, keepdims=True)


def decibels(audio):
    return 10 * np.log10(np.mean(np.square(audio), -1) + 1e-20)


def voices(count):
    return [(tone(300 * 2**index), f"voice {index}") for index in range(count)]


@pytest.fixture(scope="module")
def dataset():
    return MixtureDataset(voices(4))


def drawn(dataset, count=12, **settings):
    config = replace(DRY, **settings)
    return np.array([dataset.training(i, config).mixture for i in range(count)]).swapaxes(0, 1)


def test_a_bank_depends_only_on_the_number_asked_for():
    def held(*numbers):
        stock = Stock(lambda number: np.full((2, 1), number, np.int32), lambda rows: rows)
        for number in numbers:
            stock.prepare(number + 1)
            bank = stock.at(number)
        return sorted(np.array(bank.shelves)[: 2 * int(bank.filled) : 2, 0])

    assert held(1) == held(0, 1) == held(40, 1) == [0, 1, 2]
    assert held(40) == held(*range(41)) == list(range(42 - CAPACITY, 42))


def test_hiss_goes_and_a_tone_far_above_it_stays():
    time = np.arange(SAMPLES) / 16000
    clean = np.sin(2 * np.pi * 440 * time) * np.clip(20 * (1.5 - time), 0, 1)
    noisy = clean + np.random.default_rng(0).normal(0, 0.005, SAMPLES)
    cleaned = without_hiss(noisy.astype(np.float32))
    assert decibels(cleaned[-16000:]) < decibels(noisy[-16000:]) - 20
    assert decibels(cleaned - clean) < decibels(noisy - clean) - 10


def test_a_mixture_depends_only_on_its_number_and_the_seed():
    first, second = MixtureDataset(voices(3)), MixtureDataset(voices(3))
    second.training(108)
    np.testing.assert_array_equal(first.training(7).mixture, second.training(7).mixture)
    other = MixtureDataset(voices(3), seed=1)
    assert not np.allclose(first.training(7).mixture, other.training(7).mixture)
    assert first.checksum() == second.checksum() != other.checksum()


def test_held_out_speakers_are_never_trained_on_and_are_named_rightly(dataset):
    parts = [[draw(i) for i in range(16)] for draw in (dataset.training, dataset.validation)]
    trained, held = ({example.speaker for example in part} for part in parts)
    assert (len(trained), len(held), len(trained | held)) == (3, 1, 4)
    for (clean, _), speaker in parts[0] + parts[1]:
        assert f"voice {round(np.log2(HERTZ[shares(clean).argmax()] / 300))}" == speaker


def test_the_snrs_span_the_stated_range(dataset):
    clean, noisy = drawn(dataset, 99, noiseless=0.0)
    snr = decibels(clean) - decibels(noisy - clean)
    assert -5.1 < snr.min() < -3 and 25 < snr.max() < 30.1


def test_a_second_talker_who_takes_over_is_in_the_target(dataset):
    clean, _ = drawn(dataset, 24, turns=1.0)
    steps = decibels(clean[:, : SAMPLES // 4]) - decibels(clean[:, -SAMPLES // 4 :])
    assert steps.min() < -8 and steps.max() > 8


def test_a_talker_who_overlaps_is_in_the_target(dataset):
    clean, noisy = drawn(dataset, overlap=1.0, noiseless=1.0)
    octaves = np.floor(np.log2(np.maximum(HERTZ, 240) / 230))
    talkers = np.stack([shares(clean)[:, octaves == n].sum(1) > 0.02 for n in range(4)]).sum(0)
    assert np.allclose(clean, noisy, atol=1e-4) and (talkers == 2).sum() >= 4


def test_a_crowd_without_speech_stays_below_the_level_of_speech(dataset):
    clean, noisy = drawn(dataset, 24, speechless=1.0, crowds=1.0)
    assert not clean.any() and decibels(noisy).max() < -1 and np.median(decibels(noisy)) < -8


def test_other_mixtures_without_speech_hold_no_voice():
    clean, noisy = drawn(MixtureDataset([(tone(3000), "a"), (tone(3000), "b")]), speechless=1.0)
    assert not clean.any() and decibels(noisy).max() > -4
    assert shares(noisy)[:, abs(HERTZ - 3000) < 2].sum(1).max() < 0.02


def test_clipping_and_thumps_spoil_only_the_input(dataset):
    clean, noisy = drawn(dataset, noiseless=1.0)
    for fault in ("clipping", "thumps"):
        target, spoiled = drawn(dataset, noiseless=1.0, **{fault: 1.0})
        np.testing.assert_allclose(target, clean, atol=1e-4)
        assert (abs(spoiled - noisy).max(1) > 0).mean() > 0.8


def test_the_high_bands_input_is_clean_below_and_noisy_above():
    white = np.random.default_rng(0).normal(size=5 * SAMPLES)
    clean, noisy = drawn(MixtureDataset([(white, "a"), (white, "b")], high_band=True), 24)
    wanted, error = (np.abs(np.fft.rfft(x)) ** 2 for x in (clean, noisy - clean))
    low, high = (
        np.median(10 * np.log10(wanted[:, band].sum(1) / error[:, band].sum(1)))
        for band in (3 * HERTZ < 2000, 3 * HERTZ > 8500)
    )
    assert low > 20 and high < 5


def test_the_users_own_noise_and_rooms_are_used_beside_the_generated():
    response = np.zeros(9000)
    response[[500, 4500]] = 1, 0.5
    hiss = np.random.default_rng(0).normal(size=5 * SAMPLES)
    dataset = MixtureDataset([(hiss, "a"), (hiss, "b")], [tone(2500)[:8000]], rooms=[response])
    clean, noisy = drawn(dataset, 24, noiseless=0.0)
    heard = shares(noisy - clean)[:, abs(HERTZ - 2500) < 100].sum(1)
    assert (heard > 0.9).any() and (heard < 0.1).any()
    clean, noisy = drawn(dataset, 10, rooms=1.0, noiseless=1.0)
    assert 2 <= (abs(noisy - clean - 0.5 * np.roll(clean, 4000, 1)).max(1) < 1e-3).sum() <= 8


def test_silent_and_empty_recordings_do_not_count():
    with pytest.raises(InputError, match="at least two"):
        MixtureDataset([*voices(1), (np.zeros(9000), "mute"), (np.zeros(0), "absent")])


def test_a_recorded_pair_is_cut_in_step_and_keeps_its_ratio():
    ramp = np.linspace(1, 2, 20_000)
    clean, noisy = (
        PairDataset([(np.stack([ramp, 3 * ramp], 1), who) for who in "ab"]).training(0).mixture
    )
    np.testing.assert_allclose(noisy, 3 * clean, rtol=2e-3)
    assert len(noisy) == SAMPLES and 0.6 < noisy.std() < 1.6


def test_a_long_pause_is_not_turned_up_to_pass_for_speech():
    hiss = np.random.default_rng(0).normal(0, 0.003, 15 * SAMPLES)
    speakers = Speakers([Recording(np.append(tone(300), hiss), who) for who in "ab"], 0)
    rows = np.float32(speakers.rows(np.random.default_rng(0), 0, 6).audio)
    assert shares(rows)[:, rows.shape[1] // 8 :].sum(1).max() < 0.01


def test_a_silent_recording_is_never_the_one_held_out():
    recordings = [Recording(tone(300) * (n < 2), str(n)) for n in range(5)]
    assert all(Speakers(recordings, seed).parts[1][0][0].audio.any() for seed in range(10))
