"""Streams that go into a new file as they are, without what their editor trimmed away."""

from __future__ import annotations

import contextlib
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import av
from av.container import OutputContainer

from wmjax.media.boxes import find_records
from wmjax.media.containers import MediaError, is_film, naming, opening, packets
from wmjax.media.formats import Format
from wmjax.media.source import Media


@contextlib.contextmanager
def muxing(target: str | BinaryIO, muxer: str, **options: str) -> Iterator[OutputContainer]:
    output = av.open(target, "w", muxer, None, options, metadata_errors="surrogateescape")
    try:
        yield output
    except BaseException:
        with contextlib.suppress(av.FFmpegError):  # It would hide the first error.
            output.close()
        raise
    output.close()


def add_copy(output: OutputContainer, stream: av.stream.Stream, native: bool) -> av.stream.Stream:
    """Add a stream like `stream`, which is `native` if it came from this kind of container."""
    copy = output.add_stream_from_template(stream, opaque=True)
    if isinstance(stream, av.VideoStream) and isinstance(copy, av.VideoStream):
        if stream.sample_aspect_ratio:
            copy.sample_aspect_ratio = stream.sample_aspect_ratio
        if native and is_film(stream):  # Apple's players take HEVC only as hvc1.
            copy.codec_tag = stream.codec_tag
    return copy


def can_copy(format: Format, stream: av.stream.Stream, native: bool) -> bool:
    """Whether a format holds a stream's packets. Data of an unknown kind loses its description."""
    unknown = stream.type == "data" and not stream.name
    return not unknown and _header(format.muxer, stream, native) is not None


def records_of(film: av.stream.Stream) -> bytes:
    """A video's Dolby Vision and 360° records, as MP4 boxes."""
    header = _header("mp4", film, False, strict="unofficial", movflags="frag_custom+empty_moov")
    return find_records(header) if header else b""


def _header(
    muxer: str, stream: av.stream.Stream, native: bool, **options: str
) -> io.BytesIO | None:
    try:
        with muxing(header := io.BytesIO(), muxer, **options) as trial:
            add_copy(trial, stream, native)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return None
    return header


class Copier:
    """Copies packets, but not those that an MP4's edit list hides, unless a shown one needs them.

    `ends` gathers the second at which each such copy's own edit list must end, by its index.
    """

    def __init__(self, format: Format) -> None:
        self._format = format
        self.ends: dict[int, float] = {}

    def packets(
        self, media: Media, copies: Mapping[int, av.stream.Stream], shift: float
    ) -> Iterator[av.Packet]:
        """The packets for `copies`, which are keyed by the input's index, `shift` s later."""
        waiting = defaultdict(list)
        with naming(media.name), opening(media.parts[0]) as container:
            for packet in packets(container):
                if copy := copies.get(index := packet.stream.index):
                    waiting[index].append(packet)
                    if not packet.is_discard:
                        for each in (*self._needed(waiting.pop(index)[:-1], copy), packet):
                            yield moved(each, copy, shift)

    def _needed(self, hidden: list[av.Packet], copy: av.stream.Stream) -> Iterator[av.Packet]:
        """Those that the next packet is decoded from. An MP4 can hide them again, at either end."""
        hides = self._format.name == "MOV"
        for packet in hidden:
            stream, time = packet.stream, packet.pts or 0
            if not is_film(stream):
                yield from [packet] * (time < 0 and (hides or packet is hidden[-1]))
                continue
            end = (stream.start_time or 0) + (stream.duration or 0)
            if 0 <= time < end:
                raise MediaError(
                    "an edit list hides frames within its video, which a copy would show; "
                    "only its sound can be written"
                )
            if not hides:
                raise MediaError(
                    f"its video was trimmed by an edit list, and {self._format.muxer} would show "
                    "the hidden frames; write .mp4 or .mov"
                )
            if time >= end:
                self.ends[copy.index] = float(end * packet.time_base)
            yield packet


def moved(packet: av.Packet, stream: av.stream.Stream, seconds: float) -> av.Packet:
    """A packet for another stream, `seconds` later."""
    shift = round(seconds / packet.time_base)
    packet.pts, packet.dts = (None if at is None else at + shift for at in (packet.pts, packet.dts))
    packet.stream = stream
    return packet
