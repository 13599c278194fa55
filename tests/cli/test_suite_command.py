from pathlib import Path

import numpy as np
import pytest
import soundfile

import wmjax
from wmjax.cli.main import main

SPEECH = str(Path(wmjax.__file__).parent / "data" / "speech")


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    room = np.zeros(4000)
    room[[10, 400, 3000]] = 0.9, 0.5, 0.3
    for name, audio in {
        "n/hiss": np.random.default_rng(0).normal(0, 0.1, 160_000),
        "r/a": room,
    }.items():
        Path(name).parent.mkdir()
        soundfile.write(f"{name}.wav", audio, 16000, "FLOAT")


def read(folder):
    return [soundfile.read(path)[0] for path in sorted(Path(folder).glob("*.wav"))]


def test_a_voice_column_gives_samples_and_survives_the_listing(tmp_path):
    speech = sorted((Path(wmjax.__file__).parent / "data" / "speech").glob("*.flac"))
    row = f"a,{speech[0].name},{speech[1].name},0,5,,{speech[2].name};{speech[3].name}"
    (tmp_path / "s.csv").write_text(f"id,clean,noise,offset,snr_db,noisy,voice\n{row}\n")
    one, two = tmp_path / "one", tmp_path / "two"
    assert main(["suite", str(tmp_path / "s.csv"), str(one), f"--data={speech[0].parent}"]) == 0
    assert main(["suite", str(one / "suite.csv"), str(two)]) == 0
    first, second = (soundfile.read(each / "voices" / "a.wav")[0] for each in (one, two))
    assert len(first) == sum(soundfile.info(path).frames for path in speech[2:4])
    assert np.array_equal(first, second)


def test_a_seed_and_the_listing_both_give_the_same_mixtures_at_their_snrs():
    words = ["--noise=n", "--snrs=0,7.5", "--count=3"]
    assert main(["suite", SPEECH, "a", *words]) == main(["suite", SPEECH, "b", *words]) == 0
    assert (
        main(["suite", "a/suite.csv", "c"]) == main(["suite", SPEECH, "d", *words, "--seed=1"]) == 0
    )
    a, b, c, d = (np.concatenate(read(f"{name}/noisy")) for name in "abcd")
    assert np.array_equal(a, b) and np.array_equal(a, c) and not np.array_equal(a, d)
    pairs = zip(read("a/clean"), read("a/noisy"), strict=True)
    snrs = [10 * np.log10(np.sum(x**2) / np.sum((y - x) ** 2)) for x, y in pairs]
    np.testing.assert_allclose(snrs, [0, 7.5, 0], atol=1e-3)
    assert main(["suite", SPEECH, "a", *words]) == 1


def test_in_a_room_the_reference_lacks_only_the_late_reflections():
    assert main(["suite", SPEECH, "a", "--rooms=r", "--count=1"]) == 0
    (clean,), (noisy,) = read("a/clean"), read("a/noisy")
    assert not np.abs(noisy - clean)[:3000].max() > 1e-6
    np.testing.assert_allclose((noisy - clean)[3000:3390], clean[10:400] / 3, atol=1e-6)


def test_a_mixtures_name_cannot_leave_the_folder_or_take_anothers(capsys):
    header = "id,clean,noise,offset,snr_db,noisy\n"
    Path("s.csv").write_text(f"{header}../x,n/hiss.wav,,,,\n")
    assert main(["suite", "s.csv", "a"]) == 0 and len(read("a/noisy")) == 1
    Path("s.csv").write_text(f"{header}x,n/hiss.wav,,,,\nX,n/hiss.wav,,,,\n")
    assert main(["suite", "s.csv", "b"]) == 1 and "2 mixtures would be" in capsys.readouterr().err


@pytest.mark.parametrize("row", ["a\0,n/hiss.wav,,,,", "a,n/hi\0ss.wav,,,,", "a,n/hiss.wav,\0,,5,"])
def test_a_nul_in_any_cell_is_refused_in_a_line(row, capsys):
    Path("s.csv").write_text(f"id,clean,noise,offset,snr_db,noisy\n{row}\n")
    assert main(["suite", "s.csv", "a"]) == 1 and not Path("a").exists()
    assert capsys.readouterr().err == "wmjax: s.csv: line 2: a cell holds a NUL character\n"
