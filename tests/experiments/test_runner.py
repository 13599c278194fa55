"""The experiment runner: its flags, and what it does and does not compute again."""

import csv
import dataclasses
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from absl import flags

from experiments import scores
from experiments.common import cache, runner
from wmjax.cli.main import main
from wmjax.errors import InputError
from wmjax.files.audio import write_audio
from wmjax.methods.method import Method
from wmjax.methods.params import save_params

CALLS = []


def _scale(settings, params, prepared, clip):
    CALLS.append(int(clip.length))
    return np.asarray(clip.audio) * float(params[0]) * settings


SCALE = Method("scale", "", _scale, 1.0, lambda: (np.float32(0.5),))


@pytest.fixture
def launch(tmp_path, monkeypatch, sentence):
    """Run a function as the experiment `scores`, and return how often the method was called."""
    monkeypatch.chdir(tmp_path)
    for name, length in (("a", 20_000), ("b", 30_000)):
        write_audio(tmp_path / f"data/speech/test/{name}.wav", sentence[0][:length], 16_000)
    write_audio(tmp_path / "data/noise/test/white.wav", sentence[1] - sentence[0], 16_000)

    def run(body, *words):
        CALLS.clear()
        experiment = SimpleNamespace(__file__=scores.__file__, define=scores.define, run=body)
        runner.launch(experiment, ["--snrs=5", *words])
        return len(CALLS)

    return run


def scoring(method=SCALE):
    return lambda lab: lab.csv("rows", lab.scores(lab.system(method), lab.suite("mixed"), ["snr"]))


def test_work_resumes_and_is_never_stale(launch, sentence, tmp_path):
    assert launch(scoring(), "--limit=1") == 1
    assert launch(scoring()) == 1
    assert launch(scoring()) == 0
    assert launch(scoring(), "--seed=1") == 2
    assert launch(scoring(), "--snrs=5,6") == 2
    assert launch(scoring(dataclasses.replace(SCALE, settings=0.9))) == 2
    for value in (0.7, 0.8):
        save_params("tuned", (value,), SCALE)
        assert launch(scoring(), "--params=tuned") == 2
    write_audio(tmp_path / "data/speech/test/a.wav", sentence[0][::-1][:20_000], 16_000)
    assert launch(scoring()) == 1


def test_parameters_that_give_no_audio_are_named(launch):
    with pytest.raises(InputError, match="scale gave NaN"):
        launch(scoring(dataclasses.replace(SCALE, settings=np.nan)))


def test_a_limit_does_not_fall_into_step_with_the_snrs(launch):
    def body(lab):
        suite = [(noise, snr) for noise in range(12) for snr in range(4)]
        noises, snrs = zip(*lab.limited(suite), strict=True)
        assert noises == tuple(range(12))
        assert min(map(snrs.count, range(4))) >= 2

    launch(body, "--limit=12")


def test_other_steps_are_kept_under_the_flags(launch):
    def body(lab):
        assert lab.cached("step", lambda: CALLS.append(0) or np.arange(2)) == [0, 1]
        lab.csv("rows", [])

    assert [launch(body), launch(body), launch(body, "--baseline=omlsa")] == [1, 0, 1]


def test_a_corpus_is_built_once_from_the_sentences_named(launch, tmp_path):
    def body(lab):
        assert lab.corpus.names == ("a/a.wav", "b/b.wav")

    launch(body, "--corpus=speech/test")
    (built,) = tmp_path.rglob("*.safetensors")
    first = built.stat().st_ino
    launch(body, "--corpus=librispeech:speech/test")
    assert [path.stat().st_ino for path in tmp_path.rglob("*.safetensors")] == [first]


def test_a_digest_follows_imported_code_but_not_prose_or_other_methods(tmp_path, monkeypatch):
    def digest(**edits):
        for name, source in edits.items():
            (tmp_path / "wmjax" / f"{name}.py").write_text(source)
        cache._file_digest.cache_clear()
        return cache._code_digest.__wrapped__("wmjax.method")

    (tmp_path / "wmjax").mkdir()
    monkeypatch.setattr(cache, "_CHECKOUT", tmp_path)
    module = SimpleNamespace(__file__=str(tmp_path / "wmjax" / "method.py"))
    monkeypatch.setitem(sys.modules, "wmjax.method", module)
    part = 'def f(x):\n    """{}"""\n    return x * {}'.format
    first = digest(__init__="", method="from wmjax import part", part=part("One.", "2"))
    assert digest(part=part("Two,\nlines.", "2  # The same."), other="y = 1") == first
    assert len({first, digest(part=part("One.", "3")), digest(part=part("One.", "x"))}) == 3


def test_a_digest_tells_closures_apart():
    def times(factor):
        return lambda audio: factor * audio

    assert cache.digest(times(1)) == cache.digest(times(1)) != cache.digest(times(2))
    assert cache.digest(lambda x: x + 1) != cache.digest(lambda x: x - 1)


