"""`wmjax segments`, and its four formats."""

import csv

import numpy as np
import pytest
import soundfile
from praatio import textgrid

import wmjax
from tests.media import SECONDS, Sound, make
from wmjax.cli.main import main
from wmjax.datasets.annotations import Annotations
from wmjax.errors import InputError
from wmjax.files.segments import SUFFIXES, Segment, read_segments, write_segments


def read(path):
    if path.suffix == ".TextGrid":
        return [entry[:2] for entry in textgrid.openTextgrid(path, False).getTier("speech").entries]
    lines = path.read_text().splitlines()
    if path.suffix == ".csv":
        assert lines[0] == "start,end"
        return [(float(row["start"]), float(row["end"])) for row in csv.DictReader(lines)]
    if path.suffix == ".txt":
        return [tuple(map(float, line.split("\t")[:2])) for line in lines]
    rows = [line.split() for line in lines]
    assert all(len(row) == 10 and row[:3] == ["SPEAKER", "my_talk", "1"] for row in rows)
    return [(float(row[3]), float(row[3]) + float(row[4])) for row in rows]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("segments", "duration"),
    [([], 0), ([], 1 / 16_000), ([], 3), ([(0, 0.125), (80_000.005, 80_001.5)], 80_001.5)],
)
def test_each_format_reads_back(suffix, segments, duration, tmp_path):
    path = tmp_path / f"out{suffix}"
    write_segments(path, [Segment(*each) for each in segments], duration, "my talk")
    np.testing.assert_allclose(read(path), segments, atol=1e-6)
    np.testing.assert_allclose(read_segments(path), segments, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "\ufeffIntro\r\n\r\nLabel; Start ;End\r\nmusic;1,5;2\r\n;;\r\n"),
        ("a.txt", "1,500000\t2,000000\tan intro\r\n\\\t100.0\t900.0\r\n4\t4\ta point\r\n"),
        ("a.RTTM", ";; A comment\nSPEAKER a 1  1.5 0.5 <NA> <NA> host <NA> <NA>\n"),
    ],
)
def test_labels_are_read_as_other_programs_save_them(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert read_segments(tmp_path / name) == [(1.5, 2)]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "1,2\n", "no header"),
        ("a.csv", "start,end\n1\n", "line 2"),
        ("a.txt", "0\t1\n3\t2\n", "line 2"),
        ("a.txt", "1 830.5\t1 900\n", "line 1"),
        ("a.txt", "nan\t1\n", "line 1"),
        ("a.rttm", "SPEAKER a 1 0 1\nSPEAKER b 1 0 1\n", "several recordings"),
        ("a.TextGrid", "Not labels.\n", "not a TextGrid"),
    ],
)
def test_bad_labels_are_refused(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_segments(tmp_path / name)


def test_the_command_writes_what_the_function_finds(sentence, tmp_path):
    source, target = tmp_path / "my talk.flac", tmp_path / "out.rttm"
    soundfile.write(source, sentence[1], 16_000)
    assert main(["segments", str(source), str(target), "--pause=0.05"]) == 0
    wanted = wmjax.segments(*soundfile.read(source), pause=0.05)
    assert len(wanted) > 1
    np.testing.assert_allclose(read(target), wanted, atol=1e-3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.wav out.json", ".TextGrid"),
        ("a.wav kept.txt", "--overwrite"),
        ("kept.txt out.csv", "kept.txt"),
        ("missing.wav out.csv", "missing.wav"),
        ("a.wav out.csv --pause=nan", "pause"),
    ],
)
def test_mistakes_take_one_line_and_write_nothing(line, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", np.zeros(100), 16_000)
    (tmp_path / "kept.txt").write_text("mine")
    assert main(["segments", *line.split()]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "kept.txt"]
    assert (tmp_path / "kept.txt").read_text() == "mine"


@pytest.mark.parametrize(("video", "lead"), [(True, 1.5), (False, 0.0)])
def test_times_are_on_a_films_clock(video, lead, tmp_path, monkeypatch):
    def first_sound(blocks, rate, *_):
        sounding = np.flatnonzero(np.concatenate(list(blocks))) / rate
        return [Segment(sounding[0], sounding[-1])], sounding[-1]

    monkeypatch.setattr("wmjax.cli.segments.find_segments", first_sound)
    make(tmp_path / "a.mkv", [Sound("flac", start=1.5)], video=video)
    assert main(["segments", str(tmp_path / "a.mkv"), str(tmp_path / "a.txt")]) == 0
    assert read(tmp_path / "a.txt")[0] == pytest.approx((lead, lead + SECONDS), abs=0.01)


def test_its_files_are_not_taken_for_a_corpuss_labels(tmp_path):
    recording, faults = tmp_path / "a.wav", []
    for suffix in (".txt", ".TextGrid"):
        write_segments(recording.with_suffix(suffix), [Segment(0.5, 1), Segment(2, 3)], 4, "a")
    (tmp_path / "all.trans.txt").write_text("a HELLO THERE\n")
    labels = Annotations(tmp_path, [recording], faults.append)
    assert (labels.phones(recording, 16_000), labels.text(recording).strip()) == ([], "HELLO THERE")
    assert not faults
