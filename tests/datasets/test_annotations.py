import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid

from wmjax.datasets.annotations import Annotations, read_phn, read_textgrid
from wmjax.datasets.sentences import covering
from wmjax.errors import InputError
from wmjax.recognizer.graph import interval_graph, word_graph
from wmjax.recognizer.lexicon import words
from wmjax.recognizer.phones import ENGLISH, Interval

PHN = b"0 1600 h#\r\n1600 3200 AO\r\n\r\n3200 4000 kcl\r\n4000 4800 k\r\n"
PHONES = ("sil", *ENGLISH)
fuzz = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def annotations(folder, files, recordings, faults=None):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    fault = pytest.fail if faults is None else faults.append
    return Annotations(folder, [folder / name for name in recordings], fault)


def write_textgrid(path, form="long_textgrid", tier="phones"):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("words", [(0.1, 0.4, "awe")], 0, 1))
    entries = [(0.1, 0.2, "AO1"), (0.2, 0.3, "sp"), (0.3, 0.4, "\u0283")]
    grid.addTier(textgrid.IntervalTier(tier, entries, 0, 1))
    grid.save(str(path), form, includeBlankSpaces=True)


@pytest.mark.parametrize(
    "files",
    [
        {"s/take 1.txt": "It's four o'clock."},
        {"s/TAKE 1.TXT": "\ufeff\r\nIT\u2019S FOUR\r\n\r\nO'CLOCK\r\n"},
        {"s/take 1.lab": "it's four o'clock"},
        {"s/take 1.wav.txt": "it's four o'clock"},
        {"s/take 1.txt": "0 46797 It's four o'clock.\n"},
        {"s/take 1.txt": "take 1 It's four o'clock.\n"},
        {"txt/s/take 1.txt": "it's four o'clock"},
        {"a/take 1.txt": "other", "s/take 1.txt": "it's four o'clock", "z/take 1.txt": "other"},
        {"metadata.csv": "other|No|No\ntake 1|It's 4 o'clock|It's four o'clock\n"},
        {"list.csv": '\ufefffile,text\r\n\r\n"s/take 1.wav","It\'s four, o\'clock"\r\n'},
        {"list.csv": "My takes\n\nText;Checked;File\n\"It's four\no'clock\";yes;take 1.wav\n"},
        {"cv.tsv": "id\tpath\tsentence\n1\tother.mp3\t\"No\n2\ttake 1.mp3\tIt's four o'clock\n"},
        {"list.csv": "s\\take 1.wav;It's four o'clock;;\n"},
        {"list.csv": "audio_path,duration,speaker,text\ns/take 1.wav,3.2,ann,It's four o'clock"},
        {"list.csv": "Speaker ID,wavFileName,Transcript\nann,take 1.wav,It's four, o'clock"},
        {"list.tsv": "file\traw_text\tnormalized_text\ntake 1\tIt's 4\tIt's four o'clock"},
        {"list.txt": "take 1|It's four o'clock|Ann Lee\nother|No, it is not|Ann Lee\n"},
        {"list.txt": "s/take 1.wav|7|It's four o'clock\n"},
        {"list.csv": "take 1,It's four, o'clock,ann\nother,\"No, it is not\",bob\n"},
        {"list.csv": "take 1.wav,It's, four,o'clock\nother.wav,No\n"},
        {"about.csv": "file,speaker\ntake 1,ann\n", "list.txt": "take 1|It's four o'clock"},
        {"list.tsv": "take 1\tIt's four o'clock\n", ".hidden/take 1.txt": "other"},
    ],
)
def test_transcripts_as_people_save_them(tmp_path, files):
    found = annotations(tmp_path, files, ["s/take 1.wav"])
    assert words(found.text(tmp_path / "s/take 1.wav")) == ["it's", "four", "o'clock"]


def test_a_list_names_the_recordings_beside_it(tmp_path):
    files = {"a/a.trans.txt": "1-0 YES, SIR\r\n\r\n  1-1   NO\r\n", "b/b.trans.txt": "1-0 MAYBE"}
    names = ["a/1-0.flac", "a/1-1.flac", "b/1-0.flac", "c/1-0.flac"]
    found = annotations(tmp_path, files, names)
    texts = [words(found.text(tmp_path / name)) for name in names]
    assert texts == [["yes", "sir"], ["no"], ["maybe"], []]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "hello".encode("utf-16"), "not UTF-8"),
        ("all.csv", b'file,text\na,"' + b"x" * 200_000, "damaged table"),
        ("a.phn", b"0 10 h#\n10 twenty aa\n", "line 2"),
        ("a.TextGrid", b"hello", "not a TextGrid"),
        ("a.TextGrid", '"caf\xe9"'.encode("latin-1"), "not UTF-8"),
        ("all.txt", b"a|yes|ann\n", "which column"),
        ("all.txt", b"a|it is four|il est quatre heures\n", "which column"),
        ("all.csv", b"file,speaker\na.wav,ann\n", "which column"),
    ],
    ids=["encoding", "table", "phn", "textgrid", "latin", "words", "sentences", "no text"],
)
def test_an_unreadable_label_file_is_named(tmp_path, name, content, cause):
    faults = []
    found = annotations(tmp_path, {name: content}, ["a.wav"], faults)
    assert not found.phones(tmp_path / "a.wav", 16_000)
    assert not found.text(tmp_path / "a.wav")
    (fault,) = faults
    assert name in str(fault)
    assert cause in str(fault)


