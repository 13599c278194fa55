"""`wmjax evaluate`, with its CSV and its page."""

import base64
import csv
import io
import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from matplotlib.image import imread

from wmjax.cli.main import main
from wmjax.files.audio import write_audio
from wmjax.metrics import score

RATE = 16_000


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Save {name: (audio, rate)}, and return the status, the CSV's rows by file, and the output."""
    monkeypatch.chdir(tmp_path)

    def run(files, *words):
        for name, recording in files.items():
            write_audio(Path(name), *recording)
        status = main(["evaluate", *words, "--csv=scores.csv"])
        text = Path("scores.csv").read_text() if Path("scores.csv").exists() else ""
        rows = {row["file"]: row for row in csv.DictReader(io.StringIO(text))}
        return status, rows, capsys.readouterr()

    return run


def test_two_files(evaluate, sentence):
    files = {"a.wav": (sentence[0], RATE), "b.wav": (sentence[1], RATE)}
    status, rows, (out, err) = evaluate(files, "a.wav", "b.wav")
    assert (status, err) == (0, "")
    names = ["pesq_raw", "pesq_nb", "pesq_wb", "stoi", "ssnr", "si_sdr"]
    for name, value in score(*sentence, names).values.items():
        assert float(rows["b.wav"][name]) == pytest.approx(value)
        assert f"{value:.3f}" in out
    assert "scores.csv: exists" in evaluate({}, "a.wav", "b.wav")[2].err


def test_a_comparison_says_once_why_columns_are_blank(evaluate, sentence, monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    files = {f"{name}.wav": (sentence[name != "a"], RATE) for name in "abc"}
    status, _, (_, err) = evaluate(files, *files, "--metrics=pesq_nb,pesq_wb,snr")
    assert (status, err) == (0, "wmjax: pesq_nb, pesq_wb: needs `pip install pesq`\n")


def test_folders_pair_by_name_and_list_the_rest(evaluate, sentence):
    clean, noisy = ((audio, RATE) for audio in sentence)
    files = {"c/x/a.wav": clean, "c/y/a.flac": clean, "c/lone.wav": clean}
    files |= {"c/e/x/a.wav": noisy, "c/e/y/a.wav": (sentence[0] / 2, RATE), "c/e/odd.wav": noisy}
    status, rows, (out, err) = evaluate(files, "c", "c/e", "--metrics=snr")
    snrs = {name: round(float(row["snr"])) for name, row in rows.items()}
    assert (status, snrs) == (0, {"x/a.wav": 6, "y/a.wav": 6})
    assert "mean of 2" in out
    assert err == "wmjax: c/lone.wav: has no partner\nwmjax: c/e/odd.wav: has no partner\n"


def test_awkward_pairs_get_a_right_score_or_a_reason(evaluate, sentence):
    clean, noisy = sentence
    pairs = {
        "rate": ((clean, RATE), (soxr.resample(noisy, RATE, 44_100), 44_100)),
        "tail": ((clean, RATE), (noisy[:-200], RATE)),
        "stereo": ((np.outer(clean, [1, -1, 0]), RATE), (np.outer(noisy, [1, -1, 0]), RATE)),
        "mixed": ((np.outer(clean, [1, 1]), RATE), (noisy, RATE)),
        "phone": ((clean[::2], 8000), (noisy[::2], 8000)),
        "half": ((clean, RATE), (noisy[:RATE], RATE)),
        "silent": ((0 * clean, RATE), (noisy, RATE)),
        "mute": ((clean, RATE), (0 * noisy, RATE)),
        "short": ((clean[:2000], RATE), (noisy[:2000], RATE)),
        "empty": ((clean[:0], RATE), (noisy[:0], RATE)),
    }
    files = {f"{side}/{name}.wav": pairs[name][side] for name in pairs for side in (0, 1)}
    words = ["0", "1", "--metrics=stoi,pesq_wb", "--report=page.html"]
    status, rows, (out, err) = evaluate(files, *words)
    expected = score(clean, noisy, ["stoi"]).values["stoi"]
    for name in ("rate", "tail", "stereo", "mixed"):
        assert float(rows[f"{name}.wav"]["stoi"]) == pytest.approx(expected, abs=0.005)
    reasons = {"phone": "16 kHz", "half": "lasts 1.00 s", "silent": "clean signal is silent"}
    reasons |= {"mute": "enhanced signal is silent", "short": "too little", "empty": "silent"}
    for name, reason in reasons.items():
        assert reason in rows[f"{name}.wav"]["note"]
        assert not rows[f"{name}.wav"]["pesq_wb"]
    assert "stoi: of 5; pesq_wb: of 4" in out
    assert (status, err.splitlines()[-1]) == (1, "wmjax: 1 of 10 pairs could not be compared")


def test_names_stay_text_and_the_page_holds_the_audio(evaluate, sentence):
    names = ["<img src=x onerror=alert(1)>&amp;.wav", "=1+1.wav", 'a,"b".wav']
    files = {f"{side}/{name}": (sentence[side], RATE) for name in names for side in (0, 1)}
    files["1/<script>.wav"] = (sentence[1], RATE)
    _, rows, _ = evaluate(files, "0", "1", "--metrics=snr", "--report=page.html")
    assert list(rows) == [names[0], "'=1+1.wav", names[2]]

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("page.html").read_text(encoding="utf-8"))
    assert {*names, "1/<script>.wav"} <= set(texts)
    assert all(tag != "script" and own.get("src", "data:")[:5] == "data:" for tag, own in tags)
    sounds = [own["src"].partition(",")[2] for tag, own in tags if tag == "audio"]
    for sound, expected in zip(sounds, sentence * 3, strict=True):
        heard, _ = soundfile.read(io.BytesIO(base64.b64decode(sound)))
        np.testing.assert_allclose(heard, expected, atol=1e-4)


