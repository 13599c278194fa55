"""The parts of Ming and Crookes's experiments that a quick run cannot show to be right."""

import csv
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from scipy import stats

import wmjax
from experiments import chain_lengths, convergence, oracle, phone_matching
from experiments.common import runner, words
from experiments.common.matching import chains, design, paper, tables
from experiments.common.quick import SHIPPED
from wmjax.datasets.databases import read_folder
from wmjax.search.problem import make_query


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("design"), np.random.default_rng(0)
    for kind, sizes in (("speech", range(1600, 9600, 1600)), ("noise", [20_000] * 6)):
        (root / kind).mkdir()
        for number, size in enumerate(sizes):
            soundfile.write(root / kind / f"{number}.wav", random.uniform(-0.1, 0.1, size), 16_000)
    return root


def mixtures(folders, snrs=(-5, 0, 5, 10), **flags):
    defaults = {"limit": None, "noises": [], "seconds": [], "seed": 0, "speech": "s", "noise": "n"}
    lab = SimpleNamespace(
        flags=SimpleNamespace(**defaults | flags),
        speech=lambda: read_folder(folders / "speech"),
        noises=lambda: sorted((folders / "noise").iterdir()),
        snrs=list(snrs),
    )
    return design.mixtures(lab)


def test_the_design_crosses_everything_once(folders):
    every = mixtures(folders)
    assert len(every) == len({(one.clean, one.noise, one.snr_db) for one in every}) == 5 * 6 * 4


@pytest.mark.parametrize("limit", [12, 24, 36])
def test_a_limited_design_is_balanced_and_part_of_the_whole(folders, limit):
    some = mixtures(folders, limit=limit)
    assert some == mixtures(folders)[:limit]
    assert set(Counter(one.noise for one in some).values()) == {limit // 6}
    assert set(Counter(one.snr_db for one in some).values()) == {limit // 4}


def test_fewer_conditions_keep_their_mixtures(folders):
    few = mixtures(folders, snrs=[0], noises=["2", "4"], limit=2)
    assert [one.noise.stem for one in few] == ["2", "4"]
    assert set(few) < set(mixtures(folders, limit=24))


def test_seconds_choose_the_sentences(folders):
    assert {one.clean.stem for one in mixtures(folders, seconds=[0.15, 0.3])} == {"1", "2"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"noises": ["rain"]}, "lacks 'rain'"),
        ({"seconds": [3]}, "two numbers"),
        ({"seconds": [3, 4]}, "no sentence of 3 to 4 s"),
        ({"snrs": []}, "at least one"),
    ],
)
def test_a_design_that_cannot_be_met_is_refused(folders, flags, cause):
    with pytest.raises(wmjax.InputError, match=cause):
        mixtures(folders, **flags)


def test_the_oracle_agrees_with_brute_force():
    random, reaches = np.random.default_rng(1), (1, 3, 6)
    sentences = [random.exponential(size=(size, 3)) ** 2 for size in (700, 9, 340, 60)]
    sentences[2][100:200] = 0
    starts = np.cumsum([0, *map(len, sentences)])
    truth = np.concatenate([np.arange(6, 694, 43), np.arange(1016, 1030), [1055]])
    clean = np.concatenate(sentences)[truth[:, None] + np.arange(-6, 7)]
    noisy = clean + random.exponential(size=clean.shape) ** 2

    expected = []
    for reach in reaches:
        centres = np.concatenate([np.arange(a + reach, b - reach) for a, b in pairwise(starts)])
        s = np.concatenate(sentences)[centres[:, None] + np.arange(-reach, reach + 1)]
        x = noisy[:, 6 - reach : 7 + reach]
        distance = ((x[:, None] - s) ** 2).sum((2, 3))
        x, s = x - x.mean(1, keepdims=True), s - s.mean(1, keepdims=True)
        zncc = np.einsum("qlb,nlb->qn", x, s) / np.sqrt((s**2).sum((1, 2)) + 1e-30)
        expected.append([centres[zncc.argmax(1)] == truth, centres[distance.argmin(1)] == truth])
    assert 0.2 < np.mean(expected) < 0.8
    np.testing.assert_array_equal(oracle.retrieved(noisy, truth, sentences, reaches), expected)


