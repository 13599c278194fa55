"""The wrapper around all methods, on arrays."""

import dataclasses
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from wmjax.enhancer import Enhancer, enhance
from wmjax.enhancer.windows import cross_faded, cut_windows
from wmjax.errors import InputError
from wmjax.methods.method import WINDOW, Method
from wmjax.methods.table import NAMES
from wmjax.metrics import output_snr

RATE = 16_000
HALVE = Method("halve", "", lambda settings, params, prepared, clip: np.asarray(clip.audio) / 2)


def hiss(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 0.05, shape).astype(np.float32)


@pytest.fixture(scope="module")
def ordinary(gate, sentence):
    enhanced = enhance(sentence[1], RATE, gate)
    assert output_snr(sentence[0], enhanced) > output_snr(*sentence) + 4
    return enhanced


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    rate=st.sampled_from([8000, 11025, 16000, 44100, 96000]) | st.integers(4000, 50_000),
    length=st.integers(0, 3) | st.integers(9, 12_000),
    channels=st.integers(1, 4),
    level=st.integers(-20, 20),
)
def test_shape_finiteness_and_level(gate, rate, length, channels, level):
    audio = hiss(length, channels) * np.float32(10.0**level)
    enhanced = enhance(audio, rate, gate)
    assert (enhanced.shape, enhanced.dtype) == (audio.shape, audio.dtype)
    assert np.isfinite(enhanced).all()
    assert np.linalg.norm(enhanced.astype(float)) <= np.linalg.norm(audio.astype(float))
    expected = enhance(hiss(length, channels), rate, gate)
    np.testing.assert_allclose(enhanced / 10.0**level, expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("method", NAMES)
def test_every_method_takes_awkward_recordings(method, sentence):
    enhancer = Enhancer(method)
    telephone = soxr.resample(sentence[1][:RATE], RATE, 8000)
    gapped = np.pad(sentence[1][8000:16000], 4000)
    click = np.eye(1, 300, 150)[0]
    for audio, rate in [(telephone, 8000), (gapped, RATE), (click, RATE), (hiss(2), RATE)]:
        enhanced = enhancer(audio, rate)
        assert enhanced.shape == audio.shape
        assert np.linalg.norm(enhanced) <= 1.5 * np.linalg.norm(audio)
        assert np.abs(enhanced).max() <= 2 * np.abs(audio).max()


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000])
def test_the_whole_band_follows_the_gain_without_delay(rate):
    audio = hiss(rate)
    assert output_snr((audio - audio.mean()) / 2, enhance(audio, rate, HALVE)) > 45


def test_above_8_khz_pauses_are_quieter_and_speech_is_kept(gate):
    loud = np.repeat([0.01, 1, 0.01, 0.01], 24_000)
    audio = hiss(96_000) * loud
    high = signal.butter(12, 10_000, "high", fs=48_000, output="sos")
    before, after = (signal.sosfilt(high, x) for x in (audio, enhance(audio, 48_000, gate)))
    assert after[26_000:46_000].std() > 0.9 * before[26_000:46_000].std()
    assert after[60_000:].std() < 0.1 * before[60_000:].std()


def test_a_method_is_told_the_band_of_telephone_speech():
    bands = []
    spy = Method("spy", "", lambda *inputs: bands.append(inputs[3].bandwidth) or inputs[3].audio)
    for rate in (8000, 48_000):
        enhance(hiss(rate), rate, spy)
    assert bands == [4000, 8000]


@pytest.mark.parametrize("weights", [(1, 1), (1, -1), (1e-3, 1), (0, 1), (1, -0.5, 0.2)])
def test_channels_keep_their_levels_and_polarity(gate, sentence, ordinary, weights):
    enhanced = enhance(np.outer(sentence[1], weights), RATE, gate)
    np.testing.assert_allclose(enhanced, np.outer(ordinary, weights), atol=1e-5)


def test_a_talker_keeps_their_place_between_noisy_channels(gate, sentence):
    clean = np.stack([sentence[0], -0.5 * np.roll(sentence[0], 5)], axis=1)
    noisy = clean + hiss(*clean.shape) * clean.std(0) * 10
    enhanced = enhance(noisy, RATE, gate)
    for channel in range(2):
        assert output_snr(clean[:, channel], enhanced[:, channel]) > 10
    gains = np.abs(signal.stft(enhanced.T)[2]) / np.abs(signal.stft(noisy.T)[2])
    voiced = np.abs(signal.stft(clean[:, 0])[2]) > 0.003
    assert np.median(np.abs(np.log(gains[0] / gains[1]))[voiced]) < 0.02


