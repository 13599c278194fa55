"""The corpus file, and the starter corpus's cache."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from wmjax import InputError, load_corpus, save_corpus
from wmjax.corpus import store
from wmjax.files.arrays import load_arrays, save_arrays
from wmjax.signal.mel import filterbank

DATA = Path(__file__).parents[1] / "data"
VERSION_1 = DATA / "corpus-v1.safetensors"


def assert_same(one, other):
    np.testing.assert_equal(vars(one), vars(other))


def test_a_version_1_file_loads_and_survives_a_round_trip(tmp_path):
    corpus = load_corpus(VERSION_1)
    assert (corpus.names, corpus.phones) == (("low", "high"), ("sil", "hum"))
    mel = corpus.spectra(np.arange(len(corpus.mel))) @ filterbank().T
    np.testing.assert_allclose(corpus.mel, mel, rtol=1e-3, atol=1e-9)
    save_corpus(tmp_path / "again", corpus)
    again = load_corpus(tmp_path / "again")
    assert_same(again, corpus)
    assert not again.mel.flags.owndata


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "newer"),
        ({"kind": "parameter"}, "not a wmjax corpus"),
        ({"analysis": {"rate": 8000}}, "other settings"),
        ({"names": ["low"]}, "damaged"),
        ({"speakers": [1, 2]}, "damaged"),
        ({"phones": None}, "damaged"),
        ({"mel": lambda mel: mel[1:]}, "damaged"),
        ({"audio": lambda audio: audio.astype(np.float32)}, "damaged"),
        ({"states": lambda states: states + 6}, "damaged"),
        ({"frame_bounds": lambda bounds: bounds + np.array([0, 1, 0])}, "damaged"),
        ({"means": lambda means: means[0]}, "damaged"),
        ({"level": lambda level: level * np.nan}, "damaged"),
    ],
)
def test_a_file_that_is_not_right_is_refused(tmp_path, change, cause):
    arrays, metadata, _ = load_arrays(VERSION_1, kind="corpus", version=1)
    header = {"kind": "corpus", "version": 1}
    for name, value in change.items():
        part = next(part for part in (arrays, metadata, header) if name in part)
        part[name] = value(part[name]) if callable(value) else value
    save_arrays(tmp_path / "odd", arrays, metadata=metadata, **header)
    with pytest.raises(InputError, match=f"odd: .*{cause}"):
        load_corpus(tmp_path / "odd")


def test_damage_never_changes_the_numbers_unnoticed(tmp_path):
    original, content = load_corpus(VERSION_1), VERSION_1.read_bytes()
    random = np.random.default_rng(0)
    refused = 0
    for trial in range(300):
        damaged = bytearray(content)
        at = random.integers(2000 if trial % 2 else len(content))
        damaged[at] ^= 1 << random.integers(8)
        path = tmp_path / str(trial)
        path.write_bytes(content[:at] if trial % 10 == 0 else damaged)
        try:
            found = load_corpus(path)
        except InputError:
            refused += 1
        else:
            np.testing.assert_equal(found.recognizer, original.recognizer)
            np.testing.assert_equal(found.entry(1)[2:], original.entry(1)[2:])
    assert refused > 250


def test_the_starter_corpus_is_small_and_whole():
    assert sum(path.stat().st_size for path in store.STARTER.iterdir()) < 10e6
    corpus = load_corpus()
    steps = corpus.recognizer.log_transitions[corpus.states[:-1], corpus.states[1:]]
    assert np.isfinite(steps).all()
    assert len(np.unique(corpus.states)) == 3 * len(corpus.phones) == 120
    energy = corpus.mel.sum(1)
    assert np.median(energy[corpus.states < 3]) < 1e-3 * energy.mean()


@pytest.fixture
def small_starter(tmp_path, monkeypatch):
    corpus = load_corpus(VERSION_1)
    store.pack_corpus(tmp_path / "starter", corpus)
    monkeypatch.setattr(store, "STARTER", tmp_path / "starter")
    monkeypatch.setenv("WMJAX_CACHE", str(tmp_path / "cache"))
    np.testing.assert_array_equal(store.unpack_corpus(store.STARTER).audio, corpus.audio)
    return store.unpack_corpus(store.STARTER)


def test_first_runs_at_once_leave_one_cache_file_that_later_runs_read(tmp_path, small_starter):
    with ThreadPoolExecutor(4) as pool:
        for corpus in pool.map(load_corpus, [None] * 8):
            assert_same(corpus, small_starter)
    assert len(list((tmp_path / "cache").iterdir())) == 1
    (tmp_path / "starter" / "audio.flac").unlink()
    assert_same(load_corpus(), small_starter)


def test_a_damaged_cache_is_made_again(tmp_path, small_starter):
    load_corpus()
    (cached,) = (tmp_path / "cache").iterdir()
    cached.write_bytes(cached.read_bytes()[:-100])
    assert_same(load_corpus(), small_starter)
    assert_same(load_corpus(cached), small_starter)


def test_a_cache_that_cannot_be_written_stops_nothing(tmp_path, monkeypatch, small_starter):
    load_corpus()
    (cached,) = (tmp_path / "cache").iterdir()
    cached.unlink()
    cached.mkdir()
    assert_same(load_corpus(), small_starter)
    monkeypatch.setenv("WMJAX_CACHE", str(tmp_path / "starter" / "audio.flac" / "cache"))
    assert_same(load_corpus(), small_starter)