def test_scores_keeps_each_file_and_records_its_flags(launch, tmp_path):
    (tmp_path / "mine.toml").write_text('methods = ["unprocessed"]\nseed = 4\nmetrics = ["stoi"]')
    launch(scores.run, "--config=mine.toml", "--suites=mixed", "--metrics=snr", "--snrs=0,10")
    folder = tmp_path / "results" / "scores"
    files, (mean,) = (
        list(csv.DictReader((folder / name).read_text().splitlines()))
        for name in ("files.csv", "scores.csv")
    )
    assert [float(row["snr"]) for row in files] == pytest.approx([0, 0, 10, 10], abs=1e-6)
    assert float(mean["snr"]) == pytest.approx(5)
    record = json.loads((folder / "record.json").read_text())
    assert (record["flags"]["seed"], record["flags"]["metrics"]) == (4, ["snr"])
    assert record["versions"]["numpy"] == np.__version__


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("--suites=absent", "absent.csv: found neither"),
        ("--config=typo.toml", "typo.toml: .*sede"),
        ("--snrs=loud", "loud"),
        ("--params=tuned", "is for scale"),
        ("stray", "only flags"),
        ("--snrs=0,inf", "not finite"),
        ("--metrics=snr,stio", "'stio' is none of"),
        ("--config=metric.toml", "metric.toml: .*'stio' is none of"),
        ("--flagfile=absent", "absent"),
        ("--flagfile=tuned", "is not text"),
    ],
)
def test_mistakes_are_named(launch, tmp_path, word, cause):
    (tmp_path / "typo.toml").write_text("sede = 1")
    (tmp_path / "metric.toml").write_text('metrics = ["stio"]')
    save_params("tuned", (0.7,), SCALE)
    with pytest.raises((InputError, flags.Error), match=cause):
        launch(scores.run, "--suites=mixed", word)


def python(folder, *words):
    environment = os.environ | {"PYTHONPATH": str(runner.CONFIGS.parent)}
    command = [sys.executable, *words]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_an_experiment_is_an_absl_program(tmp_path):
    """Flags come from `define` or the module's top level, and values from all three places."""
    (tmp_path / "mine.py").write_text(
        "from absl import flags\n"
        "from experiments.common import runner\n"
        "TOP = flags.DEFINE_integer('top', 1, '')\n"
        "def define(options): flags.DEFINE_integer('own', 1, '', flag_values=options)\n"
        "def run(lab): print(TOP.value, lab.flags.top, lab.flags.own, flags.FLAGS.seed)\n"
        "runner.main()\n"
    )
    (tmp_path / "mine.toml").write_text("top = 2\nown = 2\nseed = 2")
    (tmp_path / "mine.flags").write_text("# A comment.\n--config=mine.toml\n--own=3\n--seed=3\n")
    done = python(tmp_path, "mine.py", "--flagfile", "mine.flags", "--seed=4", "--logtostderr")
    assert (done.returncode, done.stdout.splitlines()[0], done.stderr) == (0, "2 2 3 4", "")
    recorded = json.loads((tmp_path / "results/mine/record.json").read_text())["flags"]
    assert recorded["top"] == 2 and "logtostderr" not in recorded


@pytest.mark.parametrize("word", ["-h", "--helpfull"])
def test_help_shows_the_configs_defaults(tmp_path, word):
    done = python(tmp_path, "-m", "experiments.scores", word)
    assert done.returncode == 0 and "(default: 'dev,dev-high," in done.stdout
    assert ("--flagfile" in done.stdout) == (word == "--helpfull")


@pytest.mark.parametrize(
    ("word", "status"), [("--set=lam=0.002", 0), ("--set=lambda=1", 1), ("--sett=lam=1", 2)]
)
def test_a_command_line_can_be_checked_without_running_it(tmp_path, word, status):
    done = python(tmp_path, "-m", "experiments.scores", "--only_check_args", word)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, status > 0)
    assert not any(tmp_path.rglob("*.*"))


def test_the_runner_loads_no_audio_library():
    script = "import sys, experiments.common.runner; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=runner.CONFIGS.parent)
    assert not {b"av", b"soundfile", b"tqdm", b"matplotlib", b"safetensors"} & set(loaded.split())


def test_a_score_is_that_of_wmjax_evaluate(launch, sentence, tmp_path):
    clean, late = sentence[0], np.roll(sentence[1], 200)
    write_audio(tmp_path / "clean.wav", clean, 16_000)
    write_audio(tmp_path / "late.wav", late, 16_000)
    assert main(["evaluate", "clean.wav", "late.wav", "--metrics=snr", "--csv=scores.csv"]) == 0
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    found = {}
    launch(lambda lab: found.update(lab.score(clean, late, ["snr"])))
    assert found["snr"] == pytest.approx(float(row["snr"])) == pytest.approx(6, abs=0.1)
