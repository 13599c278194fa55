"""One audio stream as float samples: whole and on its container's clock, or else an error."""

from __future__ import annotations

import functools
import gc
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from wmjax.media.containers import (
    MediaError,
    Part,
    is_film,
    kind_of,
    opening,
    sounds_of,
)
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
_DRIFT = 0.04
_LONGEST_GAP = 3600
_resamplers_made = itertools.count(1)


class Piece(NamedTuple):
    """Samples by channels, at their own rate."""

    rate: int
    samples: np.ndarray


def first_frame(part: Part, number: int) -> av.AudioFrame | None:
    """It tells a stream's rate, layout and start, which a header may get wrong."""
    with opening(part) as container:
        stream = _stream(container, number)
        return next(_frames(container, stream, whole_packets(part, container, stream), 0), None)


def decode(
    part: Part, number: int, layout: av.AudioLayout, piped: Iterable[bytes] | None = None
) -> Iterator[Piece]:
    """Decode a part's audio stream, or `piped` in its place. Mono stays mono."""
    with opening(part) as container:
        stream, kind = _stream(container, number), kind_of(container)
        declared = declared_seconds(part, container, stream)
        every = _as_packets(piped, stream) if piped else whole_packets(part, container, stream)
        frames = _frames(container, stream, every, declared)
        convert = _Converter(layout)
        held, last = 0.0, None
        for piece in _on_time(container, frames, convert):
            if last:
                yield last
            held, last = held + len(piece.samples) / piece.rate, piece
        check_length(held, declared, slack_of(part, container, stream))
        if last:
            padding = round((held - declared) * last.rate)
            padded = kind in ("mov", "caf") and 0 < padding < len(last.samples)
            yield Piece(last.rate, last.samples[:-padding]) if padded else last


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
    count, end, failed = 0, 0, False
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
            count, end = count + frame.samples, (frame.pts or 0) + frame.samples
            yield frame
    if kind == "flac" and not declared and count < end:  # Its frames are numbered.
        raise MediaError(MISSING)
    if kind in ("flac", "mov", "avi") and not count:
        raise MediaError("damaged, or empty: it holds no samples")
    yield from decoder.decode(None)


def _on_time(
    container: InputContainer, frames: Iterable[av.AudioFrame], convert: _Converter
) -> Iterator[Piece]:
    """Fill the gaps in a recording with silence, and keep it from running ahead of its film."""
    clocked = kind_of(container) in _CLOCKED
    filmed = any(map(is_film, container.streams))
    clock, filled = None, False
    for frame in frames:
        rate, samples = frame.rate, convert(frame)
        if clocked and frame.time is not None:
            clock = frame.time if clock is None else clock
            late, drift = frame.time - clock, _DRIFT + frame.samples / rate * (not filmed)
            if late > _LONGEST_GAP or (late < -1 and (filled or filmed)):
                raise MediaError("damaged: its times are out of order")
            if late > drift:
                filled, count = True, round(late * rate)
                for start in range(0, count, rate):
                    shape = min(count - start, rate), samples.shape[1]
                    yield Piece(rate, np.zeros(shape, np.float32))
                clock += count / rate
            elif late < -drift and filmed:
                samples = samples[round(-late * rate) :]
            clock += len(samples) / rate
        yield Piece(rate, samples)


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
