"""`wmjax enhance`, `wmjax demo` and the help, as a user runs them."""

import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from wmjax.cli.main import COMMANDS, main
from wmjax.enhancer import enhance
from wmjax.methods.table import NAMES
from wmjax.metrics import output_snr, si_sdr

RATE = 16_000
RUN = [sys.executable, str(Path(__file__).parents[2] / "run.py")]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(gate, monkeypatch, capfd):
    """Run `wmjax enhance` with a quick method, and return its status and its lines of errors."""
    monkeypatch.setattr("wmjax.enhancer.enhancer.find_method", lambda name: gate)
    return lambda *words: (main(["enhance", *words]), capfd.readouterr().err.splitlines())


@pytest.fixture
def save(sentence):
    def write(*names):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(os.fsencode(name), sentence[1], RATE, format=name[-4:].strip("."))

    return write


def tree(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    ("name", "container", "subtype", "rate", "channels"),
    [
        ("a.wav", "WAV", "PCM_U8", 11025, 1),
        ("My Récording 1.WAV", "WAV", "PCM_16", 44100, 2),
        ("a.wav", "WAVEX", "PCM_24", 96000, 3),
        ("a.wav", "WAV", "PCM_32", 16000, 1),
        ("a.wav", "WAV", "FLOAT", 22050, 1),
        ("a.wav", "WAV", "DOUBLE", 16000, 1),
        ("a.wav", "WAV", "ULAW", 8000, 1),
        ("a.Flac", "FLAC", "PCM_24", 48000, 2),
        ("a.ogg", "OGG", "VORBIS", 44100, 2),
        ("a.ogg", "OGG", "OPUS", 16000, 1),
        ("a.opus", "OGG", "OPUS", 48000, 1),
        ("a.mp3", "MP3", "MPEG_LAYER_III", 44100, 2),
        ("a.aiff", "AIFF", "PCM_16", 32000, 1),
        ("a.sph", "NIST", "PCM_16", 16000, 1),
    ],
)
def test_formats_come_back_as_they_came(
    command, gate, sentence, name, container, subtype, rate, channels
):
    audio = np.outer(soxr.resample(2 * sentence[1], RATE, rate), [1, -0.5, 0.3][:channels])
    soundfile.write(name, audio, rate, subtype, format=container)
    assert command(name, "out/") == (0, [])
    before, after = soundfile.info(name), soundfile.info(f"out/{name}")
    for field in ("samplerate", "frames", "channels", "format", "subtype"):
        assert getattr(after, field) == getattr(before, field)
    expected = enhance(*soundfile.read(name), gate).ravel()
    coarse = container in ("OGG", "MP3") or subtype in ("PCM_U8", "ULAW")
    assert output_snr(expected, soundfile.read(f"out/{name}")[0].ravel()) > (15 if coarse else 60)


@pytest.mark.parametrize("length", [0, 1, 100])
@pytest.mark.parametrize("name", ["a.wav", "a.aiff"])
def test_tiny_files(command, sentence, name, length):
    soundfile.write(name, sentence[1][:length], 44_100)
    assert command(name, f"b{name}", "--plot") == (0, [])
    assert soundfile.info(f"b{name}").frames == length
    assert Path("ba.png").read_bytes().startswith(b"\x89PNG")


