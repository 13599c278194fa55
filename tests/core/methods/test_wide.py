"""`match` and `render`: the hard chain, the gradients, and the transformations."""

import dataclasses
import functools

import jax
import jax.flatten_util
import jax.numpy as jnp
import numpy as np
import pytest

import wmjax
from experiments.common.speed.generated import generated_audio, generated_corpus
from experiments.common.speed.paper_sweep import segments_of
from wmjax.estimate import matching
from wmjax.estimate.blend import rescore, speech_estimate
from wmjax.estimate.filtering import guided_gain
from wmjax.methods import wide
from wmjax.signal.analysis import analyse
from wmjax.signal.clip import Clip
from wmjax.signal.mel import with_deltas

SAMPLES = 8000
CORPUS = generated_corpus(1000, phones=4, sentence=60)
SETTINGS = wmjax.Settings(wmjax.SearchSettings(working_set=6))
# A narrow range of gain, so that both of its ends bind.
PARAMS = jax.tree.map(np.float32, wmjax.Params(lam=0.002, gain_low=0.5, gain_high=0.9))


@functools.cache
def found(seed=0, level=1.0, settings=SETTINGS):
    """A match of half a second, unpadded, which keeps these tests quick."""
    clip = Clip(level * generated_audio(SAMPLES, seed), np.int32(SAMPLES), np.float32(8000))
    return wide.observe(settings, PARAMS, matching.prepare(settings, PARAMS, CORPUS), clip)


def loss(params, match):
    return jnp.mean((wmjax.render(params, match) - 0.5 * match.clip.audio) ** 2)


grad = jax.jit(jax.grad(loss))


def literal_objective(match, chain, gains):
    """-|Y - beta S|^2 / |Y|^2 in float64, from the documented features."""
    knots = np.linspace(0, 39, len(PARAMS.band_weights))
    weights = 10 ** (np.interp(np.arange(40), knots, PARAMS.band_weights) / 10)

    def featurize(mel):
        compressed = (np.asarray(mel, float) * weights) ** PARAMS.compression
        return np.asarray(with_deltas(compressed), float) if match.settings.deltas else compressed

    corpus = np.concatenate([featurize(m) for m in np.split(CORPUS.mel, CORPUS.frame_bounds[1:-1])])
    y = segments_of(featurize(analyse(match.clip, 40).mel))
    s = corpus[chain[:, None] + np.arange(11)] * gains[:, None, None]
    y, s = y - y.mean((0, 1)), s - s.mean((0, 1))
    return -np.sum((y - PARAMS.scale * s) ** 2) / np.sum(y**2)


@pytest.mark.slow
@pytest.mark.parametrize("deltas", [False, True])
def test_render_scores_each_kept_candidate_by_the_searchs_objective(deltas):
    match = found(settings=dataclasses.replace(SETTINGS, deltas=deltas))
    assert match.converged
    rescored = jax.jit(rescore)(match.settings, PARAMS, analyse(match.clip, 40), match.kept)
    index, log_h, _ = jax.device_get(match.kept.top_k)
    chain, gains = np.asarray(match.chain), np.asarray(match.gains, float)
    now = literal_objective(match, chain, gains)
    assert rescored.score.max() / len(chain) <= 1e-6 * abs(match.trace[-1])
    for position, rival in [(0, 1), (5, 2), (9, 5), (16, 3)]:
        here = np.arange(len(chain)) == position
        swapped = np.where(here, index[position, rival], chain)
        rise = literal_objective(
            match, swapped, np.where(here, rescored.gain[position, rival], gains)
        )
        wanted = (rise - now + PARAMS.lam * log_h[position, rival]) * len(chain)
        assert rescored.score[position, rival] == pytest.approx(wanted, abs=2e-5)


