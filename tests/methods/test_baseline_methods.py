"""The masks and the baselines as enhancers, on real speech."""

import dataclasses

import numpy as np
import pytest

import wmjax
from wmjax.errors import InputError
from wmjax.methods import lms
from wmjax.metrics.distortion import output_snr


@pytest.mark.parametrize(
    "name", ["mask2d", "cshmm", "imcra", "logmmse", "omlsa", "wiener", "klt", "lms"]
)
def test_it_removes_white_noise_and_adds_no_click_at_either_end(name, sentence):
    clean, noisy = sentence
    enhanced = wmjax.enhance(noisy, wmjax.RATE, name)
    assert output_snr(clean, enhanced) > output_snr(clean, noisy) + (1.5 if name == "imcra" else 3)
    for end in (slice(200), slice(-200, None)):
        assert np.abs(enhanced[end]).max() < 1.2 * np.abs(noisy[end]).max()


def test_the_subspace_filter_returns_its_input_where_there_is_next_to_no_noise():
    noise = np.random.default_rng(0).normal(0, 0.1, 16_000) * np.repeat([1e-3, 1], 8000)
    enhanced = wmjax.enhance(noise, wmjax.RATE, "klt")
    assert output_snr(noise[9000:], enhanced[9000:]) > 40


def test_no_segment_of_lms_crosses_a_sentences_end():
    corpus = wmjax.load_corpus().subset([0, 1])
    first = corpus.frame_bounds[1]
    loud = np.arange(len(corpus.mel))[:, None] >= first
    two_sounds = dataclasses.replace(corpus, mel=np.where(loud, 1, 1e-3) * np.ones(40, np.float32))
    segments = np.asarray(lms.prepare(lms.Settings(codes=8), lms.Params(), two_sounds).segments)
    assert len(np.unique(segments)) == 2
    assert (segments == segments[..., :1]).all()
    with pytest.raises(InputError, match="no sentence of 9000 frames"):
        lms.prepare(lms.Settings(lengths=(9000,)), lms.Params(), corpus)