@pytest.mark.parametrize("samples", [4000, 4161, 4321])
def test_chain_lengths_and_frames_are_the_search_s(samples):
    settings, frames = wmjax.SearchSettings(), wmjax.GRID.frames(samples)
    query = make_query(settings, np.ones((40, 1), np.float32), frames)
    assert chain_lengths.chain_length(samples) == query.span
    # A chain that follows the corpus from its frame 100, and then pads.
    starts = np.where(query.mask, 100 + np.arange(len(query.mask)) * settings.hop - 5, 0)
    found = chains.corpus_frames(settings, starts, wmjax.pad(np.zeros(samples)))
    assert found == list(range(100, 100 + frames))


@pytest.mark.slow
def test_phones_match_when_the_sentence_is_in_the_corpus(tmp_path):
    """At 60 dB, with the test sentences for a corpus, the chain must be the sentence itself."""

    own = wmjax.corpus_from_sentences(
        [one.sentence() for one in read_folder(SHIPPED)], like=wmjax.load_corpus()
    )
    wmjax.save_corpus(tmp_path / "own.safetensors", own)
    words = ["--quick", "--methods=wide", "--snrs=60", "--limit=2", f"--out={tmp_path}"]
    runner.launch(phone_matching, [*words, f"--corpus={tmp_path}/own.safetensors"])
    with (tmp_path / "quick/phone_matching/files.csv").open() as file:
        assert [float(row["speech"]) > 80 for row in csv.DictReader(file)] == [True, True]


def test_convergence_notices_a_fall():
    row = convergence.measures(chains.Searched([], [-3.0, -1.0, -1.1], 2, False, [0.7, 0.6]))
    assert (row["sweeps"], row["RH fell"], row["R fell"], row["capped"]) == (2, True, True, True)
    assert not convergence.measures(chains.Searched([], [-3, -1, -1], 2, True, []))["RH fell"]


def test_a_table_pools_by_weight_and_leaves_clean_input_out():
    def rows(*values):
        cells = zip((0, 0, 5, None), (1, 3, 4, 2), values, strict=True)
        return [{"snr_db": snr, "weight": weight, "x": x} for snr, weight, x in cells]

    scored = {"a": rows(0, 0, 0, 0), "b": rows(8, 4, 2, 90), "b+c+d": rows(8, 4, 4, 90)}
    _, second, third = tables.by_snr(scored, "x", 1, {"b": {0: 1.0, 5: 2.0}})
    cells = [second[name] for name in ("0 dB", "5 dB", "clean", "mean", "over")]
    assert cells == ["5.0 (1.0)", "2.0 (2.0)", "90.0", "3.5 (1.5)", "a"]
    low, high = stats.ttest_1samp(np.array([8, 12, 8]) * 3 / 8, 0).confidence_interval()
    assert second["gain"] == pytest.approx((3.5, (high - low) / 2))
    assert (third["over"], third["gain"].mean) == ("b", pytest.approx(1))


def test_the_published_tables_agree_where_they_overlap():
    for here, there in (("fsc", "fsc"), ("fsc+lam=0.1", "wide-2017")):
        table = paper.TABLES_II_AND_III
        assert paper.TABLE_VI[here] == {metric: table[metric][there][0] for metric in table}


@pytest.mark.parametrize(
    ("heard", "accuracy"),
    [("IT'S A WELL KNOWN  RAINBOW", 100), ("its a well known rain bow", 60), ("", 0)],
)
def test_word_accuracy_ignores_case_and_punctuation(heard, accuracy):
    pytest.importorskip("jiwer")
    found = words.accuracy("It's a well-known rainbow.", heard)
    assert found == {"accuracy": pytest.approx(accuracy), "weight": 5}
