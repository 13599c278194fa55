"""`wmjax enhance`, `wmjax demo` and the help, as a user runs them."""

import io
import os
import signal
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from tests.media import Sound, decoded, make, packets_of
from wmjax.cli.ledger import NAME as LEDGER
from wmjax.cli.ledger import Ledger
from wmjax.cli.main import COMMANDS, main
from wmjax.cli.voices import Voices
from wmjax.enhancer import Enhancer, enhance
from wmjax.enhancer.speech import holds_speech
from wmjax.files.segments import Segment, write_segments
from wmjax.media.output import write_media
from wmjax.methods.method import Method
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
    monkeypatch.setattr("wmjax.enhancer.choice.find_method", lambda name: gate)
    return lambda *words: (main(["enhance", *words]), capfd.readouterr().err.splitlines())


@pytest.fixture
def save(sentence):
    def write(*names):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(os.fsencode(name), sentence[1], RATE, format=name[-4:].strip("."))

    return write


def tree(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != LEDGER)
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
        ("text.m4a out.wav", "text.m4a: damaged, or not audio"),
        ("a.wav - --plot", "needs files"),
        (". -", "cannot go into a pipe"),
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
        ("a.wav out.wav --tracks=0", "numbers from 1"),
        ("a.wav out.wav --tracks=1,2", "a.wav: has no audio track 2, only 1"),
        ("a.wav out.wav --keep=5-2", "rising ranges"),
        ("a.wav out.wav --keep=0-1,-", "rising ranges"),
        ("a.wav out.wav --keep=absent.csv", "absent.csv: cannot be read"),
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


def test_a_folder_run_accounts_for_every_file(gate, save, monkeypatch, capfd):
    monkeypatch.setattr("wmjax.enhancer.choice.find_method", lambda name: gate)
    save("in/new.wav", "in/kept.wav", "in/changed.wav", "out/kept.wav", "out/changed.wav")
    os.utime("out/changed.wav", (0, 0))
    Path("in/no suffix").write_bytes(Path("in/new.wav").read_bytes())
    Path("in/notes.txt").write_text("Not audio.")
    Path("in/bad.mp4").write_text("Not audio.")
    make(Path("in/mute.mp4"), [], video=True)
    before = tree("out")
    assert main(["enhance", "in", "out"]) == 1
    printed, errors = capfd.readouterr()
    assert "mute.mp4, notes.txt" in printed
    assert "Enhanced 2 of 5 recordings into out: 1 kept, 1 stale, 1 failed, 2 not media" in printed
    assert "changed.wav: stale: older than its input" in errors
    after = tree("out")
    assert after.keys() - before.keys() == {"new.wav", "no suffix"}
    assert before.items() <= after.items()


def test_an_output_made_otherwise_is_stale_until_it_is_overwritten(command, save):
    save("in/a.wav")
    os.utime("in/a.wav", (2**32, 2**32))  # The recorder's clock is far ahead.
    assert command("in", "out") == command("in", "out", "--strength=1") == (0, [])
    before = tree("out")
    status, lines = command("in", "out", "--strength=0.5")
    assert (status, tree("out")) == (1, before)
    assert "a.wav: stale: made with other options (--strength)" in lines[0]
    assert command("in", "out", "--strength=0.5", "--overwrite") == (0, [])
    assert command("in", "out", "--strength=0.5") == (0, [])
    assert tree("out") != before
    soundfile.write("in/a.wav", np.zeros(100), RATE)
    assert "made from another input" in command("in", "out", "--strength=0.5")[1][0]


def test_the_ledger_knows_the_tracks_and_the_seconds_kept(command, save):
    save("in/a.wav")
    assert command("in", "out", "--keep=0-1") == command("in", "out", "--keep=-1.0") == (0, [])
    assert "other options (--tracks, --keep)" in command("in", "out", "--tracks=1")[1][0]


@pytest.mark.parametrize("words", [["in", "out"], ["in/a.wav", "out/a.wav"]])
def test_a_run_spares_what_another_wrote_meanwhile(command, save, monkeypatch, words):
    def write_after_another(*arguments):
        Path("out/a.wav").write_text("Theirs.")
        return write_media(*arguments)

    save("in/a.wav")
    monkeypatch.setattr("wmjax.cli.rewrite.write_media", write_after_another)
    status, lines = command(*words)
    assert (status, tree("out")) == (1, {"a.wav": b"Theirs."})
    assert "a.wav: exists by now" in lines[0]
    assert command(*words, "--overwrite") == (0, [])
    assert soundfile.info("out/a.wav").frames


def test_a_run_learns_what_another_has_recorded_since_it_began(save):
    save("mine.wav", "theirs.flac", "out/a.wav")
    output, mine = Path("out/a.wav"), Ledger(Path("out"), {})
    assert mine.staleness(Path("mine.wav"), output) is None
    Ledger(Path("out"), {}).record(Path("theirs.flac"), output)
    assert mine.staleness(Path("mine.wav"), output) == "made from another input"


