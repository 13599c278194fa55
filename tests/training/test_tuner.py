"""A round as one batch is the round that single searches and single gradients would make."""

import dataclasses
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import wmjax
from experiments.common.speed.generated import generated_audio, generated_corpus
from wmjax.training import tuner
from wmjax.training.losses import speech_loss

SAMPLES = 8000


def example(number):
    clean = generated_audio(SAMPLES, number)
    mixture = SimpleNamespace(clean=clean, noisy=clean + generated_audio(SAMPLES, number + 9) / 2)
    return SimpleNamespace(mixture=mixture, speaker="ab"[number % 2])


DATASET = SimpleNamespace(training=example, validation=example)


@pytest.fixture(autouse=True)
def short_clips(monkeypatch):
    monkeypatch.setattr("wmjax.signal.clip.SHORTEST", SAMPLES)


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "indexed"), [("cpu", True), ("cpu", False), ("gpu", True)])
def test_a_round_steps_down_the_mean_of_its_mixtures_losses(monkeypatch, backend, indexed):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    observed = []

    def observe(settings, params, prepared, clip, barred):
        observed.append(barred)
        return clip.audio + prepared * barred * clip.audio[::-1]

    def render(settings, params, audio):
        return audio + params * audio[::-1]

    tuning = wmjax.Tuning(
        observe, render, (-1.0, 1.0), index=lambda _, prepared: prepared if indexed else None
    )
    method = wmjax.Method("toy", "", None, None, lambda: 0.4, lambda *_: 0.2, tuning)
    corpus = SimpleNamespace(speakers=("b", "a"))
    stage = tuner.tuning_stage(method, corpus, DATASET, batch=3, rate=0.05)
    params, _, loss = stage.advance(*stage.start(0.4), 1)
    assert len(observed) == (1 if indexed else 3)  # A batch is traced once.

    singles = []
    for number in (3, 4, 5):
        mixture = example(number).mixture
        evidence = observe(None, None, 0.2, wmjax.pad(mixture.noisy), number % 2)
        singles.append(single_loss(mixture.clean, render(None, 0.4, evidence)))
    assert loss == pytest.approx(np.mean(singles), rel=1e-4)
    assert params == pytest.approx(0.3)  # Adam's first step is the rate times the range.


@jax.jit
def single_loss(clean, estimate):
    return speech_loss(clean, estimate, tuner._LOSS)


@pytest.mark.slow
def test_wide_finds_the_same_chains_in_a_batch_as_one_by_one():
    corpus = generated_corpus(1000, phones=4, sentence=60)
    speakers = tuple("ab"[number % 2] for number in range(len(corpus.names)))
    corpus = dataclasses.replace(corpus, speakers=speakers)
    settings = wmjax.Settings(wmjax.SearchSettings(working_set=6))
    wide = dataclasses.replace(wmjax.find_method("wide"), settings=settings)
    params, examples = tuner._floats(wmjax.Params(lam=0.002)), [example(0), example(1)]
    batched, single = (
        tuner._batch_observer(wide, tuning, corpus)(params, examples)
        for tuning in (wide.tuning, dataclasses.replace(wide.tuning, index=None))
    )
    np.testing.assert_array_equal(batched.chain, single.chain)
    sentences = np.searchsorted(corpus.frame_bounds, batched.chain, side="right") - 1
    assert [set(row % 2) for row in sentences] == [{1}, {0}]


def test_fused_can_search_its_index_under_jit():
    fused = wmjax.find_method("fused")
    settings, params = fused.settings, tuner._floats(fused.params())
    index = fused.tuning.index(settings, fused.prepare(settings, params, generated_corpus(1000)))
    clip = wmjax.pad(example(0).mixture.noisy)
    evidence = jax.eval_shape(fused.tuning.observe, settings, params, index, clip, 0)
    assert evidence.kept.gain.shape == (17,)


def test_a_streamed_corpus_has_no_index_for_the_tuner():
    wide, settings = wmjax.find_method("wide"), wmjax.Settings(memory=1)
    prepared = wide.prepare(settings, wmjax.Params(), generated_corpus(1000))
    assert wide.tuning.index(settings, prepared) is None
