"""`wmjax live`, on real pipes."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import wmjax
from wmjax.cli import live
from wmjax.cli.main import main

PCM = np.random.default_rng(0).normal(0, 3000, (4000, 2)).astype("<i2")
WORDS = ["live", "--rate=16000", "--channels=2", "--method=omlsa"]


def expected(pcm):
    stream = wmjax.Stream(16_000, 2, "omlsa")
    enhanced = np.concatenate([stream.process(pcm), stream.flush()])
    return np.rint(enhanced * 2**15).clip(-(2**15), 2**15 - 1).astype("<i2").tobytes()


@contextlib.contextmanager
def _pipe_from(data):
    """A thread fills the pipe, which on Windows holds only 4 kB."""
    reader, writer = os.pipe()

    def fill():
        with contextlib.suppress(OSError), os.fdopen(writer, "wb") as file:
            file.write(data)

    threading.Thread(target=fill, daemon=True).start()
    with os.fdopen(reader) as source:
        yield source


@pytest.fixture
def filtered(tmp_path, monkeypatch):
    """Run the command in this process, on a pipe that gives `data` and then ends."""

    def run(data, *words):
        with _pipe_from(data) as source, (tmp_path / "out").open("w") as target:
            monkeypatch.setattr(sys, "stdin", source)
            monkeypatch.setattr(sys, "stdout", target)
            return main(words), (tmp_path / "out").read_bytes()

    return run


@pytest.mark.parametrize("gain", [1, 20])
def test_it_writes_the_streams_output_and_never_wraps_around(gain, filtered):
    loud = (PCM * np.repeat([1, gain], 2000)[:, None]).clip(-(2**15), 2**15 - 1).astype("<i2")
    assert filtered(loud.tobytes(), *WORDS) == (0, expected(loud))


def test_half_a_sample_at_the_end_is_an_error_that_loses_nothing_else(filtered, capsys):
    assert filtered(PCM.tobytes() + b"abc", *WORDS) == (1, expected(PCM))
    assert "middle of a sample" in capsys.readouterr().err


def test_a_microphones_backlog_is_dropped(filtered):
    assert filtered(PCM[:1000].tobytes(), *WORDS, "--microphone") == (0, b"")


def test_a_microphones_later_sound_is_kept_in_step(tmp_path, monkeypatch):
    """The backlog ends inside a sample, and the rest comes once the backlog has been dropped."""
    reader, writer = os.pipe()
    data, start_dropping = PCM[:1000].tobytes(), live._start_dropping

    def start_and_speak(start, source):
        speaker = threading.Timer(0.2, os.write, (writer, data[:1002]))
        started = start_dropping(lambda: (start(), speaker.start())[0], source)
        os.write(writer, data[1002:])
        os.close(writer)
        return started

    monkeypatch.setattr(live, "_start_dropping", start_and_speak)
    with os.fdopen(reader) as source, (tmp_path / "out").open("w") as target:
        monkeypatch.setattr(sys, "stdin", source)
        monkeypatch.setattr(sys, "stdout", target)
        assert main([*WORDS, "--microphone"]) == 0
    heard = PCM[250:1000].copy()
    heard[0, 0] = 0
    assert (tmp_path / "out").read_bytes() == expected(heard)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["live"], "--rate"),
        (["live", "--rate=16000", "--method=wide"], "wide cannot run live"),
        (["live", "--rate=16000", "--channels=0"], "channels"),
        (WORDS, "is a WAV"),
    ],
)
def test_mistakes_take_one_line(words, cause, filtered, capsys):
    status, output = filtered(b"RIFF\0\0\0\0WAVE" + PCM.tobytes(), *words)
    (line,) = capsys.readouterr().err.splitlines()
    assert status and not output and cause in line


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["closed pipe", "Ctrl-C"])
def test_each_block_is_answered_at_once_and_the_end_is_quiet(ending):
    if ending == "Ctrl-C" and os.name == "nt":
        pytest.skip("Windows cannot send SIGINT to one process")
    script = "import sys; from wmjax.cli.main import main; sys.exit(main())"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    root, data, output = Path(wmjax.__file__).parent.parent, PCM.tobytes(), b""
    with subprocess.Popen([sys.executable, "-c", script, *WORDS], cwd=root, **pipes) as process:
        for start in range(0, 3330, 333):  # Cut within samples, and within their bytes.
            os.write(process.stdin.fileno(), data[start : start + 333])
            output += process.stdout.read((start + 333) // 4 * 4 - len(output))
        assert output == expected(PCM)[:3328]
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            os.write(process.stdin.fileno(), data[:100])
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_it_does_not_append_to_its_own_input(tmp_path, monkeypatch, capsys):
    (path := tmp_path / "a.raw").write_bytes(PCM.tobytes())
    with path.open() as source, path.open("a") as target:
        monkeypatch.setattr(sys, "stdin", source)
        monkeypatch.setattr(sys, "stdout", target)
        assert main(WORDS) == 1
    assert "is the input" in capsys.readouterr().err and path.read_bytes() == PCM.tobytes()
