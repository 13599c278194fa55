"""The readers, on small trees laid out as each database is distributed."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from wmjax.datasets.databases import read_speech
from wmjax.datasets.folders import read_sentences
from wmjax.datasets.names import speaker_of
from wmjax.datasets.pairs import find_pairs
from wmjax.datasets.suites import Mixture, cross, read_suite, read_voicebank
from wmjax.errors import InputError
from wmjax.files.audio import read_mono, write_audio
from wmjax.metrics import output_snr

HEADER = "id,clean,noise,offset,snr_db,noisy\n"


def make(root, files, container="WAV"):
    """Write text as it is, and a number as that many samples of noise."""
    for seed, (name, content) in enumerate(files.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (root / name).write_bytes(content.encode())
        else:
            samples = np.random.default_rng(seed).uniform(-0.3, 0.3, content)
            soundfile.write(root / name, samples, 16_000, "PCM_16", format=container)


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit(tmp_path, case):
    files = {}
    for speaker in ("train/dr1/fcjf0", "test/dr1/mdab0", "test/dr1/faks0"):
        for name in ("sa1", "sa2", "si1027", "sx37"):
            kinds = {"wav": 8000, "txt": f"0 8000 Said {name}.\n", "phn": "0 8000 ix\n"}
            files |= {case(f"timit/{speaker}/{name}.{kind}"): kinds[kind] for kind in kinds}
    make(tmp_path, files, "NIST")
    speakers = {
        part: [utterance.speaker for utterance in read_speech(f"timit-{part}:{tmp_path}")]
        for part in ("train", "test", "core")
    }
    assert speakers["train"] == ["fcjf0"] * 2
    assert speakers["test"] == ["faks0"] * 2 + ["mdab0"] * 2
    assert speakers["core"] == ["mdab0"] * 2
    first, _ = read_speech(f"timit-core:{tmp_path / case('timit/test')}")
    assert first.text == "Said si1027."
    assert (len(first.sentence().audio), first.sentence().phones) == (8000, [(0, 0.5, "ih")])


def test_wsj0(tmp_path):
    dot = "[door_slam] Mr\\. Smith won\\'t sell (440C0201)\r\nIt rose (440c0202)\r\n"
    files = {f"440/440c020{name}": 800 for name in ("1.wv1", "1.wv2", "2.WV1")}
    make(tmp_path, files | {"440/440c0200.dot": dot}, "NIST")
    found = [(each.path.name, each.speaker, each.text) for each in read_speech(f"wsj0:{tmp_path}")]
    assert found == [
        ("440c0201.wv1", "440", "Mr. Smith won't sell"),
        ("440c0202.WV1", "440", "It rose"),
    ]


def test_librispeech_and_plain_folders(tmp_path):
    words = "\ufeff19-198-0001 NORTHANGER ABBEY\r\n\r\n"
    files = {"19/198/19-198-0001.flac": 800, "19/198/19-198.trans.txt": words, "p2_01.flac": 800}
    make(tmp_path, files, "FLAC")
    found = [(each.speaker, each.text) for each in read_speech(str(tmp_path))]
    assert found == [("19", "NORTHANGER ABBEY"), ("p2", None)]
    with pytest.raises(InputError, match="timit-core"):
        read_speech(f"timit-core:{tmp_path}")


def test_voicebank_pairs_are_not_remixed(tmp_path):
    names = [f"{side}_testset_wav/p232_001.wav" for side in ("clean", "noisy")]
    make(tmp_path, dict.fromkeys(names, 800))
    (mixture,) = read_voicebank(tmp_path)
    np.testing.assert_array_equal(mixture.signals(), [read_mono(tmp_path / n) for n in names])


def test_a_suite_mixes_at_its_snr_from_its_offset(tmp_path):
    rows = "a,s.wav,n.wav,100,5,\r\nb,s.wav,n.wav,0,-30,\r\n\r\nc,s.wav,,,,\r\n"
    make(tmp_path, {"s.wav": 800, "n.wav": 2000, "suite.csv": f"\ufeff{HEADER}{rows}"})
    usual, loud, alone = (each.signals() for each in read_suite(tmp_path / "suite.csv", tmp_path))
    assert (output_snr(*usual), output_snr(*loud)) == pytest.approx((5, -30))
    noise = read_mono(tmp_path / "n.wav")[100:900]
    assert np.corrcoef(usual[1] - usual[0], noise)[0, 1] == pytest.approx(1)
    assert (usual[0].std(), np.abs(loud[1]).max()) == pytest.approx((0.05, 0.99))
    np.testing.assert_array_equal(*alone)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffID;Clean;Noise;Offset;SNR dB;Noisy\r\na;s/a.wav;n.wav;100;-2,5;\r\n;;;;;\r\n",
        "id\tclean\tnoise\toffset\tsnr_db\tnoisy\na\ts\\a.wav\tn.wav\t100.0\t-2.5\n",
        'Mine\n\n"snr_db","id","clean","noise","offset","noisy"\n"-2.5",a,s/a.wav,n.wav,100,\n',
    ],
)
def test_suites_as_people_save_them(tmp_path, text):
    make(tmp_path, {"suite.csv": text})
    expected = Mixture("a", tmp_path / "s/a.wav", tmp_path / "n.wav", 100, -2.5)
    assert read_suite(tmp_path / "suite.csv", tmp_path) == [expected]


def test_crossing_is_seeded_and_repeats_a_short_noise(tmp_path):
    make(tmp_path, {"s/a.wav": 800, "s/b.wav": 3000, "n.wav": 2000})
    inputs = read_speech(str(tmp_path / "s")), [tmp_path / "n.wav"], [0, 7.5]
    mixtures = cross(*inputs, seed=0)
    assert mixtures == cross(*inputs, seed=0) != cross(*inputs, seed=1)
    assert [output_snr(*each.signals()) for each in mixtures] == pytest.approx([0, 0, 7.5, 7.5])


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*',,,"\r\n\0 -.1a(é', "nan", "1e999"]), max_size=30))
def test_fuzzed_suites_are_read_or_refused(tmp_path_factory, pieces):
    root = tmp_path_factory.getbasetemp()
    make(root, {"fuzzed.csv": HEADER + "".join(pieces)})
    with contextlib.suppress(InputError):
        for mixture in read_suite(root / "fuzzed.csv", root):
            assert mixture.noise is None or np.isfinite(mixture.snr_db)


@pytest.mark.parametrize(
    ("name", "speaker"),
    [
        ("train-clean-100/19/198/19-198-0000.flac", "19"),
        ("clean_trainset_28spk_wav/p226_001.wav", "p226"),
        ("wav48_silence_trimmed/p225/p225_001_mic1.flac", "p225"),
        ("TRAIN/DR1/FCJF0/SA1.WAV", "FCJF0"),
        ("ann/monday/take_1.wav", "ann"),
        ("bob-2.wav", "bob"),
    ],
)
def test_databases_as_distributed_give_their_speakers(name, speaker):
    assert speaker_of(Path(name)) == speaker


def test_vctk_keeps_its_transcripts_and_voicebank_loses_its_noisy_half(tmp_path):
    names = ["w/p225/p225_001_mic1", "w/p225/p225_001_mic2", "noisy_testset_wav/p232_001"]
    for name in names:
        write_audio(tmp_path / f"{name}.wav", np.ones(99, np.float32) / 9, 16000)
    (tmp_path / "txt").mkdir()
    (tmp_path / "txt" / "p225_001.txt").write_text("Good day.")
    assert [each.text for each in read_speech(str(tmp_path))] == ["Good day."] * 2


def test_voicebanks_mixing_logs_are_not_transcripts(tmp_path):
    files = {
        "clean_trainset_28spk_wav/p226_001.wav": 800,
        "clean_testset_wav/p232_001.wav": 800,
        "logfiles/log_trainset_28spk.txt": "p226_001 babble 15\n",
        "logfiles/log_testset.txt": "p232_001 bus 1.750000e+01\n",
        "testset_txt/p232_001.txt": "Good day.",
    }
    make(tmp_path, files)
    assert [each.text for each in read_speech(str(tmp_path))] == ["Good day.", None]


@pytest.mark.parametrize("heading", ["client_id", "Speaker", "speaker ID"])
def test_a_table_gives_the_speakers_with_or_without_labels(tmp_path, heading):
    rows = "f3a1\tcv_1.mp3\tYes.\n09bc\tcv_2.mp3\tNo.\n\tcv_3.mp3\tPerhaps.\n"
    files = {f"clips/cv_{number}.wav": 800 for number in (1, 2, 3)}
    files["clip_durations.tsv"] = "clip\tduration[ms]\ncv_1.mp3\t50\n"
    make(tmp_path, files | {"validated.tsv": f"\ufeff{heading}\tpath\tsentence\r\n{rows}"})
    for found in (
        read_speech(str(tmp_path)),
        read_sentences(tmp_path),
        read_sentences(tmp_path, labels=False),
    ):
        assert [each.speaker for each in found] == ["f3a1", "09bc", "clips"]


ONE_POINT, TWO_POINTS = "zo\xeb/caf\xe9", "zoe\u0308/cafe\u0301"


@pytest.mark.parametrize("endings", [[".wav"], [".flac"], ["_new.wav"], [".aiff", ".wav"]])
def test_folders_pair_whatever_the_unicode_form(tmp_path, endings):
    ours = endings if len(endings) > 1 else [".wav"]
    make(tmp_path, {f"a/{ONE_POINT}{ending}": 80 for ending in ours})
    make(tmp_path, {f"b/{TWO_POINTS}{ending}": 80 for ending in endings})
    pairs, alone = find_pairs(tmp_path / "a", tmp_path / "b")
    assert ([pair.clean.suffix for pair in pairs], alone) == (ours, [])


@pytest.mark.parametrize(("ours", "theirs"), [(ONE_POINT, TWO_POINTS), (TWO_POINTS, ONE_POINT)])
def test_suites_find_their_files_whatever_the_unicode_form(tmp_path, ours, theirs):
    row = f"a,clean/{theirs}.wav,,,,noisy/{ours}.wav\n"
    make(tmp_path, {f"clean/{ours}.wav": 80, f"noisy/{theirs}.wav": 80, "s.csv": HEADER + row})
    expected = (
        read_mono(tmp_path / f"clean/{ours}.wav"),
        read_mono(tmp_path / f"noisy/{theirs}.wav"),
    )
    for (mixture,) in (read_voicebank(tmp_path), read_suite(tmp_path / "s.csv", tmp_path)):
        np.testing.assert_array_equal(mixture.signals(), expected)