@pytest.mark.parametrize("moved", ["in", "out"])
def test_names_pair_however_their_accents_are_spelled(command, save, moved):
    composed, decomposed = "caf\u00e9.wav", "cafe\u0301.wav"
    save(f"in/{composed}")
    assert command("in", "out") == (0, [])
    Path(moved, composed).rename(Path(moved, decomposed))
    before = tree("out")
    assert command("in", "out") == (0, [])
    assert "other options" in command("in", "out", "--strength=0.5")[1][0]
    assert tree("out") == before


def test_a_folder_of_samples_pairs_however_accents_are_spelled(save):
    save("samples/e\u0301/cafe\u0301.flac")
    voices = Voices(Path("samples"), Enhancer("wiener"))
    assert voices.sample(Path("\u00e9/caf\u00e9.wav")) == voices.files[0]


@pytest.mark.parametrize(
    ("left", "strength", "found"), [(0.02, 1, False), (0.02, 0.5, False), (0.3, 1, True)]
)
def test_a_talker_who_is_not_found_is_named(command, save, monkeypatch, left, strength, found):
    method = Method("quiet", "Turns all down.", lambda _, __, ___, clip: left * clip.audio)
    monkeypatch.setattr("wmjax.enhancer.choice.find_method", lambda name: method)
    monkeypatch.setattr(Enhancer, "with_voice", lambda self, *_, **__: self)
    monkeypatch.setattr("wmjax.cli.enhance.choose_method", lambda *_: method)
    save("a.wav", "me.wav")
    status, lines = command("a.wav", "b.wav", "--voice=me.wav", f"--strength={strength}")
    assert (status, len(lines)) == (0, 0 if found else 1)
    assert all("a.wav: the talker was not found in it" in line for line in lines)