def test_strength_zero_copies_every_sample(command):
    samples = np.arange(-(2**15), 2**15, dtype=np.int16)
    soundfile.write("a.wav", samples, RATE)
    assert command("a.wav", "b.flac", "--strength=0") == (0, [])
    np.testing.assert_array_equal(soundfile.read("b.flac", dtype="int16")[0], samples)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("nan.wav out.wav", "nan.wav: holds NaN"),
        ("cut.wav out.wav", "cut.wav: truncated"),
        ("text.wav out.wav", "text.wav: damaged, or not audio"),
        ("cut.mp3 out.wav", "cut.mp3: truncated"),
        ("text.mp3 out.wav", "text.mp3: damaged, or not audio"),
        ("text.au out.wav", "text.au: damaged, or not audio"),
        ("text.m4a out.wav", "ffmpeg"),
        ("empty.wav out.wav", "empty.wav: damaged, or not audio"),
        ("absent.wav out.wav", "absent.wav: cannot be read"),
        ("a.wav out.txt", "out.txt: name an audio format"),
        ("a.wav b.wav", "b.wav: exists"),
        ("a.wav a.wav --overwrite", "a.wav: is an input"),
        ("a.wav link.wav --overwrite", "link.wav: is an input"),
        ("a.wav . --overwrite", "a.wav: is an input"),
        ("a.wav b.wav/c.wav", "b.wav is not a writable folder"),
        (". . --overwrite", "is the input"),
        (". b.wav", "b.wav: is a file"),
        ("nothing out", "nothing: holds no recordings"),
        ("a.wav out.wav --method=wdie", ", ".join(NAMES)),
        ("a.wav out.wav --params=text.wav", "text.wav: damaged"),
        ("a.wav out.wav --strength=2", "between 0 and 1"),
        ("a.wav out.wav --strenght=1", "strenght"),
        ("a.wav", "INPUT OUTPUT"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(command, save, words, cause):
    save("a.wav", "b.wav", "cut.mp3")
    soundfile.write("nan.wav", [0.1, np.nan], RATE, "FLOAT")
    Path("cut.wav").write_bytes(Path("a.wav").read_bytes()[:5000])
    os.truncate("cut.mp3", 5000)
    for suffix in ("wav", "mp3", "au", "m4a"):
        Path(f"text.{suffix}").write_text("Not audio.\n" * 300)
    Path("empty.wav").touch()
    Path("link.wav").symlink_to("a.wav")
    Path("nothing").mkdir()
    before = tree()
    status, (line,) = command(*words.split())
    assert status != 0
    assert cause in line
    assert tree() == before


def test_a_folder_keeps_its_tree_and_outlives_a_bad_file(command, save):
    good = ["a.wav", "a.flac", "deep/er/b.WAV", os.fsdecode(b"caf\xe9.wav")]
    save(*(f"in/{name}" for name in good))
    for name in ("notes.txt", "._a.wav", "bad.wav", "memo.m4a"):
        Path("in", name).write_text("Not audio.")
    status, lines = command("in", "out", "--plot")
    assert status == 1
    assert "bad.wav: damaged" in lines[0]
    assert "memo.m4a" in lines[1]
    assert lines[2:] == ["wmjax: 2 of 6 recordings failed"]
    plots = ["a.wav.png", "a.flac.png", "deep/er/b.png", os.fsdecode(b"caf\xe9.png")]
    assert tree("out").keys() == {*good, *plots}


def test_a_second_run_continues_and_does_not_read_its_own_output(command, save):
    save("in/a.wav", "in/b.wav")
    assert command("in", "in/out") == (0, [])
    whole = tree("in/out")
    Path("in/out/a.wav").write_text("Kept.")
    Path("in/out/b.wav").unlink()
    assert command("in", "in/out") == (0, [])
    assert tree("in/out") == whole | {"a.wav": b"Kept."}
    assert command("in", "in/out", "--overwrite") == (0, [])
    assert tree("in/out") == whole


def test_an_output_tree_that_overlaps_the_input_spares_it(command, save):
    save("in/a.wav", "in/in/a.wav")
    before = tree("in")
    status, lines = command("in", ".", "--overwrite")
    assert (status, tree("in")) == (1, before)
    assert "is an input" in lines[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupted_run_leaves_nothing_half_written(save, sentence):
    save("in/a.wav")
    soundfile.write("in/long.wav", np.tile(sentence[1], 400), RATE)
    words = [*RUN, "enhance", "in", "out", "--method=wiener"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not Path("out/a.wav").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.communicate()[1].splitlines()[-1] == "wmjax: interrupted"
    assert process.returncode == 130
    assert list(tree("out")) == ["a.wav"]
    assert soundfile.info("out/a.wav").frames == len(sentence[1])


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA and sparse files")
def test_limits_are_refused_from_the_header_under_a_memory_cap():
    cases = {
        "long": (8000, 1, 25 * 3600 * 8000),
        "fast": (10**6, 1, 10**9),
        "wide": (8000, 999, 10**6),
    }
    for name, (rate, channels, length) in cases.items():
        with Path(f"{name}.au").open("wb") as file:
            file.write(struct.pack(">4s5I", b".snd", 24, length * channels, 1, rate, channels))
            file.truncate(24 + length * channels)
    script = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))
from wmjax.cli.main import main
print([main(["enhance", name + ".au", "out.wav"]) for name in {list(cases)}])
print(main(["evaluate", "long.au", "long.au"]))
print(sorted({{"librosa", "matplotlib", "optax", "pesq", "scipy"}} & sys.modules.keys()))
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert done.stdout.splitlines() == ["[1, 1, 1]", "1", "[]"]
    causes = ["25.0 hours", "1000000 Hz", "999 channels", "25.0 hours"]
    for line, cause in zip(done.stderr.splitlines(), causes, strict=True):
        assert cause in line


def test_the_demo_improves_its_example(capsys):
    assert main(["demo"]) == 0
    clean, noisy, enhanced = (
        soundfile.read(f"wmjax-demo/{name}.wav")[0] for name in ("clean", "noisy", "enhanced")
    )
    assert si_sdr(clean, enhanced) > si_sdr(clean, noisy) + 2
    assert tree("wmjax-demo")["before-after.png"].startswith(b"\x89PNG")
    assert main(["demo"]) == 1
    assert "--overwrite" in capsys.readouterr().err


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_an_example_and_only_what_applies(name, capsys):
    assert main(["--help"]) == 0
    assert f"\n  {name} " in capsys.readouterr().out
    assert main([name, "--help"]) == 0
    text = capsys.readouterr().out
    assert f"Example:\n  wmjax {name}" in text
    assert ("--strength" in text) == (name == "enhance")
    assert "logtostderr" not in text
