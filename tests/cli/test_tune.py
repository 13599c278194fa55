import csv
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import soundfile

import wmjax
from wmjax.cli.main import cpu_devices, main
from wmjax.datasets.streamed import pack_speech, stream_speech
from wmjax.files.arrays import load_arrays
from wmjax.methods import table
from wmjax.methods.method import Method, Tuning
from wmjax.training.tuner import speaker_number

SPEECH = Path(wmjax.__file__).parent / "data" / "speech"
CORPUS = SimpleNamespace(speakers=("zoe", "ann", "zoe"), level=np.ones(3))


class Dials(NamedTuple):
    volume: float = 0.1
    echo: float = 0.5


@pytest.fixture
def toy(monkeypatch):
    """A method whose best echo is none. It lists whom each search bars, and can be interrupted."""
    log = SimpleNamespace(barred=[], stop_after=None)

    def observe(settings, params, prepared, clip, barred):
        if len(log.barred) == log.stop_after:
            raise KeyboardInterrupt
        log.barred.append(barred)
        return clip.audio

    def render(settings, params, audio):
        return params.volume * (audio + params.echo * audio[::-1])

    tuning = Tuning(observe, render, (Dials(0.0, -1.0), Dials(0.125, 1.0)))
    log.method = Method("toy", "", None, params=Dials, prepare=lambda *_: None, tuning=tuning)
    monkeypatch.setattr(table, "find_method", lambda name: log.method)
    monkeypatch.setattr("wmjax.corpus.store.load_corpus", lambda path: CORPUS)
    return log


@pytest.fixture
def tune(tmp_path, toy):
    clean = tmp_path / "clean"
    clean.mkdir()
    for path, name in zip(sorted(SPEECH.glob("*.flac")), ("ann-1", "bob_1", "zoe-1"), strict=False):
        shutil.copy(path, clean / f"{name}.flac")

    def run(name, *words):
        schedule = ["--rounds=6", "--batch=1", "--rate=0.1"]
        return main(["tune", str(clean), str(tmp_path / name), *schedule, *words])

    return run


def test_it_finds_the_best_values_within_bounds_and_bars_each_speaker(tune, toy, tmp_path, capsys):
    assert tune("p", "--rounds=30", "--batch=2") == 0
    volume, echo = wmjax.load_params(tmp_path / "p", toy.method)
    assert volume == 0.125 and abs(echo) < 0.05
    assert set(toy.barred) == {0, 1, -1}
    assert "round 30 of 30: held-out loss" in capsys.readouterr().out
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert not (tmp_path / "p.checkpoint").exists()


def test_a_method_that_can_refresh_is_prepared_once(tune, toy):
    prepared, refreshed = [], []
    tuning = replace(toy.method.tuning, refresh=lambda _, new, old: refreshed.append(new) or old)
    toy.method = replace(toy.method, prepare=lambda *_: prepared.append(1) or 1, tuning=tuning)
    assert tune("p") == 0
    assert len(prepared) == 1
    assert len({float(params.echo) for params in refreshed}) >= 6


def test_a_resumed_run_ends_where_an_unbroken_one_does(tune, toy, tmp_path, capsys):
    assert tune("whole") == 0
    searches = len(toy.barred)
    toy.stop_after = searches + 8 + 3
    assert tune("broken") == 130
    assert not (tmp_path / "broken").exists()
    toy.stop_after = None
    assert tune("broken", "--seed=1") == 1
    assert "differs in seed, audio; pass --overwrite" in capsys.readouterr().err
    unscheduled = main(["tune", str(tmp_path / "clean"), str(tmp_path / "broken"), "--batch=1"])
    assert unscheduled == 1 and "differs in rounds, rate" in capsys.readouterr().err
    assert tune("broken") == 0
    assert len(toy.barred) == 2 * searches
    whole, broken = (wmjax.load_params(tmp_path / name, toy.method) for name in ("whole", "broken"))
    assert whole == broken


def test_it_starts_where_told_and_moves_only_what_is_named(tune, toy, tmp_path):
    wmjax.save_params(tmp_path / "start", Dials(0.0625, 0.5), toy.method)
    assert tune("p", f"--params={tmp_path / 'start'}", "--set=echo=-0.9", "--only=echo") == 0
    volume, echo = wmjax.load_params(tmp_path / "p", toy.method)
    assert volume == 0.0625 and -0.8 < echo < -0.1


def test_text_files_beside_the_speech_are_not_read(tune, tmp_path):
    (tmp_path / "clean" / "notes.txt").write_text("café", "cp1252")
    assert tune("p") == 0


def test_recorded_noise_changes_the_result(tune, toy, tmp_path):
    (tmp_path / "noise").mkdir()
    soundfile.write(tmp_path / "noise" / "Whine.WAV", 0.1 * np.sin(np.arange(4000)), 44100)
    assert tune("with", f"--noise={tmp_path / 'noise'}") == tune("without") == 0
    results = [wmjax.load_params(tmp_path / name, toy.method) for name in ("with", "without")]
    assert results[0] != results[1]