def tune(seconds):
    """Plucked notes over a drum."""
    time, random = np.arange(RATE // 4) / RATE, np.random.default_rng(0)
    pitches = 220 * 2 ** (random.choice([0, 3, 5, 7, 10, 12], (4 * seconds, 1, 1)) / 12)
    partials = np.arange(1, 6)[:, None]
    notes = (np.sin(2 * np.pi * pitches * partials * time) / partials).sum(1) * np.exp(-6 * time)
    drum = random.normal(size=notes.shape) * np.exp(-60 * time)
    return (0.1 * (notes + drum)).astype("f4").reshape(-1, 1)


def test_tracks_without_speech_are_copied_and_named(command, gate, sentence):
    tracks = tune(3), sentence[1][:, None], np.zeros((3 * RATE, 1), "f4")
    sounds = [Sound("aac", RATE, samples=each) for each in tracks]
    source = make(Path("a.mkv"), sounds, video=True)
    status, (line,) = command("a.mkv", "b.mkv")
    assert status == 0
    assert "track 2 is enhanced" in line and "tracks 1, 3 are copied, as no speech" in line
    same = [packets_of(source, track) == packets_of("b.mkv", track) for track in range(3)]
    assert same == [True, False, True]
    assert command("a.mkv", "c.mkv", "--tracks=1") == (0, [])
    same = [packets_of(source, track) == packets_of("c.mkv", track) for track in range(3)]
    assert same == [False, True, True]
    assert command("a.mkv", "b.wav")[0] == 0
    expected = enhance(decoded(source)[1].samples[:, 0], RATE, gate)
    assert output_snr(expected, soundfile.read("b.wav")[0][-len(expected) :]) > 20


def test_notes_are_no_speech_even_if_the_network_keeps_them(sentence, monkeypatch):
    monkeypatch.setattr("wmjax.enhancer.speech.Enhancer", lambda _: lambda audio, _: audio)
    assert not holds_speech([tune(9)], RATE, 0)
    assert holds_speech([sentence[0][:, None]], RATE, 0)


def test_one_sentence_in_minutes_of_noise_counts_as_speech(sentence):
    clean = sentence[0]
    track = np.random.default_rng(1).normal(0, clean.std() / 4, (200 * RATE, 1)).astype("f4")
    assert not holds_speech([track], RATE, len(track))
    track[131 * RATE :][: len(clean), 0] += clean
    assert holds_speech(np.array_split(track, 50), RATE, len(track))


@pytest.mark.parametrize("keep", ["0-0.5,2-", "k.csv", "k.TextGrid", "k.rttm", "k.txt"])
def test_seconds_that_are_kept_stay_as_they_were(command, sentence, keep):
    soundfile.write("a.wav", sentence[1], RATE, "FLOAT")
    if keep.startswith("k"):
        write_segments(Path(keep), [Segment(0, 0.5), Segment(2, 9)], 9, "a")
    assert command("a.wav", "all.wav") == command("a.wav", "b.wav", f"--keep={keep}") == (0, [])
    enhanced, kept = (soundfile.read(name, dtype="float32")[0] for name in ("all.wav", "b.wav"))
    share = np.interp(np.arange(len(kept)) / RATE, [0.5, 0.55, 1.95, 2], [1, 0, 0, 1])
    np.testing.assert_allclose(kept, share * sentence[1] + (1 - share) * enhanced, atol=1e-7)
    np.testing.assert_array_equal(kept[share == 1], sentence[1][share == 1])


@pytest.mark.parametrize(("name", "first"), [("b.mkv", 0), ("b.wav", RATE)])
def test_kept_seconds_are_on_a_films_clock(command, sentence, name, first):
    sound = Sound("pcm_f32le", RATE, start=1, samples=sentence[1][:, None])
    make(Path("a.mkv"), [sound], video=True)
    assert command("a.mkv", name, "--keep=2-3") == (0, [])
    same = decoded(Path(name))[0].samples[first:, 0] == sentence[1]
    assert same[RATE : 2 * RATE].all() and same.mean() < 0.34


def test_a_corpus_that_the_method_does_not_use_is_mentioned(command, save):
    save("a.wav")
    status, (line,) = command("a.wav", "b.wav", "--corpus=mine.safetensors")
    assert (status, Path("b.wav").exists()) == (0, True)
    assert "only the matching methods" in line


def test_a_plot_gets_the_whole_band(command, monkeypatch):
    drawn = []
    monkeypatch.setattr("wmjax.cli.rewrite.save_figure", lambda _, figure, __: drawn.append(figure))
    soundfile.write("a.wav", np.sin(np.arange(9600) * 2.0) / 2, 48_000)
    assert command("a.wav", "b.wav", "--plot", "--strength=0") == (0, [])
    assert drawn[0].axes[0].get_ylim()[1] == pytest.approx(24_000, rel=0.01)


def test_a_pipe_flows_before_its_input_ends(sentence):
    samples = np.tile(np.round(sentence[1] * 2**15).astype("<i2"), 10)
    fields = b"RIFF", 2**32 - 1, b"WAVEfmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16, b"data", 2**32 - 1
    words = [*RUN, "enhance", "-", "-", "--method=wiener", "--strength=0"]
    with (
        subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
        ThreadPoolExecutor(2) as pool,
    ):
        content = struct.pack("<4sI8sI2H2I2H4sI", *fields) + samples.tobytes()
        written = pool.submit(process.stdin.write, content)
        try:
            early = pool.submit(process.stdout.read, len(content) // 2).result(timeout=300)
        finally:
            rest = pool.submit(process.stdout.read)
            written.result()
            process.stdin.close()
        output = io.BytesIO(early + rest.result())
    assert process.returncode == 0
    np.testing.assert_array_equal(soundfile.read(output, dtype="int16")[0], samples)


@pytest.mark.parametrize(("name", "kept"), [("a.wav", 1), ("a.m4a", 1), ("a.wav", 0.9)])
def test_any_format_comes_through_a_pipe(command, monkeypatch, name, kept):
    make(Path(name), [Sound("pcm_s16le" if name == "a.wav" else "alac", 48_000, "stereo")])
    content = Path(name).read_bytes()
    piped = io.TextIOWrapper(io.BytesIO(content[: int(kept * len(content))]))
    monkeypatch.setattr("sys.stdin", piped)
    status, lines = command("-", "b.flac", "--strength=0")
    if kept < 1:
        assert (status, Path("b.flac").exists()) == (1, False)
        assert "-: truncated" in lines[0]
    else:
        np.testing.assert_array_equal(soundfile.read("b.flac")[0], decoded(Path(name))[0].samples)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_FSIZE")
def test_a_full_disk_is_an_error_that_leaves_nothing(save):
    save("a.wav")
    suffixes = ["wav", "ogg", "opus", "flac", "mp3", "m4a", "mkv", "sph"]
    script = f"""
import resource
from wmjax.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
options = "--method=wiener", "--strength=0"
print(*(main(["enhance", "a.wav", "b." + suffix, *options]) for suffix in {suffixes}))
"""
    done = subprocess.run([sys.executable, "-Bc", script], capture_output=True, text=True)
    assert done.stdout.split() == ["1"] * len(suffixes)
    for line, suffix in zip(done.stderr.splitlines(), suffixes, strict=True):
        assert f"b.{suffix}: cannot be written" in line
    assert list(tree()) == ["a.wav"]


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
    both, kept = (soundfile.read(f"wmjax-demo/voice/{n}.wav")[0] for n in ("two-talkers", "kept"))
    assert si_sdr(clean, kept) > si_sdr(clean, both) + 6
    assert tree("wmjax-demo")["before-after.png"].startswith(b"\x89PNG")
    assert b'"name": "noisy.wav", "method": "wide"' in tree("wmjax-demo")["match.html"]
    assert main(["demo"]) == 1
    assert "--overwrite" in capsys.readouterr().err


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_an_example_and_only_what_applies(name, capsys):
    assert main(["--help"]) == 0
    assert f"\n  {name} " in capsys.readouterr().out
    assert main([name, "--help"]) == 0
    text = capsys.readouterr().out
    assert f"Example:\n  wmjax {name}" in text
    assert ("--strength" in text) == (name in ("enhance", "live"))
    assert "logtostderr" not in text
