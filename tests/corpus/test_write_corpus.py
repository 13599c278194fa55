"""`wmjax corpus` writes as it goes, and goes on after an interruption."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import av.filter
import numpy as np
import pytest
import soundfile
from safetensors.numpy import load_file

import wmjax
from wmjax.cli.main import main
from wmjax.corpus import journal, label, write
from wmjax.datasets.folders import SpeechTree
from wmjax.files.arrays import Blocks, save_arrays
from wmjax.files.audio import read_mono

SPEECH = Path(wmjax.__file__).parent / "data" / "speech"
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """Five sentences, of which one has phones, after a silent file and one that is cut short."""
    folder = tmp_path_factory.mktemp("speech")
    shutil.copytree(SPEECH, folder, dirs_exist_ok=True)
    soundfile.write(folder / "a-silent.wav", np.zeros(8000), 8000)
    (folder / "a-torn.flac").write_bytes((SPEECH / "austen-0870.flac").read_bytes()[:50_000])
    (folder / "austen-0880.phn").write_text("0 9000 h#\n9000 30000 aa\n")
    return folder


@pytest.fixture(scope="module")
def unbroken(speech, tmp_path_factory):
    """The file that a build gives when nothing stops it, and its messages."""
    path, lines = tmp_path_factory.mktemp("unbroken") / "corpus", []
    write.write_corpus(speech, path, note=lines.append, fault=lines.append)
    assert len(lines) == 2
    return path, [f"wmjax: {line}" for line in lines]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out" / "corpus"


def watch(monkeypatch, owner, name, stop_at=None):
    """List the calls of a function, and press Ctrl-C at one of them."""
    function, calls = getattr(owner, name), []

    def watched(*arguments, **options):
        calls.append(arguments)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return function(*arguments, **options)

    monkeypatch.setattr(owner, name, watched)
    return calls


def interrupt(folder, output, owner=SpeechTree, name="read", stop_at=4):
    with pytest.MonkeyPatch.context() as patch:
        watch(patch, owner, name, stop_at)
        assert main(["corpus", str(folder), str(output)]) == 130
    assert list(output.parent.iterdir()) == [write.work_folder(output)]


def assert_finishes(speech, output, unbroken, capsys, *words):
    capsys.readouterr()
    assert main(["corpus", str(speech), str(output), *words]) == 1  # A file is cut short.
    assert capsys.readouterr().err.splitlines()[:-1] == unbroken[1]
    assert output.read_bytes() == unbroken[0].read_bytes()
    assert list(output.parent.iterdir()) == [output]


@pytest.mark.slow
def test_the_file_holds_what_a_build_in_memory_gives(speech, unbroken):
    expected = wmjax.build_corpus(speech, note=print, fault=print)
    np.testing.assert_equal(vars(wmjax.load_corpus(unbroken[0])), vars(expected))


@pytest.mark.parametrize(
    ("owner", "name", "stop_at", "left"),
    [
        (SpeechTree, "read", 4, [4, 1, 5]),
        (journal.Log, "append", 10, [4, 1, 5]),  # Between a sentence's audio and its mel power.
        (label, "train", 1, [0, 1, 5]),
        (label.Labeller, "label", 3, [0, 0, 3]),
        (Blocks, "buffers", 20, [0, 0, 0]),
    ],
)
def test_an_interrupted_build_does_only_the_rest(
    speech, output, unbroken, monkeypatch, capsys, owner, name, stop_at, left
):
    interrupt(speech, output, owner, name, stop_at)
    assert str(write.work_folder(output)) in capsys.readouterr().err
    stages = (SpeechTree, "read"), (label, "train"), (label.Labeller, "label")
    calls = [watch(monkeypatch, *stage) for stage in stages]
    assert_finishes(speech, output, unbroken, capsys)
    assert list(map(len, calls)) == left


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs SIGKILL and RLIMIT_FSIZE")
def test_a_full_disk_and_kills_lose_nothing(speech, output, unbroken, capsys):
    script = f"""
import itertools, os, resource, signal, sys
from wmjax.cli.main import main
from wmjax.corpus.journal import Log
from wmjax.files.arrays import Blocks

words = ["corpus", {str(speech)!r}, {str(output)!r}]
if sys.argv[1] == "Log":
    resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, resource.RLIM_INFINITY))
    assert main(words) == 1
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

