"""`--method module:ATTRIBUTE`, with the module in the current folder."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import wmjax
from wmjax.cli.main import main

MODULE = """
import dataclasses, pathlib
import wmjax

pathlib.Path("imported").touch()


def scale(settings, params, audio):
    return params["volume"] * audio


HALF = wmjax.Method(
    "half",
    "Turns it down.",
    lambda settings, params, prepared, clip: scale(settings, params, clip.audio),
    params=lambda: {"volume": 0.5},
    tuning=wmjax.Tuning(lambda *given: given[3].audio, scale, ({"volume": 0.1}, {"volume": 1.0})),
)
MASK = dataclasses.replace(wmjax.find_method("cshmm"), name="my-mask")
LIVE = dataclasses.replace(wmjax.find_method("omlsa"), name="my-filter")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, sentence):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    Path("mine.py").write_text(MODULE)
    soundfile.write("in.wav", sentence[1], 16_000, "FLOAT")
    yield
    sys.modules.pop("mine", None)


def test_enhance_runs_it_and_leaves_the_import_path_as_it_was(sentence):
    before = list(sys.path)
    assert main(["enhance", "in.wav", "out.wav", "--method=mine:HALF"]) == 0
    np.testing.assert_allclose(soundfile.read("out.wav")[0], sentence[1] / 2, atol=1e-3)
    assert sys.path == before


@pytest.mark.slow
def test_tune_fits_it_and_enhance_takes_the_result(sentence):
    for folder in map(Path, ("clean", "noisy")):
        folder.mkdir()
        for name in ("ann-1.wav", "bob-1.wav"):
            soundfile.write(folder / name, sentence[0], 16_000)
    words = ["--method=mine:HALF", "--noisy=noisy", "--rounds=1", "--batch=1"]
    assert main(["tune", "clean", "p", *words]) == 0
    volume = float(wmjax.load_params("p", "mine:HALF")["volume"])
    assert volume > 0.52
    assert main(["enhance", "in.wav", "out.wav", "--method=mine:HALF", "--params=p"]) == 0
    np.testing.assert_allclose(soundfile.read("out.wav")[0], volume * sentence[1], atol=1e-3)


def test_mask_runs_a_method_that_has_a_tracker(capsys):
    for name, method in {"own": "mine:MASK", "ours": "cshmm"}.items():
        assert main(["mask", "in.wav", f"{name}.npz", f"--method={method}"]) == 0
    np.testing.assert_array_equal(np.load("own.npz")["soft"], np.load("ours.npz")["soft"])
    assert main(["mask", "in.wav", "half.npz", "--method=mine:HALF"]) == 1
    assert "mine:HALF: gives no mask" in capsys.readouterr().err


@pytest.mark.slow
def test_live_runs_it_in_a_process_whose_path_lacks_the_current_folder(sentence):
    pcm = (sentence[1][:8000] * 2**15).astype("<i2")
    script = "import sys; from wmjax.cli.main import main; sys.exit(main())"
    heard = subprocess.check_output(
        [sys.executable, "-P", "-c", script, "live", "--rate=16000", "--method=mine:LIVE"],
        input=pcm.tobytes(),
        env=os.environ | {"PYTHONPATH": str(Path(wmjax.__file__).parent.parent)},
    )
    wanted = wmjax.Stream(16_000, method="omlsa").process(pcm)
    np.testing.assert_allclose(np.frombuffer(heard, "<i2")[: len(wanted)], wanted * 2**15, atol=1)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent:HALF", "No module named 'absent'"),
        ("mine:ABSENT", "mine.py'> has no wmjax.Method called ABSENT"),
        ("mine:scale", "has no wmjax.Method called scale"),
        ("mine.py:HALF", "expected module:ATTRIBUTE"),
        ("./mine:HALF", "expected module:ATTRIBUTE"),
        ("mine:", "expected module:ATTRIBUTE"),
        ("failing:HALF", "failing.py, line 2)"),
        ("garbled:HALF", "garbled.py, line 1)"),
        ("mine", "or name one of your own as module:ATTRIBUTE"),
    ],
)
def test_a_name_that_leads_to_no_method_gets_one_line(name, cause, capsys):
    Path("failing.py").write_text("import os\nos.environ['NO SUCH NAME']")
    Path("garbled.py").write_text("def (")
    assert main(["enhance", "in.wav", "out.wav", f"--method={name}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line and cause in line and not Path("out.wav").exists()


def test_a_parameter_file_never_names_code_to_import(capsys):
    wmjax.save_params("p", {"volume": 0.5}, wmjax.Method("mine:HALF", "", None))
    for use in (wmjax.load_params, lambda path: wmjax.Stream(16_000, params=path)):
        with pytest.raises(wmjax.InputError, match="holds parameters of 'mine:HALF'"):
            use("p")
    for command in ("enhance", "match"):
        assert main([command, "in.wav", "out.wav", "--params=p"]) == 1
        assert "holds parameters of 'mine:HALF'" in capsys.readouterr().err
    assert not Path("imported").exists()
    wmjax.find_method("mine:HALF")
    assert Path("imported").exists()
