import itertools

import numpy as np
import pytest

from wmjax.recognizer import mixtures
from wmjax.recognizer.clusters import k_means
from wmjax.recognizer.decode import ACOUSTIC_WEIGHT, Alignment, decode
from wmjax.recognizer.features import FEATURES, features
from wmjax.recognizer.graph import interval_graph, word_graph
from wmjax.recognizer.lexicon import is_english, pronunciations, words
from wmjax.recognizer.model import Recognizer
from wmjax.recognizer.phones import Interval, fold
from wmjax.recognizer.timing import count_timing
from wmjax.recognizer.train import train

PHONES = ("sil", "ah", "ey", "m", "iy")
STATES = 3 * len(PHONES)


def random_model(random, spread=1.0):
    shape = (STATES, 2, FEATURES)
    paths = [states_of(random.integers(len(PHONES), size=40), random)]
    return Recognizer(
        np.log(random.dirichlet([2, 2], STATES)).astype(np.float32),
        random.normal(0, spread, shape).astype(np.float32),
        random.uniform(0.8, 1.2, shape).astype(np.float32),
        *count_timing(paths, len(PHONES)),
    )


def states_of(phones, random):
    states = (3 * np.asarray(phones)[:, None] + np.arange(3)).ravel()
    return np.repeat(states, random.integers(1, 6, len(states)))


def said(model, states, random):
    return (model.means[states, 0] + random.normal(size=(len(states), FEATURES))).astype(np.float32)


def weighted_densities(model, frames):
    gaps = frames.astype(np.float64)[:, None, None] - model.means
    densities = -0.5 * (gaps**2 / model.variances + np.log(2 * np.pi * model.variances)).sum(3)
    return model.log_weights + densities


def test_likelihoods_match_the_definition():
    random = np.random.default_rng(0)
    model = random_model(random)
    frames = random.normal(0, 5, (256, FEATURES)).astype(np.float32)
    expected = np.logaddexp.reduce(weighted_densities(model, frames), axis=2)
    np.testing.assert_allclose(mixtures.log_likelihoods(model, frames), expected, rtol=1e-5)


def test_an_em_step_matches_the_definition():
    random = np.random.default_rng(1)
    model = random_model(random, 0.2)
    # State 0 spans several blocks, state 1 has no frames, and the wildcard's are left out.
    states = random.choice([0, 0, 0, 2, 7, STATES], 900)
    frames = random.normal(size=(900, FEATURES)).astype(np.float32)
    variance = np.full(FEATURES, 2, np.float32)

    found = mixtures.refit(model, mixtures.group(frames, states, STATES), variance)

    scores = weighted_densities(model, frames)
    shares = np.exp(scores - np.logaddexp.reduce(scores, axis=2, keepdims=True))
    shares *= (states[:, None] == np.arange(STATES))[..., None]
    counts = shares.sum(0)[..., None] + 2
    means = (np.einsum("tsm,tf->smf", shares, frames) + 2 * model.means) / counts
    scatter = np.einsum("tsm,tsmf->smf", shares, (frames[:, None, None] - means) ** 2)
    variances = (scatter + 2 * (variance + (model.means - means) ** 2)) / counts
    np.testing.assert_allclose(found.means, means, atol=1e-4)
    np.testing.assert_allclose(found.variances, variances, rtol=1e-4)
    weights = (counts / counts.sum(1, keepdims=True))[..., 0]
    np.testing.assert_allclose(np.exp(found.log_weights), weights, rtol=1e-4)


def every_path(phone_sequences, frames):
    for phones in phone_sequences:
        states = (3 * np.array(phones)[:, None] + np.arange(3)).ravel()
        for cuts in itertools.combinations(range(1, frames), len(states) - 1):
            yield np.repeat(states, np.diff([0, *cuts, frames]))


@pytest.mark.parametrize("forced", [True, False])
def test_decoding_agrees_with_enumeration(forced):
    if forced:  # "a" is ah or ey, and a pause may stand before, between and after the words.
        choices = itertools.product([[], [0]], [[1], [2]], [[], [0]], [[4]], [[], [0]])
        sequences = [list(itertools.chain(*choice)) for choice in choices]
    else:
        sequences = [p for n in (1, 2, 3) for p in itertools.product(range(5), repeat=n)]
    paths = np.array(list(every_path(sequences, 11)))
    for seed in range(8):
        random = np.random.default_rng(seed)
        model = random_model(random, 0.6)
        frames = random.normal(size=(11, FEATURES)).astype(np.float32)
        emitted = np.logaddexp.reduce(weighted_densities(model, frames), axis=2)
        scores = ACOUSTIC_WEIGHT * emitted[range(11), paths].sum(1)
        best = paths[(scores + model.log_transitions[paths[:, :-1], paths[:, 1:]].sum(1)).argmax()]

        found = decode(model, frames, word_graph(["a", "e"], PHONES) if forced else None)

        np.testing.assert_array_equal(found.states, best)
        np.testing.assert_allclose(found.log_likelihoods, emitted[range(11), best], rtol=1e-5)