def test_phn_is_folded_and_counted_at_the_recordings_rate(tmp_path):
    found = annotations(tmp_path, {"SX1.PHN": PHN}, ["sx1.wav"]).phones(tmp_path / "sx1.wav", 8000)
    assert found == [(0, 0.2, "sil"), (0.2, 0.4, "aa"), (0.4, 0.5, "sil"), (0.5, 0.6, "k")]


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_textgrid(tmp_path, form, encoding):
    path = tmp_path / "a.TextGrid"
    write_textgrid(path, form)
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert read_textgrid(path) == [(0.1, 0.2, "ao"), (0.2, 0.3, "sil"), (0.3, 0.4, "\u0283")]


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_textgrid_times_in_any_notation_keep_every_phone(tmp_path, form):
    path = tmp_path / "a.TextGrid"
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("phones", [(0.5, 0.75, "a"), (0.75, 9.5, 'b "2" !')]))
    grid.save(str(path), form, includeBlankSpaces=False)
    text = path.read_text().replace("0.5", "-0.25").replace("0.75", "5e-05").replace("9.5", "1E+1")
    path.write_text(text.rstrip())
    assert read_textgrid(path) == [(-0.25, 5e-5, "a"), (5e-5, 10, 'b "2" !')]
    path.write_text(text[: text.rindex("5e-05")])
    with pytest.raises(InputError, match="truncated"):
        read_textgrid(path)


def test_a_textgrid_without_phones_is_refused(tmp_path):
    write_textgrid(tmp_path / "a.TextGrid", tier="tones")
    with pytest.raises(InputError, match="no interval tier"):
        read_textgrid(tmp_path / "a.TextGrid")


def check_tiling(intervals):
    """Whatever the intervals, their cover of one second has no gap and no overlap."""
    covered = covering(intervals, 1600, 17_600)
    assert [0, *(one.end for one in covered[:-1])] == [one.start for one in covered]
    assert covered[-1].end == pytest.approx(1, abs=1e-3)
    assert interval_graph(covered, PHONES).final.sum() == 1


@fuzz
@given(st.lists(st.builds(Interval, st.floats(-1, 2), st.floats(-1, 2), st.sampled_from(PHONES))))
def test_any_intervals_are_made_to_tile_the_sentence(intervals):
    check_tiling(intervals)


@fuzz
@given(st.text())
def test_any_text_gives_a_graph(text):
    graph = word_graph(words(text), PHONES)
    assert words(" ".join(words(text))) == words(text)
    assert graph.initial.any()
    assert (graph.sources <= np.arange(len(graph.states))[:, None]).all()


@pytest.mark.parametrize("suffix", [".phn", ".TextGrid", ".csv", ".txt"])
def test_mutated_files_are_read_or_refused(tmp_path, suffix):
    path = tmp_path / f"labels{suffix}"
    write_textgrid(path)
    lists = {".txt": b'a.wav|one\n"a",two\na three', ".csv": b'text,file\n"one, two",a\n'}
    original = {".phn": PHN, **lists}.get(suffix, path.read_bytes())
    random = np.random.default_rng(0)
    insertions = [b"", b"\0", b"\xff", b"\n", b'"', b"-", b"e999", b"nan", b"9" * 5000, b"/", b"|"]
    read = 0
    for _ in range(400):
        at, dropped = random.integers(len(original)), random.choice([0, 1, 5, 10_000])
        inserted = insertions[random.integers(len(insertions))]
        path.write_bytes(original[:at] + inserted + original[at + dropped :])
        with contextlib.suppress(InputError):
            if suffix in lists:
                read += bool(annotations(tmp_path, {}, ["a.wav"], []).text(tmp_path / "a.wav"))
            else:
                check_tiling((read_phn if suffix == ".phn" else read_textgrid)(path))
                read += 1
    assert 0 < read < 400


def test_a_linked_folder_keeps_its_transcripts(tmp_path):
    for name in ("in", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere" / "a.txt").write_text("hello there")
    (tmp_path / "in" / "ann").symlink_to(tmp_path / "elsewhere")
    recording = tmp_path / "in" / "ann" / "a.wav"
    assert Annotations(tmp_path / "in", [recording], pytest.fail).text(recording) == "hello there"
