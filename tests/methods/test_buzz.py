"""Mains buzz is noise, though the networks take it for a held note."""

import numpy as np
import pytest

import wmjax
from wmjax import RATE
from wmjax.metrics import erased


@pytest.fixture(scope="module", params=[60.02, 99.9])
def scene(request, sentence):
    """A sentence, 9 s of pause and the sentence again, over buzz at -20 dB and a little hiss."""
    rng, speech = np.random.default_rng(0), sentence[0]
    clean = np.concatenate([speech, np.zeros(9 * RATE), speech])
    turns = 2 * np.pi * request.param * np.arange(len(clean)) / RATE
    buzz = sum(np.sin(k * turns + rng.uniform(0, 6)) / k for k in range(1, 12))
    return clean, clean + speech.std() * (0.1 * buzz / buzz.std() + rng.normal(0, 0.003, len(buzz)))


def streamed(audio, rate):
    stream = wmjax.Stream(rate)
    return np.concatenate([stream.process(audio), stream.flush()])[stream.delay :]


@pytest.mark.parametrize("enhance", [wmjax.enhance, streamed])
def test_buzz_in_a_pause_falls_by_20_db(scene, enhance):
    clean, noisy = scene
    enhanced, pause = enhance(noisy, RATE), slice(7 * RATE, 11 * RATE)
    assert enhanced[pause].std() < 0.1 * noisy[pause].std() and erased(clean, enhanced) == 0


def test_buzz_is_not_a_segment(scene):
    assert not [each for each in wmjax.segments(scene[1], RATE) if each.start < 11 and each.end > 4]