def test_a_missing_word_gets_the_phones_that_are_heard():
    random = np.random.default_rng(2)
    model = random_model(random)
    states = states_of([0, 3, 4, 2, 3, 1, 0, 3, 2], random)
    assert not pronunciations("aimuh")
    found = decode(model, said(model, states, random), word_graph(["me", "aimuh", "may"], PHONES))
    np.testing.assert_array_equal(found.states, states)


def test_a_phone_file_overrules_the_sound_and_may_hold_a_very_short_phone():
    random = np.random.default_rng(3)
    model = random_model(random)
    frames = said(model, np.zeros(60, int), random)
    given = [(0, 0.2, "m"), (0.2, 0.35, "iy"), (0.35, 0.355, "ah"), (0.355, 0.6, "sil")]
    found = decode(model, frames, interval_graph([Interval(*one) for one in given], PHONES))
    assert [one.phone for one in found.intervals(PHONES)] == ["m", "iy", "ah", "sil"]
    assert found.phones[:33].tolist() == [3] * 20 + [4] * 13
    assert not found.phones[38:].any()


def test_a_repeated_phone_gives_two_intervals():
    alignment = Alignment(np.array([9, 10, 11, 9, 9, 10, 11]), np.zeros(7))
    assert alignment.intervals(PHONES) == [(0, 0.025, "m"), (0.025, 0.065, "m")]


@pytest.mark.parametrize("labelled", [True, False])
def test_training_recovers_the_phones_that_made_the_data(labelled):
    random = np.random.default_rng(4)
    truth = random_model(random, 0.5)
    truth.means[:] += np.repeat(random.normal(0, 2, (5, 1, FEATURES)), 3, axis=0)
    truth.means[:3, :, 0] -= 60  # Silence is quiet.
    spelling = {"me": [3, 4], "may": [3, 2], "aim": [2, 3], "um": [1, 3], "e": [4], "uh": [1]}
    texts = [list(random.choice(list(spelling), 12)) for _ in range(30)]
    paths = [states_of([0, *(p for w in t for p in spelling[w]), 0], random) for t in texts]
    sentences = [said(truth, path, random) for path in paths]
    graphs = [word_graph(text, PHONES) for text in texts] if labelled else None

    model = train(sentences, graphs, len(PHONES))

    heard = np.concatenate([decode(model, sentence).phones for sentence in sentences])
    confusion = np.zeros((5, 5))
    np.add.at(confusion, (heard, np.concatenate(paths) // 3), 1)
    agreed = confusion.diagonal() if labelled else confusion.max(1)
    assert agreed.sum() / confusion.sum() > (0.98 if labelled else 0.8)
    assert confusion[0].argmax() == 0


def test_timing_counts_stays_and_bigrams_within_sentences():
    timing = count_timing([np.array([0, 0, 1, 2, 3, 4, 4, 4, 5]), np.array([3, 4, 5])], 2)
    steps = np.exp(timing.log_transitions)
    np.testing.assert_allclose(steps.sum(1), 1, rtol=1e-6)
    # Each count gains a half.
    np.testing.assert_allclose(steps[2], [0.75 * 0.25, 0, 0.25, 0.75 * 0.75, 0, 0], rtol=1e-6)
    np.testing.assert_allclose(steps[4], [0, 0, 0, 0, 0.5, 0.5], rtol=1e-6)
    assert steps[5, 0] == steps[5, 3]
    for table, stays in [
        (timing.log_state_durations[4], [1, 3]),
        (timing.log_phone_durations[1], [3, 5]),
    ]:
        assert (np.flatnonzero(table > table.min()) + 1).tolist() == stays
        assert np.exp(table).sum() == pytest.approx(1)


def test_features_ignore_a_fixed_filter_and_survive_digital_silence():
    random = np.random.default_rng(5)
    mel = random.uniform(0.01, 1, (70, 40)).astype(np.float32)
    filtered = mel * random.uniform(0.1, 10, 40).astype(np.float32)
    np.testing.assert_allclose(features(filtered), features(mel), atol=1e-3)
    assert np.isfinite(features(0 * mel)).all()


def test_k_means_finds_separate_clusters():
    groups = np.arange(30) % 3
    points = 10 * np.eye(3)[groups] + np.random.default_rng(6).normal(size=(30, 3))
    assert k_means(points, np.eye(3)).tolist() == groups.tolist()


def test_words_lose_capitals_accents_and_punctuation():
    text = "\u201cDON\u2019T,\u201d said Zo\u00eb\u2014'twice'\u00a0in_a caf\u00e9; well-known 1984"
    assert " ".join(words(text)) == "don't said zoe twice in a cafe well known 1984"
    assert pronunciations("the") == [["dh", "ah"], ["dh", "iy"]]
    assert is_english(words("The quick brown fox jumps over Zzyzxq"))
    assert not is_english(words("Le renard brun saute par-dessus le chien paresseux"))


def test_timit_folds_from_61_phones_to_39():
    timit = (
        "b d g p t k dx q bcl dcl gcl pcl tcl kcl jh ch s sh z zh f th v dh m n ng em en eng nx "
        "l r w y hh hv el iy ih eh ey ae aa aw ay ah ao oy ow uh uw ux er ax ix axr ax-h pau epi h#"
    )
    assert len(set(timit.split())) == 61
    assert len(set(map(fold, timit.split()))) == 39