owner, name, last = {{"Log": (Log, "append", 7), "Blocks": (Blocks, "buffers", 20)}}[sys.argv[1]]
function, calls = getattr(owner, name), itertools.count(1)
setattr(owner, name, lambda *a: function(*a) if next(calls) < last else os.kill(os.getpid(), 9))
main(words)
"""
    for stage in ("Log", "Blocks"):
        words = [sys.executable, "-Bc", script, stage]
        done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == -signal.SIGKILL, done.stderr
        assert "Going on from" in done.stdout
        assert ("cannot be written" in done.stderr) == (stage == "Log")
        assert list(output.parent.iterdir()) == [write.work_folder(output)]
    assert_finishes(speech, output, unbroken, capsys)


def rewrite_unseen(path):
    """Change a file, but neither its size nor its date."""
    before = path.stat()
    path.write_bytes(path.read_bytes().swapcase())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("austen.trans.txt", rewrite_unseen, "has changed"),
        ("austen-0870.flac", lambda p: shutil.copy(SPEECH / "austen-0880.flac", p), "has changed"),
        ("austen-0930.flac", Path.unlink, "is gone"),
        ("austen-0930.lab", Path.touch, "is new"),
    ],
)
def test_changed_input_is_refused(speech, tmp_path, output, capsys, name, change, cause):
    folder = shutil.copytree(speech, tmp_path / "speech")
    interrupt(folder, output)
    change(folder / name)
    assert main(["corpus", str(folder), str(output)]) == 1
    assert capsys.readouterr().err.endswith(f"{name} {cause}; pass --overwrite to start again\n")
    assert list(output.parent.iterdir()) == [write.work_folder(output)]


@pytest.mark.parametrize("harm", ["cut", "overwritten", "other release"])
def test_work_that_cannot_be_used_is_replaced_on_request(
    speech, output, unbroken, monkeypatch, capsys, harm
):
    interrupt(speech, output)
    (path,) = write.work_folder(output).iterdir()
    if harm == "cut":
        os.truncate(path, path.stat().st_size // 2)
    elif harm == "overwritten":
        path.write_bytes(path.read_bytes().replace(b'["austen-0870', bytes(range(1, 14))))
    else:
        monkeypatch.setattr(write, "__version__", "99")
    assert main(["corpus", str(speech), str(output)]) == 1
    assert "pass --overwrite" in capsys.readouterr().err
    assert_finishes(speech, output, unbroken, capsys, "--overwrite")


def test_a_second_run_leaves_the_first_ones_work_alone(speech, output, capsys):
    interrupt(speech, output)
    with journal.open_journal(write.work_folder(output)) as first:
        assert main(["corpus", str(speech), str(output), "--overwrite"]) == 1
        assert "another run" in capsys.readouterr().err
        assert len(journal.Log(first, "remarks")) == 3


@pytest.mark.slow
def test_memory_does_not_follow_the_speech(tmp_path, monkeypatch):
    monkeypatch.setattr(label, "TRAINING_FRAMES", 1000)
    audio = read_mono(SPEECH / "austen-0870.flac")

    def peak_and_size(copies):
        (folder := tmp_path / str(copies)).mkdir()
        for number in range(copies):
            soundfile.write(folder / f"{number}.wav", audio, 16_000)
            (folder / f"{number}.txt").write_text("Some words.")
        tracemalloc.start()
        try:
            write.write_corpus(folder, folder / "corpus")
            return np.array(
                [tracemalloc.get_traced_memory()[1], (folder / "corpus").stat().st_size]
            )
        finally:
            tracemalloc.stop()

    peak_and_size(3)  # What is loaded or compiled once does not count.
    memory, size = peak_and_size(44) - peak_and_size(4)
    assert memory < 0.05 * size


def test_the_decoders_of_many_files_do_not_pile_up(tmp_path, request):
    """Their memory is FFmpeg's, which tracemalloc does not see."""
    soundfile.write(tmp_path / "a.flac", np.zeros(100), 16_000)
    gc.collect()
    request.addfinalizer(gc.enable)
    gc.disable()  # A command collects so rarely that this is much the same.
    for _ in range(350):
        read_mono(tmp_path / "a.flac")
    assert sum(type(each) is av.filter.Graph for each in gc.get_objects()) < 110


def test_safetensors_reads_what_is_written_in_blocks(tmp_path):
    whole = np.random.default_rng(0).uniform(0, 99, (7, 3))
    arrays = {kind: whole.astype(kind).T for kind in ("?", "u1", "i2", "f2", ">f4", "u4", "i8")}
    arrays |= {"scalar": np.float32(2), "empty": np.zeros((0, 2))}
    blocks = Blocks(np.split(whole, [2, 2, 5]), whole.shape, "float64")
    save_arrays(tmp_path / "a", arrays | {"blocks": blocks}, kind="test", version=1)
    found = load_file(tmp_path / "a")
    for name, array in (arrays | {"blocks": whole}).items():
        native = array.astype(array.dtype.name)
        np.testing.assert_array_equal(found[name], native, strict=True)
