"""Keeping one voice, from Python and through the command, with the shipped weights."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import butter, oaconvolve, sosfilt

import wmjax
from wmjax import RATE, InputError
from wmjax.cli.main import main
from wmjax.enhancer import sample as samples
from wmjax.enhancer.sample import voice_pieces
from wmjax.files.audio import read_mono
from wmjax.metrics import erased, si_sdr

SPEECH = sorted((Path(wmjax.__file__).parent / "data" / "speech").glob("*.flac"))
HISS = np.random.default_rng(0).normal(0, 0.01, 8 * RATE)


@pytest.fixture(scope="module")
def reader(sentence):
    """A sentence, and a sample of its reader that does not hold it."""
    return sentence[0], np.concatenate([read_mono(path) for path in SPEECH[2:]])


@pytest.fixture(scope="module")
def rival(reader):
    """The same for a voice of the starter corpus, as loud as the reader."""
    corpus = wmjax.load_corpus()
    own = [n for n, who in enumerate(corpus.speakers) if who == corpus.speakers[0]]
    audio = np.concatenate([corpus.samples(n) for n in own]).astype(np.float32)
    speech = audio[: len(reader[0])]
    return speech * (reader[0].std() / speech.std()), audio[len(speech) :][
        : 15 * RATE
    ] / audio.max()


@pytest.fixture
def command(tmp_path, monkeypatch, capfd, reader, rival):
    monkeypatch.chdir(tmp_path)
    for name, audio in {"both": reader[0] + rival[0], "me": reader[1], "her": rival[1]}.items():
        soundfile.write(f"{name}.wav", audio, RATE, "FLOAT")
    return lambda words: (main(["enhance", *words.split()]), capfd.readouterr().err.splitlines())


def test_the_sample_chooses_the_talker(reader, rival):
    for speech, sample in (reader, rival):
        assert si_sdr(speech, wmjax.enhance(reader[0] + rival[0], RATE, voice=sample)) > 6


def test_a_lone_talker_keeps_their_words_and_loses_the_noise(reader, sentence):
    clean, noisy = sentence
    kept = wmjax.enhance(noisy, RATE, voice=reader[1])
    assert erased(clean, kept) < 3 and si_sdr(clean, kept) > si_sdr(clean, noisy) + 3


def test_the_samples_level_silence_rate_and_channels_do_not_matter(reader, rival):
    both, sample = reader[0] + rival[0], reader[1]
    enhancer = wmjax.Enhancer("voice")
    usual = enhancer.with_voice(sample, RATE)(both, RATE)
    for changed, rate in [
        (1e-4 * sample + 1e-5, RATE),
        (np.pad(sample, 9 * RATE), RATE),
        (np.int16(20_000 * np.stack([sample, -sample], 1)), RATE),
        (soxr.resample(sample, RATE, 44_100), 44_100),
    ]:
        assert si_sdr(usual, enhancer.with_voice(changed, rate)(both, RATE)) > 25


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        (HISS[: 5 * RATE - 1], "lasts 4.9 s"),
        (np.zeros(0), "lasts 0 s"),
        (np.zeros(8 * RATE), "is silent"),
        (np.pad(HISS[:RATE], 4 * RATE), "is silent"),
        (HISS, "holds no speech"),
        (np.cumsum(HISS), "holds no speech"),
        (np.sin(np.arange(8 * RATE) / 50), "holds no speech"),
        (HISS * (np.arange(len(HISS)) % 8000 < 3000) + 0.01 * HISS[::-1], "holds no speech"),
        (np.pad(HISS[:RATE], 3 * RATE) + 0.01 * HISS[RATE:], "holds no speech, or hardly any"),
        (HISS * np.nan, "holds NaN"),
    ],
)
def test_a_useless_sample_is_refused(sample, cause):
    with pytest.raises(InputError, match=f"^voice: {cause}"):
        wmjax.enhance(HISS, RATE, voice=sample)


TIME = np.arange(6 * RATE) / RATE


def tone(hertz, harmonics=1):
    phase = 2 * np.pi * np.cumsum(hertz + 0 * TIME) / RATE
    return sum(np.sin(number * phase) / number for number in range(1, harmonics + 1))


def on(seconds, period):
    return TIME % period < seconds


OTHER_SOUNDS = {
    "American ringback": (tone(440) + tone(480)) * on(2, 4),
    "European ringback": tone(425) * on(1, 3),
    "busy, overdriven": np.tanh(tone(480) + tone(620)) * on(0.5, 1),
    "buzzer": tone(220, 20) * on(0.6, 1.2),
    "siren": tone(900 + 300 * tone(0.5)) * (1.1 + tone(0.3)),
    "chirps": tone(2500 + 9000 * (TIME % 0.2)) * on(0.13, 0.2),
    "warbler": tone(1800 + 250 * tone(14) + 300 * tone(0.7), 2) * on(0.18, 0.25),
    "dove": tone(480 + 60 * tone(1.3)) * np.maximum(tone(1.3), 0),
}


@pytest.fixture(params=["the network", "no network"])
def judged_by(request, monkeypatch):
    """A verdict must also hold for weights that keep every sound."""
    if request.param == "no network":
        monkeypatch.setattr("wmjax.methods.learned.enhance_clip", lambda network, clip: clip.audio)


@pytest.mark.parametrize("sound", OTHER_SOUNDS.values(), ids=OTHER_SOUNDS)
def test_birds_and_signal_tones_are_refused(sound, judged_by):
    with pytest.raises(InputError, match="holds no speech"):
        voice_pieces(sound + 0.1 * HISS[: len(sound)], RATE)


def test_unusual_voices_are_accepted(reader, judged_by):
    speech = reader[1][: len(TIME)] / reader[1].std()
    notes = np.array([220, 247, 294, 330, 294, 247])[TIME.astype(int)]
    for voice in (
        soxr.resample(reader[1], RATE, RATE // 2),  # As high as a small child's.
        sosfilt(butter(2, 600, fs=RATE, output="sos"), speech),
        speech + OTHER_SOUNDS["chirps"],
        tone(196 * (1 + 0.02 * tone(5.5)), 12),  # One note, with no pause.
        tone(notes * (1 + 0.02 * tone(5.5)), 12) * on(0.85, 1),  # Sung.
    ):
        assert len(voice_pieces(voice, RATE)) >= 2


def test_five_seconds_in_as_much_noise_are_a_sample(reader):
    speech = reader[1][: 5 * RATE]
    pieces = voice_pieces(speech + HISS[: len(speech)] * speech.std() / HISS.std(), RATE)
    np.testing.assert_allclose(pieces.std(1), [1, 1], rtol=1e-4)


def test_a_sample_that_is_mostly_pause_gives_its_speech_alone(reader):
    speech = reader[1]
    room = np.random.default_rng(1).normal(0, speech.std() / 100, 300 * RATE)
    room[RATE : RATE + 3200] += 30 * speech.std() * np.sin(np.arange(3200) / 64)  # A thump.
    room[100 * RATE :][: len(speech)] += speech
    assert 0 <= len(voice_pieces(room, RATE)) - len(voice_pieces(speech, RATE)) <= 1


def test_samples_inside_the_input_are_not_enhanced(command):
    Path("in/samples").mkdir(parents=True)
    shutil.copy("both.wav", "in/a.wav")
    shutil.copy("me.wav", "in/samples/a.wav")
    assert command("in out --voice in/samples") == (0, [])
    assert [path.name for path in Path("out").rglob("*.wav")] == ["a.wav"]


def test_a_long_sample_is_cut_with_a_note(command, reader, monkeypatch):
    for module in ("cli.voices", "enhancer.enhancer", "enhancer.sample"):
        monkeypatch.setattr(f"wmjax.{module}.MOST_SECONDS", 6)
    assert command("both.wav out.wav --voice me.wav") == (0, [f"wmjax: me.wav: {samples.CUT}"])
    with pytest.warns(UserWarning, match=samples.CUT):
        kept = wmjax.enhance(read_mono(Path("both.wav")), RATE, voice=reader[1])
    short = wmjax.enhance(read_mono(Path("both.wav")), RATE, voice=reader[1][: 6 * RATE])
    np.testing.assert_allclose([kept, read_mono(Path("out.wav"))], [short, short], atol=1e-6)


def test_a_folder_of_samples_is_paired_by_name(command, reader, rival):
    for folder in ("in/deep", "voices/deep"):
        Path(folder).mkdir(parents=True)
    for name in ("a", "deep/a", "b"):
        shutil.copy("both.wav", f"in/{name}.wav")
    soundfile.write("voices/a.flac", reader[1], RATE)
    shutil.copy("her.wav", "voices/deep/a.wav")
    status, errors = command("in out --voice voices")
    assert status == 1 and "b.wav: has no sample of its name in voices" in errors[0]
    assert si_sdr(reader[0], read_mono(Path("out/a.wav"))) > 6
    assert si_sdr(rival[0], read_mono(Path("out/deep/a.wav"))) > 6

    shutil.copy("her.wav", "voices/b.wav")
    assert command("in out --voice voices") == (0, [])
    shutil.copy("me.wav", "voices/b.wav")
    for words, stale in (("--voice voices", 1), ("--voice her.wav", 1), ("", 3)):
        status, errors = command(f"in out {words}")
        assert status == 1 and sum("--voice)" in line for line in errors) == stale
    assert "inputs or outputs" in command("in voices --voice voices --overwrite")[1][0]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("both.wav out.wav --voice nobody.wav", "nobody.wav"),
        ("both.wav out.wav --voice both.wav", "both.wav: lasts 2.9 s"),
        ("both.wav me.wav --voice me.wav --overwrite", "me.wav: is an input"),
        ("both.wav out.wav --voice me.wav --method wiener", "wiener cannot keep one voice"),
        ("both.wav out.wav --method voice", "needs a sample"),
        ("me.wav out.wav --voice .", "holds inputs or outputs"),
        ("- out.wav --voice .", "a pipe has no name"),
        ("both.wav out.wav --voice=", "needs a file or a folder"),
    ],
)
def test_the_command_refuses_in_a_line(command, words, cause):
    before = Path("me.wav").read_bytes()
    status, (line,) = command(words)
    assert status and cause in line
    assert not Path("out.wav").exists() and Path("me.wav").read_bytes() == before


def in_a_room(audio):
    time = np.arange(RATE) / RATE
    response = 0.05 * np.random.default_rng(0).normal(size=RATE) * 10 ** (-3 * time / 0.7)
    response[0] = 1
    return oaconvolve(audio, response)


def resampled(rate):
    return lambda audio: soxr.resample(soxr.resample(audio, RATE, rate), rate, RATE)


def on_a_telephone(audio):
    return sosfilt(butter(8, [300, 3400], "bandpass", fs=RATE, output="sos"), audio)


CHANNELS = {
    "7.7 kHz": resampled(15_400),
    "4 kHz": resampled(8_000),
    "telephone": on_a_telephone,
    "room": in_a_room,
}


@pytest.mark.parametrize("channel", CHANNELS.values(), ids=CHANNELS)
def test_the_talker_is_known_by_a_sample_from_another_channel(reader, rival, channel):
    for clean, sample in (reader, rival):
        keep = wmjax.Enhancer("voice").with_voice(channel(sample), RATE)
        assert erased(clean, keep(clean, RATE)) < 3
        assert si_sdr(clean, keep(reader[0] + rival[0], RATE)) > 3


@pytest.mark.parametrize("name", ["7.7 kHz", "4 kHz", "telephone"])
def test_a_talker_in_a_narrower_band_than_the_sample_is_kept(reader, rival, name):
    for clean, sample in (reader, rival):
        narrow = CHANNELS[name](clean)
        assert erased(narrow, wmjax.enhance(narrow, RATE, voice=sample)) < 3
