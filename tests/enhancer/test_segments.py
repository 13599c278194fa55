"""`wmjax.segments`, and the rule behind it."""

import re
import tracemalloc

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import wmjax
from wmjax.enhancer.segments import find_segments
from wmjax.presence.segments import REACH, Evidence, Marks, Params, join, mark

RATE = 16_000


def spoken_at(clean, starts, seconds, noise):
    audio = np.random.default_rng(0).normal(0, noise * clean.std(), seconds * RATE)
    for start in starts:
        audio[start * RATE :][: len(clean)] += clean
    return audio


def span(clean):
    """When the clean sentence is first and last within 25 dB of its loudest."""
    level = np.diff(clean)[: len(clean) // 160 * 160 - 160].reshape(-1, 160).var(1)
    return np.flatnonzero(level > level.max() / 300)[[0, -1]] / 100


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.text("..-S", max_size=60), st.integers(1, 5), st.lists(st.integers(0, 60)).map(sorted))
def test_joining_matches_a_regular_expression_however_it_is_cut(text, pause, cuts):
    runs = re.finditer(rf"[-S](\.{{0,{pause - 1}}}[-S])*", text)
    frames = np.array(list(text), "U1")
    pieces = [Marks(piece != ".", piece == "S") for piece in np.split(frames, cuts)]
    assert list(join(pieces, pause)) == [run.span() for run in runs if run[0].count("S") >= 3]


def test_a_frame_is_measured_against_the_loudest_within_reach():
    power = np.ones((1, 3 * REACH), np.float32)
    power[0, 10] = 1e4
    likely, _ = mark(Params(), Evidence(np.ones_like(power), power))
    assert np.flatnonzero(likely).tolist() == [10, *range(11 + REACH, 3 * REACH)]


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.003, 0.5])
def test_sentences_are_found_across_pieces_and_long_pauses(noise, sentence):
    starts = np.array([0, 4, 20])
    found = wmjax.segments(spoken_at(sentence[0], starts, 25, noise), RATE, pause=0.6)
    assert len(found) == len(starts)
    first, last = span(sentence[0])
    for start, end in np.array(found) - starts[:, None]:
        assert -0.05 < start < first + 0.05
        assert last - 0.05 < end < len(sentence[0]) / RATE + 0.05


@pytest.mark.slow
def test_rate_level_offset_and_a_loud_noise_in_another_channel_do_not_matter(sentence):
    audio = spoken_at(sentence[0], [1], 6, 0.3)
    wanted = wmjax.segments(audio, RATE, pause=0.6)
    assert len(wanted) == 1
    noise = np.random.default_rng(1).normal(0, 1, len(audio))
    others = [(soxr.resample(audio, RATE, rate), rate) for rate in (8000, 44_100)]
    others += [(audio * 1e-4, RATE), (audio + 0.5, RATE), (np.stack([noise, audio], 1), RATE)]
    for other in others:
        np.testing.assert_allclose(wmjax.segments(*other, pause=0.6), wanted, atol=0.2)


@pytest.mark.parametrize("audio", [[], [0.5], np.zeros((RATE, 2)), "noise"])
def test_no_speech_gives_no_segments(audio):
    if isinstance(audio, str):
        audio = np.random.default_rng(0).normal(0, 0.1, 2 * RATE)
    assert wmjax.segments(audio, RATE) == []


@pytest.mark.slow
def test_memory_is_flat(sentence):
    def peak(repeats):
        tracemalloc.start()
        found, _ = find_segments([block] * repeats, RATE, 1, 0.6)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(found) == repeats
        return used

    block = spoken_at(sentence[0], [0], 4, 0.3).astype(np.float32)[:, None]
    peak(6)
    assert peak(40) < peak(12) + 8 * block.nbytes