def test_the_pages_pictures_show_the_whole_band(evaluate):
    seconds = np.arange(48_000) / 48_000
    tones = 0.01 * np.sin(2 * np.pi * 440 * seconds) + 0.5 * np.sin(2 * np.pi * 18_000 * seconds)
    files = {"a.wav": (tones, 48_000), "b.wav": (tones / 2, 48_000)}
    evaluate(files, *files, "--metrics=snr", "--report=page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "0 to 24 kHz" in page
    content = base64.b64decode(re.search(r'image/jpeg;base64,([^"]+)', page)[1])
    rows = imread(io.BytesIO(content), "jpeg").mean((1, 2))
    assert 24_000 * (1 - rows.argmax() / len(rows)) == pytest.approx(18_000, abs=100)


@pytest.mark.parametrize(("rate", "longer"), [(RATE, True), (44_100, False)])
def test_a_delay_is_taken_out_and_reported(evaluate, sentence, rate, longer):
    clean, noisy = (soxr.resample(audio, RATE, rate) for audio in sentence)
    late = np.pad(noisy, (rate // 20, 0))[: None if longer else len(noisy)]
    files = {"a.wav": (clean, rate), "b.wav": (late, rate)}
    status, rows, (out, _) = evaluate(files, *files, "--metrics=snr,high_snr")
    assert (status, float(rows["b.wav"]["delay_ms"])) == (0, 50) and "delay_ms" in out
    kept = slice(None if longer else -RATE // 20)
    wanted = score(*(soxr.resample(x, rate, RATE)[kept] for x in (clean, noisy)), ["snr"])
    assert float(rows["b.wav"]["snr"]) == pytest.approx(wanted.values["snr"], abs=0.02)
    assert bool(rows["b.wav"]["high_snr"]) == (rate > RATE)


def test_systems_are_compared_with_the_first_on_the_files_that_all_have(evaluate, sentence):
    clean, files = sentence[0], {}
    for name, error in zip("abcd", (0.1, 0.01, 0.001, 0.5), strict=True):
        files[f"c/{name}.wav"] = clean, RATE
        files[f"c/one/{name}.wav"] = 0.9 * clean, RATE
        files[f"<two>/{name}_enhanced.wav"] = (1 - error) * clean, RATE
    del files["c/one/d.wav"]
    words = ["c", "c/one", "<two>", "--metrics=snr", "--report=page.html"]
    status, _, (out, err) = evaluate(files, *words)
    assert (status, err) == (0, "wmjax: c/d.wav: has no partner\n")
    assert re.search(r"<two> +\| 3 +\| 40.000", out)
    # The differences are 0, 20 and 40 dB, and Student's t for two degrees of freedom is 4.303.
    page = Path("page.html").read_text(encoding="utf-8")
    assert "+20.000 ± 49.683" in out and "+20.000 ± 49.683" in page and "<two>" not in page
    rows = list(csv.DictReader(Path("scores.csv").read_text().splitlines()))
    assert [row["system"] for row in rows] == ["one"] * 3 + ["<two>"] * 4
    assert rows[0]["file"] == rows[3]["file"] == "a.wav"


def test_recordings_without_a_reference_get_dnsmos(evaluate, sentence):
    files = {"x/clean.wav": (sentence[0], RATE), "x/noisy.wav": (sentence[1], RATE)}
    status, rows, _ = evaluate(files, "--no-reference", "x", "--report=page.html")
    assert status == 0
    assert float(rows["clean.wav"]["dnsmos_bak"]) > float(rows["noisy.wav"]["dnsmos_bak"]) + 0.5
    assert evaluate({}, "--no-reference", "x", "--metrics=stoi", "--overwrite")[0] == 1
    assert evaluate({}, "x", "--overwrite")[0] == 2
