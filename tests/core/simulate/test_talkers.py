import numpy as np
import pytest

from wmjax.errors import InputError
from wmjax.simulate import talkers
from wmjax.simulate.mixing import MixtureConfig
from wmjax.simulate.talkers import TalkerDataset

PITCHES = (300, 480, 770, 1230, 1970)
"""Further apart than any two speeds can bring them."""
TIME = np.arange(10 * 16_000) / 16_000


def pitch(audio):
    return np.abs(np.fft.rfft(audio)).argmax() * 16_000 / len(audio)


def buzz(hertz):
    return sum(np.sin(2 * np.pi * n * hertz * TIME) / n for n in range(1, 9))


@pytest.fixture(scope="module")
def dataset():
    """Each talker is a tone."""
    made = TalkerDataset((np.sin(2 * np.pi * hertz * TIME), str(hertz)) for hertz in PITCHES)
    made._noise = lambda part, index: np.random.default_rng(index).normal(size=9999)
    return made


def test_two_numbers_share_a_scene_and_each_keeps_its_samples_talker(dataset):
    config = MixtureConfig(rivals=1.0, bare=1.0, turns=0.0)
    ratios = []
    for number in range(0, 40, 2):
        one, other = (dataset.training(number + n, config).mixture for n in (0, 1))
        assert one.overlapped and np.array_equal(one.noisy, other.noisy)
        np.testing.assert_allclose(one.clean + other.clean, one.noisy, atol=1e-4)
        assert pitch(one.sample) == pytest.approx(pitch(one.clean), abs=2)
        assert pitch(other.sample) == pytest.approx(pitch(other.clean), abs=2)
        assert pitch(one.sample) != pytest.approx(pitch(other.sample), rel=0.05)
        ratios.append(20 * np.log10(one.clean.std() / other.clean.std()))
    assert -12 < min(ratios) < -3 and 3 < max(ratios) < 12


@pytest.mark.parametrize("absent", [0.0, 1.0])
def test_a_lone_talker_is_kept_unless_the_sample_is_of_another(dataset, absent):
    config = MixtureConfig(rivals=0.0, absent=absent, styles=0.0, quiet=1.0)
    for number in range(6):
        clean, noisy, sample, overlapped = dataset.training(number, config).mixture
        same = pitch(sample) == pytest.approx(pitch(noisy), abs=2)
        assert not overlapped and same == clean.any() == (not absent)


def test_a_sample_shares_nothing_with_the_speech(dataset, monkeypatch):
    monkeypatch.setattr(talkers, "stretched", lambda piece, length: piece)
    monkeypatch.setitem(dataset._speakers[0], "ramp", np.split(np.arange(120_000.0), 4))
    for seed in range(20):
        speech, sample, _ = dataset._talker(np.random.default_rng(seed), 0, "ramp", 49_152)
        assert not set(speech) & set(sample)


def test_too_few_speakers_are_refused():
    with pytest.raises(InputError, match="three speakers"):
        TalkerDataset((np.sin(hertz * TIME), str(hertz)) for hertz in PITCHES[:2])


@pytest.mark.parametrize("hertz", [90, 140, 220, 380])
def test_the_pitch_of_a_buzz_is_found(hertz):
    assert 2 ** talkers._octave(buzz(hertz)[:49_152]) == pytest.approx(hertz, rel=0.03)


def test_an_alike_rival_is_somebody_else_of_a_nearer_pitch():
    made = TalkerDataset((buzz(hertz), str(hertz)) for hertz in range(90, 300, 25))

    def distance(seed, alike):
        first, second = made._pair(np.random.default_rng(seed), 0, 49_152, alike)
        assert first.speaker != second.speaker
        return abs(np.log2(pitch(first.speech) / pitch(second.speech)))

    near, far = (np.mean([distance(seed, alike) for seed in range(20)]) for alike in (True, False))
    assert near < far / 2
