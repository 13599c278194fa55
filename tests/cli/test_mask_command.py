"""`wmjax mask`, and the piecewise masks behind it."""

import tracemalloc

import jax
import numpy as np
import pytest
import soundfile

from wmjax.cli.main import main
from wmjax.files.samples import resample
from wmjax.presence import stream
from wmjax.presence.markov import binary_mask
from wmjax.presence.masks import MASKS
from wmjax.signal.stft import power, stft


@pytest.fixture
def masks_of(tmp_path):
    def run(audio, rate=16_000, *options):
        source, target = tmp_path / "ïn put.WAV", tmp_path / "out.npz"
        soundfile.write(source, audio, rate, "FLOAT")
        assert main(["mask", str(source), str(target), "--overwrite", *options]) == 0
        with np.load(target) as arrays:
            return dict(arrays)

    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mask2d", "imcra"])
def test_pieces_give_the_masks_of_the_whole(name, sentence):
    tracker, params = MASKS[name]
    grid, noisy = tracker.settings.grid, sentence[1] / sentence[1].std()
    # The first sounds straddle two pieces, and the last piece is short.
    audio = np.concatenate([np.zeros(510 * grid.hop - 7), *[noisy] * 4], dtype=np.float32)
    blocks = np.split(audio[:, None], [0, 5, 70_001, 70_002])
    soft, binary = map(
        np.vstack, zip(*stream.stream_masks(tracker, params, lambda: blocks), strict=True)
    )

    @jax.jit
    def whole(audio):
        powers = power(stft(audio, grid))
        presence = tracker.track(params, powers, np.ones(len(powers), bool))
        return presence.soft, binary_mask(presence)

    expected = whole(audio)
    np.testing.assert_allclose(soft, expected[0], atol=1e-4)
    np.testing.assert_array_equal(binary, expected[1])


@pytest.mark.parametrize("extra", [-257, -256, -255, 0, 1, 255, 256, 257])
def test_spectra_have_every_frame_whatever_is_left_after_a_piece(extra):
    grid = MASKS["mask2d"][0].settings.grid
    audio = np.random.default_rng(0).normal(size=stream.PIECE * grid.hop + extra)
    pieces = list(stream.spectra([audio.astype(np.float32)[:, None]], grid))
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(audio, (256, 511)), 512)[::256]
    expected = np.abs(np.fft.rfft(frames * grid.taper())) ** 2
    assert all(len(piece) == stream.PIECE for piece in pieces[:-1])
    np.testing.assert_allclose(np.vstack(pieces), expected, rtol=1e-3, atol=1e-2)


def test_the_masks_lie_on_the_speech(masks_of, sentence, tmp_path):
    clean, noisy = sentence
    arrays = masks_of(noisy, 16_000, "--plot")
    grid = MASKS["mask2d"][0].settings.grid
    speech, noise = (next(stream.spectra([x[:, None]], grid)) for x in (clean, noisy - clean))
    assert arrays["soft"].dtype == np.float32 and arrays["binary"].dtype == bool
    assert arrays["soft"].shape == (len(arrays["seconds"]), len(arrays["hertz"])) == speech.shape
    assert (arrays["seconds"][1], arrays["hertz"][-1]) == (0.016, 8000)
    for name in ("soft", "binary"):
        assert arrays[name][speech > 10 * noise.mean()].mean() > 0.9
        assert arrays[name][speech < 0.1 * noise.mean()].mean() < 0.1
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("rate", "change"),
    [
        (16_000, lambda x: 1e-9 * x),
        (16_000, lambda x: 1e30 * x),
        (16_000, lambda x: x + 0.3),
        (16_000, lambda x: np.stack([x, -x, 0 * x], axis=1)),
        (44_100, lambda x: x),
        (8_000, lambda x: x),
    ],
)
def test_level_offset_channels_and_rate_leave_the_mask_alone(masks_of, sentence, rate, change):
    plain, changed = (
        masks_of(sentence[1]),
        masks_of(change(resample(sentence[1], 16_000, rate)), rate),
    )
    within = plain["hertz"] < 0.43 * min(rate, 16_000)
    assert np.abs(changed["soft"] - plain["soft"])[:, within].mean() < 0.01
    assert not changed["soft"][:, plain["hertz"] > rate / 2].any()


@pytest.mark.parametrize(("audio", "frames"), [([], 1), ([0.5], 2), ([0.0] * 5120, 21)])
def test_nothing_and_silence_hold_no_speech(masks_of, audio, frames):
    arrays = masks_of(np.array(audio), 16_000, *(["--plot"] if not audio else []))
    assert arrays["soft"].shape == (frames, 257)
    assert not arrays["soft"].any() and not arrays["binary"].any()


def test_memory_does_not_grow_with_the_recording(masks_of, sentence, tmp_path):
    masks_of(sentence[1])
    peaks = []
    for repeats in (20, 80):
        source = tmp_path / f"{repeats}.wav"
        soundfile.write(source, np.tile(sentence[1], repeats), 16_000)
        tracemalloc.start()
        assert main(["mask", str(source), str(source.with_suffix(".npz"))]) == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 2e6  # The extra soft mask alone has 11 MB.


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nan.wav new.npz", "nan.wav: holds NaN"),
        ("cut.wav new.npz", "cut.wav: truncated"),
        ("old.npz new.npz", "old.npz: damaged, or not audio"),
        ("none.wav new.npz", "none.wav: cannot be read"),
        ("good.wav old.npz", "old.npz: exists"),
        ("good.wav drawn.npz --plot", "drawn.png: exists"),
        ("good.wav good.wav --overwrite", "good.wav: the output's name must end in .npz"),
        ("good.wav new.npz --method wide", "choose from mask2d, mask2d-2015, cshmm, imcra"),
    ],
)
def test_a_fault_gets_one_line_and_changes_no_file(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    soundfile.write("good.wav", np.linspace(-1, 1, 4000), 16_000)
    soundfile.write("nan.wav", [0.1, np.nan], 16_000, "FLOAT")
    (tmp_path / "cut.wav").write_bytes((tmp_path / "good.wav").read_bytes()[:3000])
    for name in ("old.npz", "drawn.png"):
        (tmp_path / name).write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["mask", *words.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
