"""Sound keeps its container's clock, whether it starts late, was joined, jitters or drifts."""

import av
import numpy as np
import pytest
from scipy.signal import hilbert

from tests.media import SECONDS, Sound, decoded, make, rewrite, sweeps
from wmjax.files.audio import read_audio

RATE = 16_000


def retimed(clock):
    """Give each packet the time that `clock` makes of the packets' times, in samples."""

    def retime(packets):
        times = np.round(clock(np.array([packet.pts for packet in packets]))).astype(int).tolist()
        for packet, time in zip(packets, times, strict=True):
            packet.pts = packet.dts = time

    return retime


@pytest.mark.parametrize("new", ["wav", "flac", "m4a", "mka"])
def test_a_late_track_starts_with_silence_where_it_cannot_start_late(tmp_path, new):
    source = make(tmp_path / "a.mov", [Sound("alac", RATE, start=1)], video=True)
    expected = np.pad(sweeps(RATE, 1), [(RATE, 0), (0, 0)])
    np.testing.assert_allclose(read_audio(source).samples[: len(expected)], expected, atol=1e-4)
    (after,) = decoded(rewrite(source, f"b.{new}")[0])
    assert (after.start, len(after.samples) / RATE) == (0, pytest.approx(1 + SECONDS, abs=0.001))
    np.testing.assert_allclose(-after.samples[: len(expected)], expected, atol=1e-4)


@pytest.mark.parametrize(("suffix", "codec"), [("mkv", "opus"), ("ts", "aac"), ("wmv", "wmav2")])
def test_a_late_track_is_read_from_the_first_picture(tmp_path, suffix, codec):
    sound = Sound(codec, bit_rate=64_000, start=1.4)
    samples, rate = read_audio(make(tmp_path / f"a.{suffix}", [sound], video=True))
    assert len(samples) / rate == pytest.approx(1.4 + SECONDS, abs=0.1)
    assert np.argmax(np.abs(samples) > 0.1) / rate == pytest.approx(1.4, abs=0.1)


@pytest.mark.parametrize("rate", [16_000, 44_100, 48_000])
def test_m4as_that_were_joined_without_encoding_do_not_grow(tmp_path, rate):
    """Each piece's priming overlaps the piece before, as FFmpeg's concat demuxer lays them."""
    piece, length = make(tmp_path / "piece.m4a", [Sound("aac", rate)]), int(SECONDS * rate)
    with av.open(source := tmp_path / "a.m4a", "w") as output:
        last = -np.inf
        for number in range(6):
            with av.open(piece) as container:
                if not number:
                    stream = output.add_stream_from_template(container.streams[0])
                for packet in filter(lambda each: each.size, container.demux()):
                    packet.pts = packet.dts = last = max(packet.pts + number * length, last + 1)
                    packet.stream = stream
                    output.mux(packet)
    samples = read_audio(rewrite(source)[0]).samples[:, 0]
    assert len(samples) == pytest.approx(6 * length, abs=0.002 * rate)
    middle = slice(rate // 10, rate)
    assert np.corrcoef(-samples[5 * length :][middle], sweeps(rate, 1)[middle, 0])[0, 1] > 0.95


@pytest.mark.parametrize("speed", [0.998, 1.002, 1.01])
@pytest.mark.parametrize(("name", "video"), [("a.mkv", True), ("a.m4a", False)])
def test_a_drifting_sound_card_is_followed_with_no_splice(tmp_path, name, video, speed):
    pitch, seconds = 437, 60
    tone = np.sin(2 * np.pi * pitch * np.arange(seconds * RATE) / RATE).astype("f4")[:, None] / 2
    sound = Sound("alac", RATE, samples=tone, retime=retimed(lambda times: times * speed))
    samples = read_audio(make(tmp_path / name, [sound], video=video)).samples[:, 0]
    assert len(samples) / RATE == pytest.approx(seconds * speed, abs=6 * abs(speed - 1))
    # A sine obeys this recurrence whatever its phase, so one sample spliced would leave 0.08.
    residue = samples[2:] + samples[:-2] - 2 * np.cos(2 * np.pi * pitch / RATE) * samples[1:-1]
    assert np.abs(residue[:-100]).max() < 0.002
    phase = np.unwrap(np.angle(hilbert(samples.astype(float), 2**20)[: 50 * RATE]))
    reached = (phase[-1] + np.pi / 2) / (2 * np.pi * pitch)
    assert reached * speed == pytest.approx(50, abs=6 * abs(speed - 1))


@pytest.mark.parametrize(
    "clock",
    [
        lambda times: times + np.random.default_rng(0).uniform(0, 0.06 * RATE, len(times)),
        lambda times: times // 8000 * 8000 + np.arange(len(times)),
    ],
    ids=["jitter", "bursts"],
)
def test_a_clock_that_only_jitters_changes_no_sample(tmp_path, clock):
    samples = sweeps(RATE, 1, 20)
    sound = Sound("pcm_f32le", RATE, samples=samples, retime=retimed(clock))
    found = read_audio(make(tmp_path / "a.mka", [sound])).samples
    np.testing.assert_array_equal(found, samples)