@pytest.mark.slow
def test_at_temperature_zero_render_gives_the_hard_chain():
    match, cold = found(), PARAMS._replace(temperature=np.float32(0))
    analysis, power = analyse(match.clip, 40), 2 * PARAMS.compression
    total, count = np.zeros((len(analysis.mel) + 11, 40)), np.zeros((len(analysis.mel) + 11, 1))
    taper = np.exp(-PARAMS.taper * np.linspace(-1, 1, 11)[:, None] ** 2)
    for k, (first, gain) in enumerate(zip(match.chain.tolist(), match.gains.tolist(), strict=True)):
        total[3 * k : 3 * k + 11] += taper * gain**2 * CORPUS.mel[first : first + 11] ** power
        count[3 * k : 3 * k + 11] += taper
    wanted = ((total[5:-6] / count[5:-6]) ** (1 / power)).astype(np.float32)
    speech = jax.jit(speech_estimate)(SETTINGS, cold, analysis, match.kept)
    np.testing.assert_allclose(speech, wanted, rtol=1e-4)
    gain = jax.jit(guided_gain)(cold.filter, analysis, wanted)
    audio = jax.jit(wmjax.istft, static_argnums=1)(gain * analysis.spectrum, SAMPLES)
    np.testing.assert_allclose(wmjax.render(cold, match), audio, atol=1e-3)
    assert np.abs(wmjax.render(PARAMS, match) - audio).max() > 1e-2


@pytest.mark.slow
def test_every_gradient_agrees_with_central_differences():
    match = found()
    flat, unravel = jax.flatten_util.ravel_pytree(PARAMS)
    grads = np.asarray(jax.flatten_util.ravel_pytree(grad(PARAMS, match))[0])
    assert grad(PARAMS, match).lam != 0
    with jax.enable_x64():
        wide_match, point = jax.tree.map(_in_float64, (match, flat))
        leaves, structure = jax.tree.flatten(unravel(flat))
        ends = np.cumsum([leaf.size for leaf in leaves])[:-1]

        def at(point):
            parts = zip(np.split(point, ends), leaves, strict=True)
            params = structure.unflatten(part.reshape(leaf.shape) for part, leaf in parts)
            return float(loss(params, wide_match))

        steps = 1e-7 * np.eye(len(point))
        differences = [(at(point + step) - at(point - step)) / 2e-7 for step in steps]
    assert np.all(grads != 0)
    np.testing.assert_allclose(grads, differences, rtol=0.02, atol=1e-7)


@pytest.mark.slow
def test_the_gradient_in_each_segments_gain_agrees_with_central_differences():
    @jax.jit
    @jax.value_and_grad
    def at(gains, params, match):
        return jnp.mean((wmjax.render(params, match, gains) - 0.5 * match.clip.audio) ** 2)

    gains, warm, match = jax.tree.map(_in_float64, (found().gains, PARAMS, found()))
    for params in (warm, warm._replace(temperature=np.zeros(()))):
        with jax.enable_x64():
            value, grads = jax.device_get(at(gains, params, match))
            assert value == pytest.approx(float(loss(params, match)), rel=1e-9)
            ends = [
                [float(at(gains + sign * step, params, match)[0]) for step in 1e-7 * np.eye(17)]
                for sign in (1, -1)
            ]
        assert np.all(grads != 0)
        np.testing.assert_allclose(grads, np.subtract(*ends) / 2e-7, rtol=0.02, atol=1e-7)
    with pytest.raises(wmjax.InputError, match="gains"):
        wmjax.render(PARAMS, found(), gains[1:])


def _in_float64(leaf):
    leaf = np.asarray(leaf)
    return leaf.astype(float) if leaf.dtype == np.float32 else leaf


@pytest.mark.slow
@pytest.mark.parametrize("level", [0.0, 1e-6, 1e4])
def test_gradients_are_finite_on_silence_and_at_any_level(level):
    match = found(level=level)
    for params in (PARAMS, PARAMS._replace(temperature=np.float32(0))):
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(grad(params, match)))
    wanted = level * wmjax.render(PARAMS, found())
    np.testing.assert_allclose(wmjax.render(PARAMS, match), wanted, atol=2e-3 * level)


@pytest.mark.slow
def test_render_works_under_vmap():
    matches = [found(0), found(1)]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *matches)
    batched = jax.jit(jax.vmap(wmjax.render, (None, 0)))(PARAMS, stacked)
    np.testing.assert_allclose(batched, [wmjax.render(PARAMS, m) for m in matches], atol=1e-4)


