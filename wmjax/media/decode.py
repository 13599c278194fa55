"""One audio stream as float samples: whole and on its container's clock, or else an error."""

from __future__ import annotations

import functools
import gc
import itertools
from collections.abc import Callable, Iterable, Iterator

import av
import numpy as np
from av.container import InputContainer

from wmjax.media.clock import Piece, on_clock
from wmjax.media.containers import (
    MediaError,
    Part,
    is_film,
    kind_of,
    opening,
    sounds_of,
)
from wmjax.media.parts import CUT_SHORT
from wmjax.media.truncation import (
    MISSING,
    check_length,
    declared_seconds,
    is_raw,
    slack_of,
    whole_packets,
)

# These are cut from broadcasts, so the first and the last packet may be scraps.
_SCRAPPY = ("mp3", "avi", "mpeg", "mpegts")
# These give each packet a time, so a recording may have gaps.
_CLOCKED = ("mov", "matroska", "ogg", "flv", "mpeg", "mpegts", "asf", "nut")
_resamplers_made = itertools.count(1)


def first_frame(part: Part, number: int) -> av.AudioFrame | None:
    """It tells a stream's rate, layout and start, which a header may get wrong."""
    with opening(part) as container:
        stream = _stream(container, number)
        every = whole_packets(part, container, stream, lambda note: None)
        return next(_frames(container, stream, every, 0), None)


def decode(
    part: Part,
    number: int,
    layout: av.AudioLayout,
    note: Callable[[str], object],
    piped: Iterable[bytes] | None = None,
) -> Iterator[Piece]:
    """Decode a part's audio stream, or `piped` in its place. Mono stays mono.

    `note` is told of a recording that was cut short, but is in order as far as it goes.
    """
    with opening(part) as container:
        stream, kind = _stream(container, number), kind_of(container)
        declared = declared_seconds(part, container, stream)
        slack = slack_of(part, container, stream)
        whole = whole_packets(part, container, stream, note)
        every = _as_packets(piped, stream) if piped else whole
        frames = _frames(container, stream, every, declared)
        convert = _Converter(layout)
        pieces = (Piece(frame.rate, convert(frame), frame.time) for frame in frames)
        checked = _to_declared_end(pieces, kind, declared, slack, note)
        filmed = any(map(is_film, container.streams))
        yield from on_clock(checked, filmed) if kind in _CLOCKED else checked


def _to_declared_end(
    pieces: Iterable[Piece], kind: str, declared: float, slack: float, note: Callable[[str], object]
) -> Iterator[Piece]:
    """Drop the padding after the declared end, and refuse pieces that fall short of it."""
    held, first, last = 0.0, None, None
    for piece in pieces:
        if last:
            yield last
        held, first, last = held + piece.seconds, first or piece, piece
    if kind == "mov" and first and last and first.time is not None and last.time is not None:
        held = last.time - first.time + last.seconds  # It declares the time on its clock.
    if kind == "flac" and held < declared - slack:  # `_frames` saw that all are whole and in a row.
        note(f"holds {held:.3f} s of the {declared:.3f} s that it declares, but ends cleanly")
    else:
        check_length(held, declared, slack)
    if last:
        padding = round((held - declared) * last.rate)
        padded = kind in ("mov", "caf") and 0 < padding < len(last.samples)
        yield last._replace(samples=last.samples[:-padding]) if padded else last


def _stream(container: InputContainer, number: int) -> av.AudioStream:
    sounds = sounds_of(container)
    if number >= len(sounds):
        raise MediaError("damaged: a part of it lacks the audio of the rest")
    return sounds[number]


def _as_packets(pieces: Iterable[bytes], stream: av.AudioStream) -> Iterator[av.Packet]:
    for piece in pieces:
        packet: av.Packet = av.Packet(piece)
        packet.stream = stream
        yield packet


def _frames(
    container: InputContainer, stream: av.AudioStream, every: Iterable[av.Packet], declared: float
) -> Iterator[av.AudioFrame]:
    """Decode with checksums on. Only what comes before or after all of the audio may fail."""
    decoder, kind = stream.codec_context, kind_of(container)
    decoder.thread_count = 1
    if decoder.codec.canonical_name != "mp3":  # Well-known encoders got its checksums wrong.
        decoder.options = {"err_detect": "crccheck+explode"}
    if kind == "caf" and decoder.codec.lossless:  # FFmpeg would trim the short last packet again.
        decoder.flags2 |= av.codec.context.Flags2.skip_manual
    scrappy = kind in _SCRAPPY or (kind == "wav" and decoder.codec.canonical_name == "mp3")
    count, start, end, failed = 0, 0, 0, False
    for packet in every:
        try:
            with av.logging.Capture():
                frames = decoder.decode(packet)
        except av.FFmpegError:
            if not (scrappy or (count and (declared or is_raw(container, stream)))):
                raise
            frames, failed = [], count > 0
        if frames and failed:
            raise MediaError(MISSING)
        for frame in frames:
            start = start if count else frame.pts or 0
            count, end = count + frame.samples, (frame.pts or 0) + frame.samples
            yield frame
    if kind == "flac" and count < end - start:  # Its frames are numbered.
        raise MediaError(MISSING)
    if kind == "flac" and failed and count < round(declared * stream.rate):
        raise MediaError(CUT_SHORT)
    if kind in ("flac", "mov", "avi") and not count:
        raise MediaError("damaged, or empty: it holds no samples")
    yield from decoder.decode(None)


class _Converter:
    """Frames as float32 in one layout. A broadcast may change its own on the way."""

    def __init__(self, layout: av.AudioLayout) -> None:
        self._layout = layout
        self._resampler = functools.cache(self._make)

    def __call__(self, frame: av.AudioFrame) -> np.ndarray:
        own = frame.layout
        kind = frame.format.name, frame.rate, own.name, own.nb_channels
        (done,) = self._resampler(*kind).resample(frame)
        return done.to_ndarray().reshape(done.samples, -1)

    def _make(self, format: str, rate: int, layout: str, channels: int) -> av.AudioResampler:
        # PyAV's resamplers hold cycles, and about 100 kB each that the collector does not count.
        # At the commands' threshold, those of many thousands of files would pile up.
        if next(_resamplers_made) % 100 == 0:
            gc.collect(1)
        kept = channels in (1, self._layout.nb_channels)
        return av.AudioResampler("flt", None if kept else self._layout, threads=1)
