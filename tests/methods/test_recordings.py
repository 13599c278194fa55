"""Whole recordings: pauses fall quiet and every voice stays. Nothing here uses `wmjax.simulate`."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

import wmjax
from wmjax import RATE
from wmjax.enhancer.context import Window, with_levels
from wmjax.metrics import erased

STARTER = Path(wmjax.__file__).parent / "data" / "starter" / "audio.flac"
BOTH = pytest.mark.parametrize("method", ["learned", "live"])


def talker(second, seconds=4, decibels=0):
    audio = soundfile.read(STARTER, seconds * RATE, second * RATE)[0]
    return audio * 0.05 * 10 ** (decibels / 20) / audio.std()


def hiss(samples, decibels):
    return np.random.default_rng(0).normal(0, 0.05 * 10 ** (decibels / 20), samples)


def fall(noisy, enhanced, start, end):
    part = slice(int(start * RATE), int(end * RATE))
    return 20 * np.log10(noisy[part].std() / enhanced[part].std())


@pytest.fixture(scope="module", params=[60.02, 99.9])
def buzzing(request, sentence):
    """A sentence, 9 s of pause and the sentence again, over buzz at -20 dB and a little hiss."""
    rng, speech = np.random.default_rng(0), sentence[0]
    clean = np.concatenate([speech, np.zeros(9 * RATE), speech])
    turns = 2 * np.pi * request.param * np.arange(len(clean)) / RATE
    buzz = sum(np.sin(k * turns + rng.uniform(0, 6)) / k for k in range(1, 12))
    return clean, clean + speech.std() * (0.1 * buzz / buzz.std() + rng.normal(0, 0.003, len(buzz)))


@BOTH
def test_buzz_in_a_pause_falls_by_20_db(buzzing, method):
    clean, noisy = buzzing
    enhanced = wmjax.enhance(noisy, RATE, method)
    assert fall(noisy, enhanced, 7, 11) > 20 and erased(clean, enhanced) == 0


def test_buzz_is_not_a_segment(buzzing):
    assert not [x for x in wmjax.segments(buzzing[1], RATE) if x.start < 11 and x.end > 4]


@pytest.mark.parametrize(("method", "least"), [("learned", 15), ("live", 10)])
def test_a_crowd_stays_down_through_a_long_pause(method, least):
    clean = np.concatenate([talker(0), np.zeros(15 * RATE), talker(10)])
    crowd = sum(talker(30 + 40 * n, 23) for n in range(9))
    noisy = clean + crowd * 0.05 * 10**-0.5 / crowd.std()
    enhanced = wmjax.enhance(noisy, RATE, method)
    assert fall(noisy, enhanced, 5, 18) > least and erased(clean, enhanced) < 3


@pytest.mark.parametrize(("method", "least"), [("learned", 25), ("live", 20)])
def test_faint_hiss_goes(method, least):
    clean = np.concatenate([talker(0), np.zeros(RATE), talker(10)])
    noisy = clean + hiss(len(clean), -40)
    assert fall(noisy, wmjax.enhance(noisy, RATE, method), 4.3, 4.8) > least


@BOTH
def test_the_quieter_of_two_talkers_at_once_is_kept(method):
    loud, quiet = talker(0, 8), talker(300, 8, -12)
    enhanced = wmjax.enhance(loud + quiet + hiss(len(loud), -40), RATE, method)
    other, own, kept = (abs(signal.stft(x, nperseg=512)[2]) ** 2 for x in (loud, quiet, enhanced))
    before, after = ((x * (own > 10 * other)).sum(0) for x in (own, kept))
    speaking = before > 0.1 * own.sum(0).mean()
    assert np.mean(after[speaking] < before[speaking] / 4) < 0.08


@BOTH
def test_a_note_with_no_vibrato_is_kept(method):
    note = np.cos(2 * np.pi * 196 * np.outer(np.arange(6 * RATE) / RATE, range(1, 30))) @ (
        1 / np.arange(1, 30)
    )
    for centre, width in [(700, 100), (1150, 120), (2600, 170)]:
        pole = np.exp(np.pi * (2j * centre - width) / RATE)
        note = signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, note)
    clean = np.pad(0.05 * note / note.std(), RATE)
    assert erased(clean, wmjax.enhance(clean + hiss(len(clean), -30), RATE, method)) < 3


def test_neither_a_bang_nor_a_loud_talker_costs_a_quiet_one_their_words():
    quiet = talker(300, 16, -20)
    clean = np.concatenate([talker(0, 8), quiet])
    noisy = clean + hiss(len(clean), -35)
    noisy[14 * RATE :][:4000] += hiss(4000, 15) * np.exp(-np.arange(4000) / 600)
    assert erased(quiet, wmjax.enhance(noisy, RATE)[-len(quiet) :]) < 3


def test_enhancing_a_file_with_live_is_streaming_it():
    noisy, stream = talker(0, 14) + hiss(14 * RATE, -10), wmjax.Stream(RATE)
    streamed = np.concatenate([stream.process(noisy), stream.flush()])[stream.delay :]
    np.testing.assert_allclose(wmjax.enhance(noisy, RATE, "live"), streamed, atol=1e-5)


def test_a_windows_level_is_set_by_the_speech_kept_near_it_in_bounded_memory():
    def window(noisy, kept):
        read.append(1)
        return Window(
            *(
                level * np.array([*[[1.0], [-1.0]] * 50, *[[0.0]] * 2 * (len(read) % 2 * 10)])
                for level in (noisy, kept)
            )
        )

    read, levels = [], []
    # Every second window ends in digital silence, which must not count.
    # A pause, speech, a bang that is not kept, a pause, near silence, and a long pause.
    heard = [(0.1, 0), (1, 1), (100, 0), (0.1, 0), (1e-4, 0), *[(0.1, 0)] * 60]
    for _, level in with_levels(window(*each) for each in heard):
        levels.append(20 * np.log10(level[0]))
        assert len(read) - len(levels) <= 6
    np.testing.assert_allclose([*levels[:5], levels[-1]], [-19.5, 0, 0, -19, -24, 0], atol=1e-6)


def test_a_pause_beside_a_short_sentence_does_not_dilute_its_level():
    speech = np.append(np.tile([1.0, -1.0], 30), np.tile([1e-3, -1e-3], 30))[:, None]
    pause = np.tile([0.1, -0.1], 60)[:, None]
    *_, (_, level) = with_levels([Window(speech, speech), Window(pause, 0 * pause)])
    assert 20 * np.log10(level[0]) == pytest.approx(-19.5)


def test_buzz_in_a_pause_falls_when_one_voice_is_kept(buzzing, sentence):
    enhanced = wmjax.enhance(buzzing[1], RATE, voice=np.tile(sentence[0], 2))
    assert fall(buzzing[1], enhanced, 7, 11) > 20


@pytest.mark.parametrize("second", [0, 100, 200, 300])
def test_a_talker_in_louder_babble_is_not_taken_for_a_crowd(second):
    clean, crowd = talker(second), sum(talker(15 + 45 * n) for n in range(8))
    noisy = clean + crowd * 0.05 * 10**0.25 / crowd.std()
    assert erased(clean, wmjax.enhance(noisy, RATE)) < 40