def test_different_talkers_are_enhanced_apart(gate, sentence, ordinary):
    enhanced = enhance(np.stack([sentence[1], sentence[1][::-1]], axis=1), RATE, gate)
    np.testing.assert_allclose(enhanced[:, 0], ordinary, atol=1e-6)
    assert output_snr(sentence[0][::-1], enhanced[:, 1]) > 10


@pytest.mark.parametrize(
    "convert",
    [
        lambda audio: audio.tolist(),
        lambda audio: audio[:, None],
        lambda audio: audio.astype(">f8"),
        jnp.asarray,
        lambda audio: np.round(audio * 2**15).astype(np.int16),
        lambda audio: np.round(audio * 2**15).astype(int).tolist(),
        lambda audio: np.round(audio * 2**31).astype(np.int32),
        lambda audio: np.round((audio + 1) * 2**15).astype(np.uint16),
    ],
)
def test_any_kind_of_array_sounds_the_same(gate, sentence, ordinary, convert):
    assert output_snr(ordinary, enhance(convert(sentence[1]), RATE, gate).ravel()) > 60


@pytest.mark.parametrize(
    ("audio", "rate", "cause"),
    [
        (np.zeros((2, 16000)), RATE, r"\(2, 16000\)"),
        (np.zeros((1, 40)), RATE, r"\(1, 40\)"),
        (np.zeros((9, 2, 2)), RATE, r"\(9, 2, 2\)"),
        (0.5, RATE, r"shape \(\)"),
        ([[0.1], [0.1, 0.2]], RATE, "differ in length"),
        (["a"], RATE, "integers or floats"),
        ([1j], RATE, "integers or floats"),
        ([0.1, np.nan], RATE, "NaN"),
        ([0.1, np.inf], RATE, "infinite"),
        ([0.1], 16, "16 Hz"),
        ([0.1], 16000.5, "whole number"),
        (np.broadcast_to(0.0, 25 * 3600 * RATE), RATE, "25.0 hours"),
    ],
)
def test_bad_arrays_are_named(gate, audio, rate, cause):
    with pytest.raises(InputError, match=cause):
        enhance(audio, rate, gate)


@pytest.mark.parametrize("shape", [(0,), (0, 2), (1,), (RATE,), (RATE, 2)])
def test_silence_stays_silent(gate, shape):
    np.testing.assert_array_equal(enhance(np.zeros(shape), 44_100, gate), np.zeros(shape))


def test_silence_does_not_spoil_the_speech_beside_it(gate, sentence, ordinary):
    def gapped(audio):
        return np.pad(np.insert(audio, 20_000, np.zeros(RATE)), 2 * RATE)

    enhanced = enhance(gapped(sentence[1]), RATE, gate)
    np.testing.assert_allclose(enhanced, gapped(ordinary), atol=1e-6)
    assert not enhanced[: 2 * RATE].any()


def test_a_dc_offset_changes_nothing(gate, sentence, ordinary):
    np.testing.assert_allclose(enhance(sentence[1] + 0.4, RATE, gate), ordinary, atol=1e-5)


@pytest.mark.parametrize("step", [0.05, 10])
def test_a_step_in_level_costs_little(gate, sentence, ordinary, step):
    clean, noisy = (np.tile(audio, 2) for audio in sentence)
    level = np.repeat([0.1, 0.1 * step], len(sentence[0]))
    enhanced = enhance(noisy * level, RATE, gate) / level
    assert output_snr(clean, enhanced) > output_snr(sentence[0], ordinary) - 0.5


def test_clipped_input_gets_no_new_clipping(gate, sentence):
    clipped = np.clip(12 * sentence[1], -1, 1)
    free = 4 * enhance(clipped / 4, RATE, gate)
    enhanced = enhance(clipped, RATE, gate)
    assert np.abs(free).max() > 1.1
    assert np.abs(enhanced).max() <= 1
    assert (np.abs(enhanced) > 0.995).sum() < (np.abs(free) > 0.995).sum() / 10
    assert output_snr(free, enhanced) > 15


def test_strength_runs_from_the_input_to_the_full_effect(gate, sentence, ordinary):
    noisy = sentence[1]
    np.testing.assert_array_equal(enhance(noisy, RATE, gate, strength=0), noisy)
    for strength in (0.01, 0.5, 0.99):
        left = np.linalg.norm(enhance(noisy, RATE, gate, strength=strength) - ordinary)
        assert left == pytest.approx((1 - strength) * np.linalg.norm(noisy - ordinary), rel=1e-3)
    for strength in (-0.1, 1.1, np.nan):
        with pytest.raises(InputError, match="strength"):
            enhance(noisy, RATE, gate, strength=strength)


