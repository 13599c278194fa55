"""`wmjax segments`, and its four formats."""

import csv

import numpy as np
import pytest
import soundfile
from praatio import textgrid

import wmjax
from tests.media import Sound, make
from wmjax.cli.main import main
from wmjax.datasets.annotations import Annotations
from wmjax.files.segments import SUFFIXES, Segment, write_segments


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


@pytest.mark.parametrize(("video", "start"), [(True, 1.5), (False, 0.0)])
def test_times_are_on_a_films_clock(video, start, tmp_path, monkeypatch):
    monkeypatch.setattr("wmjax.cli.segments.find_segments", lambda *_: ([Segment(0.0, 0.5)], 1.0))
    make(tmp_path / "a.mkv", [Sound("flac", start=1.5)], video=video)
    assert main(["segments", str(tmp_path / "a.mkv"), str(tmp_path / "a.txt")]) == 0
    times = [*map(float, (tmp_path / "a.txt").read_text().split()[:2])]
    assert times == pytest.approx([start, start + 0.5], abs=0.01)


def test_its_files_are_not_taken_for_a_corpuss_labels(tmp_path):
    recording, faults = tmp_path / "a.wav", []
    for suffix in (".txt", ".TextGrid"):
        write_segments(recording.with_suffix(suffix), [Segment(0.5, 1), Segment(2, 3)], 4, "a")
    (tmp_path / "all.trans.txt").write_text("a HELLO THERE\n")
    labels = Annotations(tmp_path, [recording], faults.append)
    assert (labels.phones(recording, 16_000), labels.text(recording).strip()) == ([], "HELLO THERE")
    assert not faults
