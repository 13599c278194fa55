from dataclasses import replace

import jax
import numpy as np
import pytest

from wmjax.errors import InputError
from wmjax.simulate import cuts, talkers
from wmjax.simulate.bank import CAPACITY, Bank
from wmjax.simulate.draws import Draws
from wmjax.simulate.mixing import DRY
from wmjax.simulate.speech import ROW, SAMPLES, Speech, _octave
from wmjax.simulate.talkers import TalkerDataset

PITCHES = (300, 480, 770, 1230, 1970)
"""Further apart than any two speeds can bring them."""
TIME = np.arange(21 * 16_000) / 16_000


def pitch(audio):
    return np.abs(np.fft.rfft(audio)).argmax() * 16_000 / len(audio)


def buzz(hertz):
    return sum(np.sin(2 * np.pi * n * hertz * TIME) / n for n in range(1, 9))


@pytest.fixture(scope="module")
def dataset():
    """Each talker is a tone."""
    return TalkerDataset((np.sin(2 * np.pi * hertz * TIME), str(hertz)) for hertz in PITCHES)


def test_two_numbers_share_a_scene_and_each_keeps_its_samples_talker(dataset):
    config = replace(DRY, rivals=1.0, bare=1.0, turns=0.0)
    ratios = []
    for number in range(0, 40, 2):
        one, other = (dataset.training(number + n, config).mixture for n in (0, 1))
        assert one.overlapped and np.array_equal(one.noisy, other.noisy)
        np.testing.assert_allclose(one.clean + other.clean, one.noisy, atol=1e-4)
        assert pitch(one.enrolment) == pytest.approx(pitch(one.clean), abs=2)
        assert pitch(other.enrolment) == pytest.approx(pitch(other.clean), abs=2)
        assert pitch(one.enrolment) != pytest.approx(pitch(other.enrolment), rel=0.05)
        ratios.append(20 * np.log10(one.clean.std() / other.clean.std()))
    assert -12 < min(ratios) < -3 and 3 < max(ratios) < 12


@pytest.mark.parametrize("absent", [0.0, 1.0])
def test_a_lone_talker_is_kept_unless_the_sample_is_of_another(dataset, absent):
    config = replace(DRY, rivals=0.0, absent=absent, styles=0.0, quiet=1.0)
    for number in range(6):
        clean, noisy, sample, overlapped = dataset.training(number, config).mixture
        same = pitch(sample) == pytest.approx(pitch(noisy), abs=2)
        assert not overlapped and same == clean.any() == (not absent)


def bank_of(audio, length, octave):
    rows = np.arange(CAPACITY)
    speech = Speech(np.tile(audio, (CAPACITY, 1)), np.full(CAPACITY, length), rows // 2, octave)
    return jax.device_put(Bank(cuts.Shelves(speech, *[None] * 4), CAPACITY))


def test_an_enrolment_shares_nothing_with_the_speech():
    bank = bank_of(np.arange(1, ROW + 1, dtype=np.float32), 120_000, np.zeros(CAPACITY))
    both = jax.jit(lambda key: cuts.spoken(Draws(key), bank, jax.numpy.int32(0), SAMPLES))
    for seed in range(20):
        # Each cut of the ramp is scaled, and its usual step tells by how much.
        speech, enrolment = (
            np.round(10 * cut / np.median(cut[1000:] - cut[:-1000]))
            for cut in np.array(both(jax.random.key(seed)), float)
        )
        assert len(set(speech) & set(enrolment)) <= 2 and len(set(speech)) > 480


def test_too_few_speakers_are_refused():
    with pytest.raises(InputError, match="three speakers"):
        TalkerDataset((np.sin(hertz * TIME), str(hertz)) for hertz in PITCHES[:2])


@pytest.mark.parametrize("hertz", [90, 140, 220, 380])
def test_the_pitch_of_a_buzz_is_found(hertz):
    assert 2 ** _octave(buzz(hertz)[:49_152]) == pytest.approx(hertz, rel=0.03)


def test_an_alike_interferer_is_somebody_else_of_a_nearer_pitch():
    bank = bank_of(np.zeros(1, np.float32), 1, np.arange(CAPACITY, dtype=np.float32))
    pairs = jax.jit(jax.vmap(lambda key, alike: talkers._pair(Draws(key), bank, alike), (0, None)))
    near, far = (
        np.array(pairs(jax.random.split(jax.random.key(0), 200), x)).T for x in (True, False)
    )
    assert (near[0] // 2 != near[1] // 2).all() and (far[0] // 2 != far[1] // 2).all()
    assert abs(near[0] - near[1]).mean() < abs(far[0] - far[1]).mean() / 2
