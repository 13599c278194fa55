"""Building corpora, in memory and from folders."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import wmjax
from wmjax import InputError, Sentence
from wmjax.cli.main import main
from wmjax.corpus import label, write
from wmjax.corpus.label import UNITS
from wmjax.corpus.pieces import usable_pieces
from wmjax.datasets import folders
from wmjax.datasets.folders import read_sentences
from wmjax.recognizer.lexicon import pronunciations, words
from wmjax.signal.level import active_level
from wmjax.signal.mel import mel_power

SPEECH = Path(wmjax.__file__).parent / "data" / "speech"


@pytest.fixture(scope="module")
def starter():
    return wmjax.load_corpus()


@pytest.fixture(scope="module")
def clips():
    return list(read_sentences(SPEECH))


@pytest.fixture(scope="module")
def corpus(starter, clips):
    return wmjax.corpus_from_sentences(clips, like=starter)


def spoken(alignment, corpus):
    return [one.phone for one in alignment.intervals(corpus.phones) if one.phone != "sil"]


@pytest.mark.parametrize("bands", [40, 80])
def test_spectra_and_mel_match_the_shared_stft(corpus, bands):
    corpus = corpus.with_bands(bands)
    power = np.abs(wmjax.stft(corpus.samples(1))) ** 2
    mel = mel_power(power, bands)
    level = float(active_level(mel.sum(1), np.ones(len(mel), bool)))
    frames = np.arange(*corpus.frame_bounds[1:3])
    np.testing.assert_allclose(corpus.mel[frames], mel / level, rtol=1e-3, atol=1e-8)
    np.testing.assert_allclose(corpus.spectra(frames), power / level, rtol=1e-2, atol=1e-8)
    assert corpus.spectra(np.zeros((2, 0, 3), int)).shape == (2, 0, 3, 257)
    with pytest.raises(IndexError):
        corpus.spectra(np.array([-1]))


def test_subsets_and_joins_keep_each_sentence(corpus):
    mixed = corpus.subset([3]).joined(corpus.subset([-1, 0]))
    for found, sentence in zip(mixed.entries(), [3, 4, 0], strict=True):
        np.testing.assert_equal(found, corpus.entry(sentence))
    other = wmjax.load_corpus(Path(__file__).parents[1] / "data" / "corpus-v1.safetensors")
    for partner in (other, corpus.subset([0]).with_bands(20)):
        with pytest.raises(InputError, match="cannot be joined"):
            corpus.joined(partner)


def test_the_starter_recognizer_hears_real_speech(starter, clips):
    agreed = []
    for clip in clips:
        forced = wmjax.align(starter, clip.audio, clip.text)
        assert spoken(forced, starter)[:2] in [
            (first + second)[:2]
            for first in pronunciations(words(clip.text)[0])
            for second in pronunciations(words(clip.text)[1])
        ]
        agreed.append(wmjax.align(starter, clip.audio).phones == forced.phones)
    assert np.concatenate(agreed).mean() > 0.55


def test_level_offset_silence_and_a_missing_word_barely_move_the_labels(starter, clips):
    audio, text = clips[0].audio, words(clips[0].text)
    expected = wmjax.align(starter, audio, clips[0].text).phones
    quiet = wmjax.align(starter, 1e-5 * (audio + 0.5), clips[0].text).phones
    text[text.index("leisure")] = "lezhoor"
    misspelt = wmjax.align(starter, audio, " ".join(text)).phones
    padded = wmjax.align(
        starter, np.pad(audio - audio.mean(), (0, 10 * 16_000)), clips[0].text
    ).phones
    assert (quiet == expected).mean() > 0.99
    assert (padded[: len(expected)] == expected).mean() > 0.97
    assert (misspelt == expected).mean() > 0.94


@pytest.mark.parametrize(
    ("audio", "text", "cause"),
    [
        (np.zeros((8000, 2)), "", "shape"),
        (np.full(8000, np.nan), "", "NaN"),
        (np.zeros(10), "", "lasts"),
        (np.zeros(41 * 16_000), "", "lasts"),
        (np.zeros(8000), "far too many words " * 9, "more phones"),
    ],
)
def test_align_refuses(starter, audio, text, cause):
    with pytest.raises(InputError, match=cause):
        wmjax.align(starter, audio, text)


@pytest.mark.slow
def test_a_long_recording_is_cut_at_pauses_and_its_transcript_follows(clips):
    random = np.random.default_rng(0)
    pause = random.normal(0, 3e-3, 8000).astype(np.float32)
    said = [np.append(clip.audio - clip.audio.mean(), pause) for clip in clips]
    audio = np.concatenate([*said, np.zeros(40 * 16_000, np.float32), *said[:2]])
    text = " ".join(clip.text for clip in [*clips, *clips[:2]])
    notes = []
    pieces = usable_pieces(Sentence(audio, f"A title nobody read. {text}"), notes.append)
    assert all(len(piece.audio) <= 15 * 16_000 for piece in pieces)
    assert " ".join(piece.text for piece in pieces).split() == words(text)
    assert notes == ["sentence: left out: 39 s of pauses"]

    wrong = usable_pieces(Sentence(audio, "Six geese zzyzxq marched up a muddy path. " * 9), print)
    assert not any(piece.text for piece in wrong)


def test_a_long_recordings_phones_are_cut_with_it():
    audio = np.random.default_rng(0).normal(size=45 * 16_000)
    phones = [(second, second + 1, f"p{second}") for second in range(45)]
    for piece in usable_pieces(Sentence(audio, phones=phones), pytest.fail):
        start = float(piece.name.partition("@")[2])
        assert all(f"p{int(start + one.start + 1e-3)}" == one.phone for one in piece.phones)


def test_phone_files_give_the_phones_and_their_frames(tmp_path, starter, clips):
    expected = []
    for number, clip in enumerate(clips):
        alignment = wmjax.align(starter, clip.audio, clip.text)
        lines = [
            f"{round(start * 16_000)} {round(end * 16_000)} {phone.replace('sil', 'h#')}\n"
            for start, end, phone in alignment.intervals(starter.phones)
        ]
        soundfile.write(tmp_path / f"SX{number}.WAV", clip.audio, 16_000, format="NIST")
        (tmp_path / f"SX{number}.PHN").write_text("".join(lines))
        (tmp_path / f"SX{number}.TXT").write_text("0 16000 Not these words.")
        expected += [
            {"ao": "aa", "zh": "sh"}.get(p, p) for p in np.take(starter.phones, alignment.phones)
        ]
    corpus = wmjax.build_corpus(tmp_path)
    assert corpus.phones[0] == "sil"
    assert np.take(corpus.phones, corpus.states // 3).tolist() == expected


@pytest.mark.parametrize(
    ("texts", "remarks"),
    [([""] * 5, 0), (["Dies ist \u00fcberhaupt kein englischer Satz"] * 5, 1)],
)
@pytest.mark.slow
def test_units_are_learned_without_english(clips, texts, remarks):
    notes = []
    sentences = [clip._replace(text=text) for clip, text in zip(clips, texts, strict=True)]
    corpus = wmjax.corpus_from_sentences(sentences, note=notes.append)
    assert (corpus.phones, len(notes)) == (UNITS, remarks)
    assert len(np.unique(corpus.states // 3)) > 30
    energy = corpus.mel.sum(1)
    assert energy[corpus.states < 3].mean() < 0.05 * energy.mean()
    assert np.isfinite(corpus.log_likelihoods).all()


@pytest.mark.slow
def test_the_command_builds_from_an_untidy_folder(tmp_path, capsys, clips):
    folder, output = tmp_path / "speech", tmp_path / "corpus.safetensors"
    shutil.copytree(SPEECH, folder / "anne")
    stereo = soxr.resample(clips[1].audio, 16_000, 44_100)[:, None] * [1, -1]
    (folder / "anne" / clips[1].name).unlink()
    soundfile.write(folder / "b\u00e9a_1.WAV", stereo, 44_100)
    soundfile.write(folder / "silent.wav", np.zeros(8000), 8000)
    soundfile.write(folder / "empty.wav", np.zeros(0), 8000)
    (folder / "broken.flac").write_text("not audio")

    assert main(["corpus", str(folder), str(output)]) == 1

    report = capsys.readouterr().err
    for line in ("silent.wav: left out: silent", "empty.wav: left out: shorter", "broken.flac"):
        assert line in report
    assert "1 of 5 sentences have no labels" in report
    corpus = wmjax.load_corpus(output)
    assert corpus.speakers == ("anne",) * 4 + ("b\u00e9a",)
    assert np.corrcoef(corpus.samples(4), clips[1].audio)[0, 1] > 0.99

    before = output.read_bytes()
    assert main(["corpus", str(SPEECH), str(output)]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert output.read_bytes() == before
    assert main(["corpus", str(SPEECH), str(output), "--overwrite"]) == 0
    assert wmjax.load_corpus(output).speakers == ("austen",) * 5


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("missing", "not a folder"),
        ("empty", "no recordings"),
        ("silent", "no usable speech"),
        ("long", "more than the limit"),
    ],
)
def test_the_command_refuses_and_writes_nothing(tmp_path, capsys, monkeypatch, case, cause):
    folder = tmp_path / case
    if case != "missing":
        folder.mkdir()
    if case in ("silent", "long"):
        soundfile.write(folder / "a.wav", np.zeros(8000), 8000)
    if case == "long":
        monkeypatch.setattr(write, "MOST_HOURS", 1e-4)
    assert main(["corpus", str(folder), str(tmp_path / "out.safetensors")]) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert cause in last
    assert last.count(str(folder)) == 1
    assert not list(tmp_path.glob("*out.safetensors*"))


def test_a_build_in_memory_keeps_its_limit(monkeypatch):
    monkeypatch.setattr(folders, "MOST_HOURS", 1e-4)
    with pytest.raises(InputError, match="more than the limit"):
        wmjax.build_corpus(SPEECH)


def test_an_even_sample_is_bounded_and_spread():
    random = np.random.default_rng(0)
    for _ in range(50):
        # Long and short items take turns, which a fixed stride would not see.
        sizes = random.integers(0, 40, 1000) * np.tile([1, 100], 500)
        most = random.integers(10_000, sizes.sum())
        taken = np.zeros_like(sizes)
        chosen = label.even_sample(sizes, most)
        taken[chosen] = sizes[chosen]
        assert sizes[chosen].all()
        assert np.abs(taken.cumsum() - sizes.cumsum() * most / sizes.sum()).max() < sizes.max()
        assert label.even_sample(sizes, sizes.sum()) == np.flatnonzero(sizes).tolist()
