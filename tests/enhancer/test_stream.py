"""`wmjax.Stream`, and the pure step behind it."""

import dataclasses
import functools
import itertools
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import wmjax
from wmjax import InputError, Stream
from wmjax.enhancer import live
from wmjax.enhancer.stream import stream_recording
from wmjax.methods.method import Causal, Method
from wmjax.methods.table import LIVE_NAMES, NAMES
from wmjax.metrics import output_snr
from wmjax.signal.stft import GRID, HALF_OVERLAP

RATE = 16_000


def scaling(gain, grid=HALF_OVERLAP):
    """A method without a state."""
    causal = Causal(lambda *_: grid, lambda *_: (), lambda _, __, state, x: (state, gain * x))
    return Method("scaling", "", None, causal=causal)


HALVE = scaling(0.5)


def hiss(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 0.05, shape).astype(np.float32)


def through(stream, audio, cuts=()):
    """The whole output, with the delay taken out."""
    blocks = [*map(stream.process, np.split(audio, cuts)), stream.flush()]
    return np.concatenate(blocks)[stream.delay :]


def decibels(after, before):
    return 20 * np.log10(after.std() / before.std())


@pytest.mark.parametrize(
    ("rate", "grid"), [(8000, HALF_OVERLAP), (16_000, GRID), (44_100, HALF_OVERLAP), (11_025, GRID)]
)
def test_a_plain_gain_comes_through_at_the_stated_delay(rate, grid):
    audio = hiss(rate)
    assert output_snr(audio, through(Stream(rate, method=scaling(1, grid)), audio)) > 30


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(cuts=st.lists(st.integers(0, 3000), max_size=30).map(sorted) | st.just(range(3000)))
def test_the_cutting_changes_no_bit(cuts):
    audio, stream = hiss(3000), Stream(RATE, method="omlsa")
    whole = through(stream, audio)
    blocks = np.split(audio, cuts)
    outputs = [stream.process(block) for block in blocks]
    assert [*map(len, outputs)] == [*map(len, blocks)]
    np.testing.assert_array_equal(np.concatenate([*outputs, stream.flush()])[stream.delay :], whole)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "rate"), [*itertools.product(LIVE_NAMES, [RATE]), ("live", 48_000), ("live", 8000)]
)
def test_it_removes_noise_and_hears_at_most_40_ms_ahead(method, rate, sentence):
    # The recording has rumble, which a method is right to take for noise.
    rumble = signal.sosfiltfilt(signal.butter(8, 60, fs=RATE, output="sos"), sentence[0])
    clean = soxr.resample(sentence[0] - rumble, RATE, rate)
    noisy = clean + hiss(len(clean)) * clean.std() * 10
    stream = Stream(rate, method=method)
    enhanced = through(stream, noisy)
    assert output_snr(clean, enhanced) > output_snr(clean, noisy) + 2
    assert signal.correlate(enhanced, clean).argmax() == len(clean) - 1
    ahead = []
    for change in range(rate, rate + stream.hop, stream.hop // 4):
        other = through(stream, np.concatenate([noisy[:change], hiss(stream.delay)]))
        ahead.append(change - np.flatnonzero(other != enhanced[: len(other)])[0])
    assert 0 < max(ahead) <= stream.delay <= 0.04 * rate


def test_the_stream_gives_what_the_network_does_on_a_whole_clip(sentence):
    noisy, method = sentence[1], wmjax.find_method("live")
    whole = method.run(None, method.params(), None, wmjax.pad(noisy / noisy.std()))
    whole = np.asarray(whole)[: len(noisy)] * noisy.std()
    assert output_snr(whole, through(Stream(RATE), noisy)) > 35


@pytest.mark.slow
@pytest.mark.parametrize("method", LIVE_NAMES)
def test_level_offset_silence_and_steps_leave_it_working(method, sentence):
    clean, noisy = sentence
    stream, silence = Stream(RATE, method=method), np.zeros(2 * RATE + 77, np.float32)
    usual = through(stream, noisy)
    assert output_snr(usual, through(stream, noisy * 1e-3) * 1e3) > 30
    assert output_snr(usual, through(stream, noisy + 0.3)) > 30
    assert not through(stream, silence).any()

    def last_snr(*pasts):
        enhanced = through(stream, np.concatenate([*pasts, noisy]))
        assert abs(enhanced).max() < 2 * max(abs(each).max() for each in (*pasts, noisy))
        return output_snr(clean, enhanced[-len(noisy) :])

    assert last_snr(silence) > output_snr(clean, usual) - 1.5
    settled = last_snr(noisy, noisy)
    assert last_snr(noisy, silence) > settled - 1
    for step in (0.01, 100):
        assert last_snr(step * noisy, noisy, noisy, noisy) > settled - 1


@pytest.mark.parametrize("method", LIVE_NAMES)
def test_wild_levels_leave_the_state_finite(method):
    levels = 10.0 ** np.random.default_rng(0).choice([-40, -20, -10, 0, 10], 60)
    stream = Stream(RATE, method=method)
    assert np.isfinite(stream.process(hiss(60_000) * levels.repeat(1000))).all()
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(stream.state))