@pytest.mark.slow
def test_match_under_jit_and_vmap_gives_the_chains_of_single_calls(monkeypatch):
    monkeypatch.setattr("wmjax.signal.clip.SHORTEST", SAMPLES)
    # What follows a row's length is loud, so that a search which heard it would go wrong.
    rows, lengths = (
        np.stack([generated_audio(SAMPLES, n) for n in (0, 1)]),
        np.array([SAMPLES, 5000]),
    )

    @jax.jit
    @jax.vmap
    def batch(row, length):
        return wmjax.match(row, CORPUS, PARAMS, SETTINGS, length=length)

    with jax.checking_leaks():
        batched = batch(rows, lengths)
    assert batched.converged.all()
    for row, length, chain, gains in zip(rows, lengths, batched.chain, batched.gains, strict=True):
        single = wmjax.match(row[:length], CORPUS, PARAMS, SETTINGS)
        count = len(single.chain)
        np.testing.assert_array_equal(
            chain, np.pad(single.chain, (0, 17 - count), constant_values=-1)
        )
        np.testing.assert_allclose(gains, np.pad(single.gains, (0, 17 - count)), atol=5e-3)


def test_a_loss_can_be_differentiated_through_the_search():
    def searched(params):
        return loss(params, wmjax.match(np.ones(49_152), CORPUS, params, SETTINGS))

    assert jax.eval_shape(jax.grad(searched), PARAMS).lam.shape == ()


@pytest.mark.parametrize("length", [-1, 101, 50.0, np.array([50])])
def test_match_refuses_a_length_that_the_row_cannot_have(length):
    with pytest.raises(wmjax.InputError, match="length"):
        wmjax.match(np.ones(100), CORPUS, length=length)


@pytest.mark.parametrize("audio", [np.zeros((100, 2)), [0.0, np.nan]])
def test_match_refuses_stereo_and_nan(audio):
    with pytest.raises(wmjax.InputError, match=r"\(100, 2\)|NaN"):
        wmjax.match(audio, CORPUS)


def test_refresh_redoes_only_the_features_and_only_for_a_new_compression():
    prepared = matching.prepare(SETTINGS, PARAMS, CORPUS)
    assert matching.refresh(SETTINGS, PARAMS._replace(scale=0.9), prepared) is prepared
    params = PARAMS._replace(compression=0.5)
    new, afresh = (
        matching.refresh(SETTINGS, params, prepared),
        matching.prepare(SETTINGS, params, CORPUS),
    )
    assert new.matcher.corpus_index.scoring is prepared.matcher.corpus_index.scoring
    jax.tree.map(
        np.testing.assert_array_equal, *((x.matcher.source, *x[1:]) for x in (new, afresh))
    )


@pytest.mark.slow
def test_an_index_is_an_argument_under_jit_and_gives_the_chains_of_its_corpus(monkeypatch):
    monkeypatch.setattr("wmjax.signal.clip.SHORTEST", SAMPLES)
    settings = dataclasses.replace(SETTINGS, deltas=True)
    audio, compiled = generated_audio(SAMPLES, 0), jax.jit(wmjax.match)
    # Other mel power in arrays of the same shapes: a program that held the first would miss it.
    other = dataclasses.replace(CORPUS, mel=CORPUS.mel[::-1].copy())
    changed = PARAMS._replace(lam=np.float32(0), compression=np.float32(0.5))
    for corpus, params in [(CORPUS, PARAMS), (other, changed)]:
        indexed = compiled(audio, wmjax.index_corpus(corpus, settings), params)
        plain = wmjax.match(audio, corpus, params, settings)
        assert indexed.converged and indexed.report.rounds == plain.report.rounds
        np.testing.assert_array_equal(indexed.chain, plain.chain)
        np.testing.assert_allclose(indexed.gains, plain.gains, atol=5e-3)
        np.testing.assert_array_equal(indexed.kept.mel[:, 0], plain.kept.mel[:, 0])
    assert compiled._cache_size() == 1


def test_an_index_may_hold_a_recognizer_that_hears_the_input():
    def scoring(corpus, search):
        labels = corpus.states % 2
        return wmjax.frame_scoring(labels, lambda clip: analyse(clip, 40).mel[:, :2], search)

    index = wmjax.index_corpus(CORPUS, settings=dataclasses.replace(SETTINGS, scoring=scoring))
    assert jax.eval_shape(wmjax.match, np.ones(SAMPLES), index).kept.gain.shape == (103,)


def test_an_index_refuses_other_settings_and_a_mesh():
    with pytest.raises(wmjax.InputError, match="differ from those"):
        wmjax.match(np.ones(100), wmjax.index_corpus(CORPUS), settings=SETTINGS)
    with pytest.raises(wmjax.InputError, match="one device"):
        wmjax.index_corpus(CORPUS, wmjax.Settings(mesh=wmjax.make_mesh()))