def test_recorded_pairs_take_the_place_of_mixing(tune, toy, tmp_path, capsys):
    for path in (tmp_path / "clean").iterdir():
        (tmp_path / "noisy").mkdir(exist_ok=True)
        soundfile.write(tmp_path / "noisy" / f"{path.stem}_noisy.wav", *soundfile.read(path))
    assert tune("p", f"--noisy={tmp_path / 'noisy'}", "--rounds=20") == 0
    assert abs(wmjax.load_params(tmp_path / "p", toy.method).echo) < 0.1
    soundfile.write(tmp_path / "noisy" / "bob_1_noisy.wav", np.ones(9000) / 9, 16000)
    assert tune("q", f"--noisy={tmp_path / 'noisy'}") == 1
    assert "bob_1_noisy.wav: is not as long as" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--only=vol"], "no parameter is called 'vol'; choose from volume, echo"),
        (["--set=volume=3"], "volume must lie between 0 and 0.125"),
        (["--set=volume=nan"], "volume must lie between 0 and 0.125"),
        (["--set=pitch=3"], "toy has no 'pitch' to set"),
        (["--set=volume"], "--set takes NAME=NUMBER"),
        (["--noise=nowhere"], "nowhere: not a folder"),
        (["--rounds=0"], "rounds"),
    ],
)
def test_a_wrong_option_is_refused_before_any_search(tune, toy, capsys, words, cause):
    assert tune("p", *words) > 0
    assert cause in capsys.readouterr().err and not toy.barred


def test_nothing_is_overwritten_unasked(tune, tmp_path, capsys):
    for name in ("a", "b.png", "c.checkpoint"):
        (tmp_path / name).write_text("mine")
        assert tune(name[0]) == 1
        assert "--overwrite" in capsys.readouterr().err
        assert (tmp_path / name).read_text() == "mine"
    assert tune("clean/ann-1.flac", "--overwrite") == 1
    assert tune("c", "--overwrite") == 0


def test_unusable_speech_and_methods_are_named(tune, toy, tmp_path, capsys):
    (tmp_path / "clean" / "bob_1.flac").write_text("not audio")
    assert tune("p") == 1
    assert "bob_1.flac: holds no sound that can be decoded" in capsys.readouterr().err
    for name in ("bob_1", "zoe-1"):
        (tmp_path / "clean" / f"{name}.flac").unlink()
    assert tune("p") == 1
    assert "clean: tuning needs at least two" in capsys.readouterr().err
    toy.method = replace(toy.method, tuning=None)
    assert tune("p") == 1
    assert "toy cannot be tuned" in capsys.readouterr().err


def test_a_corpus_of_the_one_barred_speaker_is_refused():
    with pytest.raises(wmjax.InputError, match="holds only 'ann'"):
        speaker_number(SimpleNamespace(speakers=("ann", "ann")), "ann")


def test_the_losses_and_the_best_parameters_are_kept_as_they_come(tune, toy, tmp_path, capsys):
    words = "--rounds=40", "--rate=1", "--set=volume=0.125,echo=0", f"--tensorboard={tmp_path}/tb"
    assert tune("p", *words, "--minutes=0") == 0
    assert "the same command goes on" in capsys.readouterr().out and not (tmp_path / "p").exists()
    assert len((tmp_path / "p.csv").read_text().splitlines()) == 2
    assert tune("p", *words) == 0
    with (tmp_path / "p.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [int(row["round"]) for row in rows] == list(range(41))
    losses = [float(row["validation_loss"]) for row in rows if row["validation_loss"]]
    best, last = (
        load_arrays(tmp_path / name, kind="parameter", version=2).metadata["record"]
        for name in ("p.best", "p")
    )
    assert (best["validation loss"], last["validation loss"]) == (min(losses), losses[-1])
    assert any(b"toy/validation_stoi" in path.read_bytes() for path in (tmp_path / "tb").iterdir())


def test_speech_is_read_only_when_it_is_drawn_and_late_damage_is_told_once(tune, tmp_path):
    faults = []
    speech = stream_speech(tmp_path / "clean", fault=faults.append)
    assert [speaker for _, speaker in speech] == ["ann", "bob", "zoe"]
    (tmp_path / "clean" / "bob_1.flac").write_text("not audio")
    lengths = [len(np.asarray(audio)) for audio, _ in speech * 2]
    assert lengths[:3] == [len(speech[0][0]), 0, len(speech[2][0])] and len(faults) == 1


def test_a_packed_file_tunes_as_its_folder_does(tune, toy, tmp_path):
    pack_speech(
        tmp_path / "packed", ((np.asarray(a), who) for a, who in stream_speech(tmp_path / "clean"))
    )
    schedule = ["--rounds=6", "--batch=1", "--rate=0.1"]
    assert (
        tune("p") == main(["tune", str(tmp_path / "packed"), str(tmp_path / "q"), *schedule]) == 0
    )
    assert wmjax.load_params(tmp_path / "p", toy.method) == wmjax.load_params(
        tmp_path / "q", toy.method
    )


def test_a_file_that_declares_no_length_is_counted(tmp_path):
    content = bytearray((SPEECH / "austen-0880.flac").read_bytes())
    content[22:26] = bytes(4)  # The total of samples in STREAMINFO, which a pipe leaves at zero.
    (tmp_path / "piped.flac").write_bytes(content)
    ((audio, _),) = stream_speech(tmp_path)
    assert len(audio) == soundfile.info(SPEECH / "austen-0880.flac").frames


def test_the_command_treats_cores_as_devices():
    script = (
        "import sys; from wmjax.cli import main, tune; sys.argv = ['wmjax', 'tune', 'a', 'b'];"
        "tune.run = lambda *_: print(__import__('jax').device_count('cpu')); main.main()"
    )
    environment = {name: x for name, x in os.environ.items() if name != "JAX_NUM_CPU_DEVICES"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == cpu_devices()


def test_a_large_trees_lengths_are_estimated_from_its_sizes(tmp_path, monkeypatch):
    monkeypatch.setattr("wmjax.datasets.streamed._MOST_HEADERS", 2)
    lengths = [8000 * n for n in range(1, 8)]
    for number, length in enumerate(lengths):
        soundfile.write(tmp_path / f"{number}.wav", np.zeros(length), 16_000)
    assert [len(audio) for audio, _ in stream_speech(tmp_path)] == pytest.approx(lengths, rel=0.01)
