"""`wmjax match`, the functions behind it, and its page in a browser."""

import csv
import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid

import wmjax
from wmjax.cli.main import main

pytestmark = pytest.mark.slow

SENTENCE = '=1+1 </script><img src=x onerror="window.ran=1"> {{data}} é'
SPEAKER = "@<b>ann</b>"


@pytest.fixture(scope="module")
def corpus():
    """Three sentences. The second has names that a page or a spreadsheet might run."""
    starter = wmjax.load_corpus()
    short = np.flatnonzero(np.diff(starter.sample_bounds) < 48_000)[[0, 5, -1]]
    names, speakers = ("one", SENTENCE, "three"), ("bob", SPEAKER, "zoe")
    return dataclasses.replace(starter.subset(short), names=names, speakers=speakers)


@pytest.fixture
def run(tmp_path, monkeypatch, corpus):
    """The input is the corpus's second sentence, so the right chain is known."""
    monkeypatch.chdir(tmp_path)
    wmjax.save_corpus("corpus", corpus)
    soundfile.write("in.wav", corpus.samples(1) / 4, 16_000, "FLOAT")
    return lambda output, *words: main(["match", "in.wav", output, "--corpus=corpus", *words])


def read_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("method", ["wide", "fused", "wide-2017", "fsc", "segment"])
def test_a_sentence_of_the_corpus_is_traced_to_itself(run, corpus, method):
    assert run("chain.csv", f"--method={method}") == 0
    rows, entry = read_rows("chain.csv"), corpus.entry(1)
    assert list(rows[0]) == ["time", "sentence", "speaker", "offset", "phone", "gain", "zncc"]
    frames = np.arange(0, (len(entry.audio) - 17) // 160 + 1, 3)
    np.testing.assert_allclose([float(row["time"]) for row in rows], frames / 100)
    own = [row for row in rows if (row["sentence"], row["offset"]) == (f"'{SENTENCE}", row["time"])]
    assert len(own) > len(rows) / 2
    for row in own:
        assert row["speaker"] == f"'{SPEAKER}"
        assert row["phone"] == corpus.phones[entry.states[round(float(row["time"]) * 100)] // 3]
        assert float(row["zncc"]) > 0.99


def test_the_tables_zncc_is_equation_one(corpus, sentence):
    match = wmjax.match(sentence[1], corpus)
    rows, power = wmjax.match_table(match, corpus), wmjax.Params().compression
    heard = np.asarray(wmjax.analyse(match.clip, 40).mel, float) ** power
    for position in (2, 40, 90):
        row = rows[position]
        centre, mel = (
            round(row["offset"] * 100),
            corpus.entry(corpus.names.index(row["sentence"])).mel,
        )
        x, s = heard[3 * position - 5 :][:11], mel[centre - 5 :][:11].astype(float) ** power
        wanted = np.corrcoef((x - x.mean(0)).ravel(), (s - s.mean(0)).ravel())[0, 1]
        assert row["zncc"] == pytest.approx(wanted, abs=1e-4)
        assert row["gain"] == match.gains[position]
    with pytest.raises(wmjax.InputError, match="not the one"):
        wmjax.match_table(match, corpus.subset([2, 0]))


def test_a_gain_scales_the_sounds_compressed_power(corpus, sentence):
    match = wmjax.match(sentence[1], corpus)
    louder = dataclasses.replace(match, kept=match.kept._replace(gain=2 * match.kept.gain))
    sounds = [wmjax.match_sound(each, corpus) for each in (match, louder)]
    before, after = (np.var(sound) ** wmjax.Params().compression for sound in sounds)
    assert after / before == pytest.approx(2, rel=1e-3) and sounds[0].shape == sentence[1].shape


def test_the_sound_of_a_sentences_own_segments_is_that_sentence(run, corpus):
    assert run("sound.flac", "--method=segment") == 0
    (sound, rate), wanted = soundfile.read("sound.flac"), corpus.samples(1) / 4
    assert (rate, len(sound)) == (16_000, len(wanted))
    sound, wanted = sound[1600:-1600], wanted[1600:-1600]
    # The input's level is measured with its noise floor taken off, and the corpus's is not.
    level = sound.std() / wanted.std()
    assert level == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(sound, level * wanted, atol=2**-14)


def test_a_long_input_has_one_table_and_a_textgrid_that_agrees(run, corpus, monkeypatch):
    monkeypatch.setattr("wmjax.cli.match.SECONDS", 1)
    assert run("chain.csv") == run("chain.TextGrid") == 0
    rows, seconds = read_rows("chain.csv"), len(corpus.samples(1)) / 16_000
    steps = np.diff([*(float(row["time"]) for row in rows), seconds])
    assert seconds > 1 and 0 < steps.min() <= steps.max() < 0.032
    grid = textgrid.openTextgrid("chain.TextGrid", includeEmptyIntervals=True)
    assert grid.tierNames == tuple(rows[0])[1:] and grid.maxTimestamp == seconds
    for row in rows:
        for name in ("sentence", "speaker", "phone"):
            (label,) = (x for a, b, x in grid.getTier(name).entries if a <= float(row["time"]) < b)
            assert label == row[name].removeprefix("'")


@pytest.mark.parametrize(
    ("words", "samples", "cause"),
    [
        (["out.pdf"], None, "out.pdf: must end in .csv"),
        (["out.csv", "--method=omlsa"], None, "omlsa finds no chain"),
        (["in.wav", "--overwrite"], None, "in.wav: is an input"),
        (["kept.csv"], None, "pass --overwrite"),
        (["out.html"], np.zeros(999), "in.wav: holds only silence"),
        (["out.wav"], np.zeros(0), "in.wav: "),
    ],
)
def test_what_cannot_be_shown_gets_one_line_and_no_file(run, capsys, words, samples, cause):
    Path("kept.csv").write_text("mine")
    if samples is not None:
        soundfile.write("in.wav", samples, 16_000)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(*words) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and before == {path: path.read_bytes() for path in Path().iterdir()}


# Keeps what each segment's player was asked to play.
LISTENER = """
window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, offset, duration) {
  const [from, to] = [offset, offset + duration].map((t) => Math.round(t * this.buffer.sampleRate));
  window.played.push([this.buffer.sampleRate, [...this.buffer.getChannelData(0).slice(from, to)]]);
  return start.call(this, when, offset, duration);
};
"""


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Debian's chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page()


def test_the_page_in_a_browser(run, corpus, page, monkeypatch, capsys):
    monkeypatch.setattr("wmjax.cli.match.SECONDS", 2)
    soundfile.write("in.wav", np.tile(corpus.samples(1), 2), 16_000)
    assert run("page.html", "--method=fsc") == 0
    assert "in.wav: The page shows only the first 2 s" in capsys.readouterr().err
    faults, requests, address = [], [], Path("page.html").absolute().as_uri()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.add_init_script(LISTENER)
    page.goto(address)

    def until(condition):
        page.wait_for_function(f"() => {condition}")

    until("[...document.images].map((image) => image.naturalWidth).join() === '201,201,201'")
    until("[...document.querySelectorAll('audio')].map((a) => a.duration).join() === '2,2,2'")
    assert "first 2 s" in page.inner_text("#note") and SPEAKER in page.inner_text("#legend")
    heights = [float(dot.get_attribute("cy")) for dot in page.locator("#trace circle").all()]
    assert np.diff(heights).max() < 0.1 and heights[0] - heights[-1] > 100  # In pixels, downwards.

    lane = page.locator("#speakers")
    lane.click(position={"x": lane.bounding_box()["width"] * 0.9 / 2, "y": 5})
    until("played.length === 1")
    assert page.inner_text("#sentence") == SENTENCE and page.inner_text("#speaker") == SPEAKER
    assert page.inner_text("#offset").startswith("0.90 s")
    rate, samples = page.evaluate("played[0]")
    heard = np.interp(np.arange(1760) * rate / 16_000, np.arange(len(samples)), samples)
    assert np.corrcoef(heard, corpus.samples(1)[14_400 - 880 :][:1760])[0, 1] > 0.95

    page.keyboard.press("ArrowRight")
    until("played.length === 2")
    assert page.inner_text("#chosen") == "The segment at 0.93 s"
    page.evaluate("document.querySelector('audio').play()")
    until("document.getElementById('timeline').style.getPropertyValue('--playing')")
    assert not faults and page.evaluate("window.ran") is None
    assert [url for url in requests if not url.startswith("data:")] == [address]
