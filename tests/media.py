"""Making and inspecting media with PyAV alone. Only `rewrite` runs the code under test."""

import io
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np

from wmjax.media import remux
from wmjax.media.output import write_media
from wmjax.media.plan import plan_output
from wmjax.media.source import open_media

SECONDS = 1.5
TAGS = {"title": "Entretien n\u00b02", "artist": "Field unit"}


class Sound(NamedTuple):
    codec: str
    rate: int = 48_000
    layout: str = "mono"
    bit_rate: int = 0
    start: float = 0
    pause: float = 0
    """Seconds that the clock skips halfway."""
    samples: np.ndarray | None = None
    """Samples by channels, in place of the sweeps."""
    retime: Callable[[list[av.Packet]], None] | None = None
    """Changes the times of the packets."""


class Decoded(NamedTuple):
    codec: str
    rate: int
    layout: str
    start: float
    samples: np.ndarray
    frame: int
    bit_rate: float


class _Pipe(io.BytesIO):
    def seekable(self):
        return False


def sweeps(rate, channels, seconds=SECONDS):
    """A rising tone at another level in each channel. The fourth is low, as a subwoofer's is."""
    time = np.arange(int(seconds * rate))[:, None] / rate
    base = np.array([200, 300, 400, 30, 500, 600, 700, 800][:channels])
    return (np.sin(2 * np.pi * base * (time + time**2 / 2)) * (0.5 - base / 2000)).astype("f4")


def picture():
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 16, 16, "rgb24"
    frame = av.VideoFrame.from_ndarray(np.full((16, 16, 3), 99, np.uint8))
    return bytes((encoder.encode(frame) + encoder.encode(None))[0])


def make(
    path, sounds, *, video=False, extras=False, piped=False, muxer=None, tags=TAGS, track_tags=()
):
    """Write a file. `extras` are chapters, and subtitles for a video or else a cover."""
    target = _Pipe() if piped else str(path)
    with av.open(target, "w", muxer) as output:
        output.metadata.update(tags)
        packets = _film(output) if video else []
        for sound in sounds:
            packets += _sound(output, sound)
        for track in output.streams.audio:
            track.metadata.update(track_tags)
        if extras:
            packets += _extras(output, video)
        output.start_encoding()
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    if piped:
        path.write_bytes(target.getvalue())
    return path


def rewrite(source, name=None, untouched=()):
    """Write a file again with its sound upside down, and return the new path and the notes."""
    target = source.with_name(name or f"new-{source.name}")
    with open_media(source) as media:
        plan = plan_output(media, target, same=source.suffix == target.suffix, untouched=untouched)
        sounds = [
            remux.Sound(map(np.negative, media.blocks(track)), track.header, encoding, track)
            for track, encoding in plan.tracks
        ]
        notes = write_media(plan, plan.path, sounds, media)
    return plan.path, [*media.notes, *plan.notes, *notes]


def _film(output):
    codec = {"webm": "libvpx", "avi": "mpeg4", "asf": "wmv2"}.get(output.format.name, "libx264")
    stream = output.add_stream(codec, 10, width=32, height=32, thread_count=1)
    frames = [np.full((32, 32, 3), 9 * number, np.uint8) for number in range(int(10 * SECONDS))]
    pictures = [*map(av.VideoFrame.from_ndarray, frames), None]
    return [packet for each in pictures for packet in stream.encode(each)]


def _sound(output, sound):
    stream = output.add_stream(sound.codec, sound.rate, layout=sound.layout)
    stream.bit_rate, packets = sound.bit_rate, []
    samples = sweeps(sound.rate, stream.channels) if sound.samples is None else sound.samples
    frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", sound.layout)
    frame.rate, frame.time_base = sound.rate, Fraction(1, sound.rate)
    frame.pts = round(sound.start * sound.rate)
    fifo = av.AudioResampler(frame_size=1000)
    for piece in (*fifo.resample(frame), *fifo.resample(None), None):
        packets += stream.encode(piece)
    for packet in packets[len(packets) // 2 :]:
        packet.pts = packet.dts = packet.pts + round(sound.pause * sound.rate)
    if sound.retime:
        sound.retime(packets)
    return packets


def _extras(output, video):
    base = Fraction(1, 1000)
    output.set_chapters(
        [
            {"id": 1, "start": 0, "end": 700, "time_base": base, "metadata": {"title": "One"}},
            {"id": 2, "start": 700, "end": 1500, "time_base": base, "metadata": {"title": "Two"}},
        ]
    )
    if video:
        with av.open(io.BytesIO(b"1\n00:00:00,200 --> 00:00:00,900\nHello\n\n"), "r") as text:
            stream = output.add_stream_from_template(text.streams[0])
            packet = next(text.demux())
    else:
        stream = output.add_stream("png", width=16, height=16, pix_fmt="rgb24")
        stream.disposition = av.stream.Disposition.attached_pic
        packet = av.Packet(picture())
        packet.pts, packet.dts, packet.time_base = 0, 0, base
    packet.stream = stream
    return [packet]


def packets_of(path, track):
    """The bytes of each packet of an audio track."""
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(audio=track) if packet.size]


def decoded(path):
    """Each audio track. Its start counts from the first picture, if there is one."""
    with av.open(str(path)) as container:
        packets = list(container.demux())
        tracks, origin = [], 0
        for video in container.streams.video[:1]:
            origin = float((video.start_time or 0) * video.time_base)
        for stream in container.streams.audio:
            own = [packet for packet in packets if packet.stream is stream]
            frames = [frame for packet in own for frame in packet.decode()]
            floats = av.AudioResampler("fltp")
            samples = np.hstack([floats.resample(frame)[0].to_ndarray() for frame in frames]).T
            tracks.append(
                Decoded(
                    stream.codec.canonical_name,
                    stream.rate,
                    stream.layout.name,
                    (frames[0].time or 0) - origin,
                    samples,
                    max(frame.samples for frame in frames) if stream.codec.lossy else 0,
                    8 * sum(packet.size for packet in own) * stream.rate / len(samples),
                )
            )
        return tracks


def described(path):
    """All but the sound: tags, chapters, and the bytes and relative times of other packets."""
    with av.open(str(path)) as container:
        tags = container.metadata | container.streams.audio[0].metadata
        others = [each for each in container.demux() if each.size and each.stream.type != "audio"]
        others = sorted(others, key=lambda each: each.stream.index)
        times = [float((each.pts or 0) * each.time_base) for each in others]
        return (
            {name.lower(): value for name, value in tags.items() if name.lower() in TAGS},
            [
                (float(each["start"] * each["time_base"]), each["metadata"]["title"])
                for each in container.chapters()
            ],
            [
                (bytes(each), round(time - times[0], 3))
                for each, time in zip(others, times, strict=True)
                if each.stream.type != "data"
            ],
        )
