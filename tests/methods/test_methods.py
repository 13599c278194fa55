"""The contract that every method keeps."""

import functools

import jax
import numpy as np
import pytest
from scipy import signal, special, stats

import wmjax
from wmjax.corpus.posteriors import log_posteriors
from wmjax.methods import published
from wmjax.methods.table import NAMES
from wmjax.metrics import output_snr, stoi
from wmjax.recognizer.features import features
from wmjax.search.start import segment_start

enhancer = functools.cache(wmjax.Enhancer)


@pytest.fixture
def compilations():
    events = []

    def listen(event, seconds, **_):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_contract(name, sentence, compilations):
    noisy, enhance = sentence[1], enhancer(name)
    enhanced = enhance(noisy, 16_000)
    assert (enhanced.shape, enhanced.dtype) == (noisy.shape, noisy.dtype)
    assert np.isfinite(enhanced).all()
    assert 0 < enhanced.std() < noisy.std()
    assert np.abs(enhanced).max() < 2 * np.abs(noisy).max()

    jax.jit(lambda x: x + 1)(0)
    assert compilations, "the listener hears a compilation"
    compilations.clear()
    for level in (1e-4, 300):
        error = enhance(level * noisy, 16_000) / level - enhanced
        assert error.std() < 0.01 * noisy.std()
    assert np.isfinite(enhance(noisy[8000:8003], 16_000)).all()
    assert len(enhance(noisy[:20_011], 16_000)) == 20_011
    method, silence = enhance.method, wmjax.pad(np.zeros(5000))
    assert not compilations
    assert not np.asarray(
        method.run(method.settings, enhance.params, enhance.prepared, silence)
    ).any()
    assert not (compilations and method.window), "only a method that streams has not met `run` yet"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wide", "fused", "learned"])
def test_the_repaired_methods_remove_noise_and_spare_clean_speech(name, sentence):
    def snr(estimate):
        return 10 * np.log10(clean.var() / (estimate - clean).var())

    # The recording has rumble, 2.4% of its power, which a method is right to take for noise.
    clean = signal.sosfiltfilt(signal.butter(8, 60, "high", fs=16_000, output="sos"), sentence[0])
    noisy = clean + (sentence[1] - sentence[0])
    assert snr(enhancer(name)(noisy, 16_000)) > snr(noisy) + 4
    assert snr(enhancer(name)(clean, 16_000)) > 30


@pytest.mark.parametrize(
    ("name", "snr_db", "intelligibility"),
    [
        ("wide", 10.461, 0.9066),
        ("fused", 9.966, 0.9182),
        ("mask2d", 12.313, 0.8840),
        ("learned", 11.675, 0.9518),
    ],
)
@pytest.mark.slow
def test_the_shipped_parameters_and_corpus_keep_their_scores(
    name, snr_db, intelligibility, sentence
):
    clean, noisy = sentence
    enhanced = enhancer(name)(noisy, 16_000)
    assert output_snr(clean, enhanced) == pytest.approx(snr_db, abs=0.02)
    assert stoi(clean, enhanced) == pytest.approx(intelligibility, abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fsc", "wide-2017", "mask2d-2015"])
def test_the_papers_methods_remove_noise(name, sentence):
    clean, noisy = sentence
    assert output_snr(clean, enhancer(name)(noisy, 16_000)) > output_snr(clean, noisy) + 3


def test_the_posterior_is_b_over_its_sum_whatever_the_bands():
    corpus = wmjax.load_corpus().subset([0])
    model, x = corpus.recognizer, features(corpus.mel)[::20, None, None].astype(float)
    gaussians = stats.norm.logpdf(x, model.means, np.sqrt(model.variances)).sum(3)
    log_b = special.logsumexp(gaussians + model.log_weights, axis=2)
    wanted = special.log_softmax(log_b, axis=1)[np.arange(len(x)), corpus.states[::20]]
    for each in (corpus, corpus.with_bands(30)):
        np.testing.assert_allclose(log_posteriors(each)[::20], wanted, atol=2e-3)


def test_parameters_choose_their_method(sentence, tmp_path):
    params = wmjax.Params()._replace(temperature=0.0)
    wmjax.save_params(tmp_path / "p", params, "wide")
    assert wmjax.load_params(tmp_path / "p").temperature == 0
    wanted = wmjax.enhance(sentence[1], 16_000, "wide", params=params)
    np.testing.assert_array_equal(wmjax.enhance(sentence[1], 16_000, params=params), wanted)
    assert wmjax.Enhancer(params=tmp_path / "p").method.name == "wide"


def test_match_and_render_are_wide(sentence):
    noisy, params = sentence[1], wmjax.Params()
    match = wmjax.match(noisy, wmjax.load_corpus(), params)
    assert match.converged
    assert len(match.chain) == len(match.gains) == 100
    assert np.diff(match.trace).min() > -1e-7
    error = wmjax.render(params, match) - enhancer("wide")(noisy, 16_000)
    assert error.std() < 0.02 * noisy.std()


@pytest.mark.parametrize("literal", [False, True])
def test_the_published_reconstruction_is_eqs_16_to_18(literal, sentence):
    noisy, ready = sentence[1], enhancer("segment")
    settings, params, (corpus_index, source) = ready.method.settings, ready.params, ready.prepared
    clip = wmjax.pad(noisy)
    analysis = wmjax.analyse(clip, 40)
    chain = segment_start(published.pose(settings, params, ready.prepared, analysis), source)
    gains = np.asarray(chain.gain) * np.linspace(0.5, 2, len(chain.gain), dtype=np.float32)
    settings, exponent = (published.LITERAL, 1) if literal else (settings, 0.5)
    found = published.reconstruct(
        settings, params, corpus_index.corpus, clip, chain._replace(gain=gains)
    )

    power = np.asarray(analysis.power, float) ** exponent
    estimates = [[] for _ in power]
    for k, first in enumerate(np.asarray(chain.segments.index)[gains > 0]):
        for offset, spectrum in enumerate(corpus_index.corpus.spectra(first + np.arange(11))):
            if (time := 3 * k + offset - 5) >= 0:
                estimates[time].append(params.level * gains[k] * spectrum**exponent)
    speech = np.array([np.mean(each or [np.zeros(257)], 0) for each in estimates])
    noise, filters = np.maximum(power - speech, 0)[:10].mean(0), []
    for x, s in zip(power, speech, strict=True):
        noise = 0.95 * noise + 0.05 * np.maximum(x - s, 0)
        filters.append(s / (s + noise))
    wanted = wmjax.istft(np.float32(filters) * analysis.spectrum, len(clip.audio))
    np.testing.assert_allclose(found, wanted, atol=1e-5)