def test_memory_does_not_grow():
    stream, block = Stream(RATE, method="omlsa"), hiss(160)
    shapes = jax.tree.map(jax.typeof, stream.state)
    tracemalloc.start()
    used = []
    for _ in range(3):
        for _ in range(500):
            stream.process(block)
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[2] - used[1] < 20 * block.nbytes
    assert jax.tree.map(jax.typeof, stream.state) == shapes


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (np.append(hiss(999), np.nan), "NaN"),
        (np.append(hiss(999), 1e30), "full scale"),
        (hiss(300, 2), r"expected \(samples,\)"),
        (0.5, "expected"),
        ([1, 2**20], "16-bit"),
        ([[1], [2, 3]], "rows"),
        (b"\0\0", "expected"),
    ],
)
def test_a_refused_block_leaves_the_state_as_it_was(block, cause):
    audio, stream = hiss(2000), Stream(RATE, method="omlsa")
    wanted = through(stream, audio)
    first = stream.process(audio[:1000])
    with pytest.raises(InputError, match=cause):
        stream.process(block)
    found = np.concatenate([first, stream.process(audio[1000:]), stream.flush()])
    np.testing.assert_array_equal(found[stream.delay :], wanted)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "learned"}, "learned cannot run live; choose from live, omlsa, mask2d"),
        ({"params": wmjax.Params()}, "wide cannot run live"),
        ({"rate": 100}, "100 Hz"),
        ({"rate": "16000"}, "whole number"),
        ({"channels": 0}, "channels"),
        ({"strength": 2}, "strength"),
    ],
)
def test_what_cannot_run_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Stream(**{"rate": RATE, **arguments})


def test_a_network_that_hears_ahead_is_refused():
    params = wmjax.find_method("live").params()
    config = dataclasses.replace(params.network.config, lookahead=1)
    with pytest.raises(InputError, match="lookahead of 0"):
        Stream(RATE, params=type(params)(dataclasses.replace(params.network, config=config)))


def test_the_table_lists_the_causal_methods():
    assert {name for name in NAMES if wmjax.find_method(name).causal} == set(LIVE_NAMES)


def test_blocks_keep_their_shape_and_integers_are_pcm():
    stream, pcm = Stream(RATE, method=HALVE), (hiss(900) * 2**15).astype(np.int16)
    wanted = through(stream, pcm / np.float32(2**15))
    assert wanted.dtype == np.float32
    np.testing.assert_array_equal(through(stream, pcm), wanted)
    column = through(stream, pcm[:, None] / 2**15)
    assert (column.shape, column.dtype) == ((900, 1), np.float64)
    assert Stream(RATE, 12, HALVE).process(hiss(1, 12)).shape == (1, 12)


def test_strength_mixes_in_the_delayed_input():
    audio = hiss(3000)
    full, part = (through(Stream(RATE, method=HALVE, strength=s), audio) for s in (1, 0.25))
    np.testing.assert_allclose(part, 0.25 * full + 0.75 * audio, atol=1e-7)


def test_strength_fades_to_a_new_value_within_a_frame_and_compiles_nothing(caplog):
    tone = np.sin(np.arange(8000, dtype=np.float32) * (2 * np.pi / 64)) / 2
    full, stream = through(Stream(RATE, method=scaling(0)), tone), Stream(RATE, method=scaling(0))
    with jax.log_compiles():
        before = stream.process(tone[:4000])
        stream.strength = 0.25
        found = np.concatenate([before, stream.process(tone[4000:])])[stream.delay :]
    assert not caplog.records
    np.testing.assert_array_equal(before[stream.delay :], full[: 4000 - stream.delay])
    np.testing.assert_allclose(found[4000:], 0.75 * tone[4000 : len(found)], atol=1e-6)
    # A click would bend the wave far more than the tone itself does.
    assert abs(np.diff(found, 2)).max() < abs(np.diff(tone, 2)).max()
    with pytest.raises(InputError, match="between 0 and 1"):
        stream.strength = np.nan
    assert stream.strength == stream.settings.strength == 0.25


def test_the_pure_step_takes_the_streams_strength_unless_it_is_given_one():
    stream = Stream(RATE, method=scaling(0), strength=0.25)
    first, second = hiss(2, stream.hop, 1)
    step = jax.jit(functools.partial(live.step, stream.settings, stream.params))
    state, _ = step(stream.state, first)
    np.testing.assert_allclose(step(state, second)[1], 0.75 * first, atol=1e-7)
    np.testing.assert_allclose(step(state, second, 0.5)[1], 0.5 * first, atol=1e-7)