@pytest.mark.parametrize("length", [WINDOW, WINDOW + 1, 2 * WINDOW - RATE, 3 * WINDOW + 77])
@pytest.mark.parametrize(("workers", "window"), [(1, WINDOW), (2, WINDOW), (1, WINDOW // 2)])
def test_windows_join_exactly_however_the_blocks_arrive(length, workers, window):
    # Each window loses its own mean. White noise has one, and its difference has next to none.
    audio, halve = np.diff(hiss(length + 1, 1), axis=0), dataclasses.replace(HALVE, window=window)
    blocks = np.split(audio, np.sort(np.random.default_rng(0).integers(length, size=9)))
    enhanced = np.concatenate(list(Enhancer(halve).stream(blocks, RATE, workers=workers)))
    np.testing.assert_allclose(enhanced, audio / 2, atol=1e-5)
    np.testing.assert_array_equal(enhanced, enhance(audio, RATE, halve))


def test_a_methods_own_window_applies_only_to_a_recording_that_has_to_be_cut():
    def windows(audio):
        seen = []
        note = Method("note", "", lambda *inputs: seen.append(inputs[3].length) or inputs[3].audio)
        enhance(audio, RATE, dataclasses.replace(note, window=WINDOW // 2))
        return seen

    assert windows(hiss(WINDOW)) == [WINDOW]
    assert all(WINDOW // 4 <= length <= WINDOW // 2 for length in windows(hiss(WINDOW + 1)))
    # A steady tone has no pause to end a window early.
    assert max(windows(np.tile([0.1, -0.1], WINDOW))) == WINDOW // 2


@pytest.mark.parametrize("pause", [9.5, 10.2, 11.4])
def test_a_seam_falls_in_a_pause(pause):
    gains = iter([1, 0])
    first = Method("first", "", lambda *inputs: np.asarray(inputs[3].audio) * next(gains))
    seconds = np.arange(20 * RATE) / RATE
    audio = hiss(len(seconds)) * np.where(abs(seconds - pause) < 0.15, 0.3, 1)
    kept = enhance(audio, RATE, first)
    gain = (kept * audio).reshape(-1, 160).sum(1) / (audio**2).reshape(-1, 160).sum(1)
    assert np.argmax(gain < 0.5) / 100 == pytest.approx(pause, abs=0.03)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2 * RATE, WINDOW), st.floats(12, 30), st.sampled_from([4000, 11_025]))
def test_windows_of_any_size_cover_the_recording(window, seconds, rate):
    audio, lengths = hiss(round(seconds * rate), 2), []
    cuts = (lengths.append(len(part)) or part for part in cut_windows([audio], rate, window))
    parts = cross_faded(cuts, rate)
    np.testing.assert_array_equal(np.concatenate(list(parts)), audio)
    size = window * rate // RATE
    assert len(lengths) == 1 or size // 2 <= min(lengths) <= max(lengths) <= size


def test_windows_that_disagree_leave_no_seam():
    gains = iter([1, 0.2, 1])
    fickle = Method("fickle", "", lambda *inputs: np.asarray(inputs[3].audio) * next(gains))
    tone = np.tile([0.1, -0.1], WINDOW + RATE)
    envelope = np.abs(enhance(tone, RATE, fickle))
    assert envelope.min() < 0.03
    assert np.abs(np.diff(envelope)).max() < 1e-4


def test_memory_is_flat():
    def peak(seconds):
        tracemalloc.start()
        for _ in Enhancer(HALVE).stream((hiss(RATE, 1) for _ in range(seconds)), RATE):
            pass
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(300) < 1.2 * peak(60)


def test_new_parameters_are_never_served_an_old_preparation():
    scale = dataclasses.replace(
        HALVE, run=lambda _, params, __, clip: clip.audio * params[0], params=lambda: (1.0,)
    )
    audio, factor = hiss(999), np.array(0.5)
    first = enhance(audio, RATE, scale, params=(factor,))
    np.testing.assert_allclose(enhance(audio, RATE, scale, params=(factor / 2,)), first / 2)
    with pytest.raises(InputError, match="parameters of halve"):
        enhance(audio, RATE, scale, params=[0.5])


def test_a_stream_of_flat_blocks_yields_flat_blocks():
    audio = np.random.default_rng(0).normal(0, 0.1, 20 * RATE).astype(np.float32)
    blocks = list(Enhancer(HALVE).stream(np.array_split(audio, 7), RATE))
    np.testing.assert_array_equal(np.concatenate(blocks), Enhancer(HALVE)(audio, RATE))