@pytest.mark.parametrize("length", [0, 1, 300, 4096, 4097, 40_000])
def test_a_recording_comes_out_as_the_stream_gives_it(length):
    audio = hiss(length, 2) + np.float32(0.1)
    blocks = list(stream_recording(iter(np.split(audio, [0, 7, 5000])), RATE, "omlsa", None, 0.8))
    wanted = through(Stream(RATE, 2, "omlsa", strength=0.8), audio)
    np.testing.assert_allclose(np.concatenate([audio[:0], *blocks]), wanted, atol=1e-6)


def test_a_recording_is_read_only_as_far_as_its_output_is_wanted():
    blocks = iter([hiss(1000)] * 100)
    assert next(stream_recording(blocks, RATE, HALVE)).ndim == 1
    assert len(list(blocks)) > 90


@pytest.mark.slow
@pytest.mark.parametrize("method", LIVE_NAMES)
def test_the_step_serializes_with_jax_export(method, sentence):
    stream = Stream(RATE, method=method)
    hops, state = sentence[1][: 20 * stream.hop].reshape(20, -1, 1), stream.state
    step = jax.jit(functools.partial(live.step, stream.settings, stream.params))
    loaded = jax.export.deserialize(jax.export.export(step)(state, hops[0]).serialize())
    found = jax.lax.scan(loaded.call, state, hops)[1].ravel()
    assert output_snr(stream.process(hops.ravel())[stream.hop :], found[: -stream.hop]) > 80


def test_the_output_stays_within_full_scale():
    assert abs(through(Stream(RATE, method=scaling(10)), hiss(3000))).max() == 1


def test_channels_share_a_gain_only_for_one_talker(sentence):
    clean, noisy = sentence
    alone, stream = through(Stream(RATE, method="omlsa"), noisy), Stream(RATE, 2, "omlsa")
    for weights in ([1, -0.5], [1, 0]):
        copies = through(stream, np.outer(noisy, weights))
        np.testing.assert_allclose(copies, np.outer(alone, weights), atol=1e-4)
    apart = through(stream, np.stack([noisy, noisy[::-1]], 1))
    assert output_snr(alone[RATE // 2 :], apart[RATE // 2 :, 0]) > 40

    pair = np.stack([noisy, np.roll(clean, 5) + hiss(len(clean), seed=1) * clean.std() * 10], 1)
    voiced = abs(signal.stft(clean)[2]) > 0.003

    def wander(enhanced):
        gains = abs(signal.stft(enhanced.T)[2]) / abs(signal.stft(pair.T)[2])
        return np.median(abs(np.log(gains[0] / gains[1]))[voiced])

    unlinked = np.stack([alone, through(Stream(RATE, method="omlsa"), pair[:, 1])], 1)
    assert wander(through(stream, pair)) < wander(unlinked) / 2


def test_above_8_khz_noise_is_removed_and_speech_is_kept():
    noise, burst = hiss(96_000) / 30, hiss(96_000, seed=1) * np.repeat([0, 0, 1, 0], 24_000)
    low, high = (
        signal.butter(12, f, k, fs=48_000, output="sos") for f, k in [(14e3, "low"), (16e3, "high")]
    )
    audio = noise + signal.sosfilt(low, burst)
    enhanced = through(Stream(48_000, method="omlsa"), audio)
    during = slice(50_000, 70_000)
    assert decibels(enhanced[during], audio[during]) > -0.5
    assert decibels(*(signal.sosfilt(high, x)[30_000:45_000] for x in (enhanced, audio))) < -15
    top = signal.butter(12, 19e3, "high", fs=48_000, output="sos")
    assert decibels(*(signal.sosfilt(top, x)[during] for x in (enhanced, audio))) < -10


@pytest.mark.slow
def test_a_batch_of_calls_under_jit_and_vmap_gives_each_its_own_stream(sentence):
    stream, calls = Stream(RATE), np.stack([sentence[1][:12_800], hiss(12_800), np.zeros(12_800)])
    calls[2, 99] = np.nan

    @jax.jit
    @jax.vmap
    def serve(hops):
        step = jax.tree_util.Partial(live.step, stream.settings, stream.params)
        return jax.lax.scan(step, live.init(stream.settings, stream.params), hops)[1].ravel()

    found = serve(jnp.reshape(calls, (3, -1, stream.hop, 1)))
    for call, output in zip(np.nan_to_num(calls), found, strict=True):
        wanted = Stream(RATE).process(call)[stream.hop :]
        np.testing.assert_allclose(output[: -stream.hop], wanted, atol=1e-5)
