"""Float samples as a codec's packets."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer

from wmjax.errors import InputError
from wmjax.media.containers import padding_of, set_padding
from wmjax.media.formats import Format, Header, codecs_for, is_native
from wmjax.media.samples import hold_peaks, quantise, resample_blocks
from wmjax.media.sndfile import SPHERE_SUBTYPES, vorbis_order

_MOST_OVERSHOOT = 4
# For channels that name no speakers. FFmpeg's own choice for three has a subwoofer.
_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
_MP3_RATES = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 192, 224, 256, 320)
# These record how many samples the codec put first, so that players drop them.
_GAPLESS = ("MOV", "MATROSKA", "OGG")


class Encoding(NamedTuple):
    """A codec and its settings. `bits` is the depth to round to, or 0 for floats."""

    codec: str
    rate: int
    layout: str
    sample_format: str
    bits: int
    bit_rate: int = 0
    block_size: int = 0
    skip: int = 0
    """How many samples to leave out at the start: an earlier encoder's priming. Or to add."""


def find_encoding(format: Format, like: Header, codecs: Iterable[str] = ()) -> Encoding | None:
    """The first of `codecs`, or the nearest to `like`, that FFmpeg will write in a format."""
    for codec in codecs or codecs_for(format, like):
        for layout in _layouts(like):
            with contextlib.suppress(av.FFmpegError, ValueError):
                return _tried(format, like, _settings(codec, like, layout))
    return None


def _layouts(like: Header) -> list[str]:
    """The same speakers, under each name that a codec may know them by."""
    own = like.layout or f"{like.channels} channels"
    if like.channels <= 2 or own.endswith(" channels"):
        return [*_LAYOUTS[like.channels - 1 : like.channels], own][
            :: 1 if like.channels < 3 else -1
        ]
    return [own, own.replace("(side)", ""), f"{own}(side)"]


def _settings(name: str, like: Header, layout: str) -> Encoding:
    codec = av.Codec(name, "w")
    rates = sorted(codec.audio_rates or [like.rate])
    rate = next((each for each in rates if each >= like.rate), rates[-1])
    depth = "s16" if like.subtype in ("PCM_16", "PCM_U8", "PCM_S8") else "s32"
    wanted = ["flt" if like.subtype == "FLOAT" else depth, depth] if codec.lossless else ["flt"]
    formats = {each.packed.name: each for each in codec.audio_formats or ()}
    format = formats[next(each for each in (*wanted, *formats) if each in formats)]
    floating = format.packed.name in ("flt", "dbl")
    bits = 0 if floating else format.bits if "32" in name else min(format.bits, 24)
    bit_rate = 0
    if name == like.codec and not codec.lossless:
        bit_rate = like.bit_rate
    elif name in ("aac", "mp3", "mp2", "wmav2", "opus"):
        bit_rate = like.channels * (64_000 if name == "opus" or rate < 32_000 else 96_000)
    if name == "opus":
        bit_rate = min(max(bit_rate, 6_000), 256_000 * like.channels)
    return Encoding(name, rate, layout, format.name, bits, bit_rate)


def _tried(format: Format, like: Header, encoding: Encoding) -> Encoding:
    """Write a moment of silence, as FFmpeg has no sure way to ask what a muxer takes."""
    if format.muxer == "nist":
        if encoding.codec not in SPHERE_SUBTYPES:
            raise ValueError(encoding.codec)
        return encoding
    if encoding.codec == "vorbis":
        vorbis_order(encoding.layout)
        if format.name not in ("OGG", "MATROSKA") or encoding.rate > 192_000:
            raise ValueError(encoding.codec)
        return encoding
    with av.open(io.BytesIO(), "w", format.muxer) as container:
        stream = add_encoder(container, encoding)
        container.start_encoding()
        if format.muxer == "mpegts" and encoding.codec not in format.codecs:
            raise ValueError(encoding.codec)  # It takes any other as data that nothing plays.
        silence = np.zeros((4096, like.channels), np.float32)
        packets = list(encode(stream, encoding, [silence], 0))
        priming = -round((packets[0].pts or 0) * packets[0].time_base * encoding.rate)
        container.mux(packets)
    if encoding.codec.startswith("wma"):  # Its decoder drops twice what its encoder adds.
        return encoding._replace(skip=-priming)
    gapless = format.name in _GAPLESS or format.muxer == "mp3"
    again = encoding.codec == like.codec and is_native(format, like)
    return encoding._replace(skip=priming if again and not gapless else 0)


def add_encoder(container: OutputContainer, encoding: Encoding) -> av.AudioStream:
    options = {"bits_per_raw_sample": str(encoding.bits)} if encoding.bits == 24 else {}
    if encoding.block_size:
        options["block_size"] = str(encoding.block_size)
    if encoding.codec == "mp3" and encoding.bit_rate / 1000 not in _MP3_RATES:
        options["abr"] = "1"
    if encoding.codec == "opus":
        options["vbr"] = "constrained"
        if encoding.layout not in _LAYOUTS:
            options["mapping_family"] = "255"
    stream = container.add_stream(
        encoding.codec,
        encoding.rate,
        options,
        layout=encoding.layout,
        format=encoding.sample_format,
        bit_rate=encoding.bit_rate,
        thread_count=1,
    )
    assert isinstance(stream, av.AudioStream)
    return stream


def prepare(
    name: Path | str, blocks: Iterable[np.ndarray], like: Header, encoding: Encoding
) -> Iterator[np.ndarray]:
    """Blocks at the encoding's rate and, unless it stores floats, within full scale."""
    shaped = (block.reshape(len(block), like.channels) for block in blocks)
    if like.rate != encoding.rate:
        single = (np.ascontiguousarray(block, np.float32) for block in shaped)
        shaped = (each for each in resample_blocks(single, like.rate, encoding.rate, like.channels))
    stores_floats = not encoding.bits and encoding.codec.startswith(("pcm", "wavpack"))
    skip, count = max(encoding.skip, 0), 0
    if encoding.skip < 0:
        yield np.zeros((-encoding.skip, like.channels), np.float32)
    for block in shaped:
        block, skip = block[skip:], max(skip - len(block), 0)
        if not stores_floats and np.abs(block).max(initial=0) > _MOST_OVERSHOOT:
            raise InputError(
                f"{name}: the samples lie far past full scale; only float WAV holds them"
            )
        count += len(block)
        yield block if stores_floats else hold_peaks(block, encoding.rate)
    if not (count or encoding.codec.startswith(("pcm", "adpcm", "vorbis"))):
        raise InputError(f"{name}: there are no samples, and {encoding.codec} needs some")


def encode(
    stream: av.AudioStream, encoding: Encoding, blocks: Iterable[np.ndarray], start: float
) -> Iterator[av.Packet]:
    """Encode prepared blocks, the first of which is due at `start` seconds."""
    packed = av.AudioFormat(encoding.sample_format).packed
    position = round(start * encoding.rate) + encoding.skip
    step = 4096 if stream.codec.lossless else 1 << 16
    for block in blocks:
        if encoding.bits:
            block = quantise(block, encoding.bits, packed.bits)
            block = block.view(np.uint8) ^ 128 if packed.name == "u8" else block
        else:
            block = block.astype(f"f{packed.bytes}", copy=False)
        for first in range(0, len(block), step):
            piece = np.ascontiguousarray(block[first : first + step]).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(piece, packed, encoding.layout)
            frame.rate, frame.time_base = encoding.rate, Fraction(1, encoding.rate)
            frame.pts, position = position, position + frame.samples
            yield from stream.encode(frame)
    last = stream.encode(None)
    if stream.container.format.name == "mp3" and last and padding_of(last[-1]):
        set_padding(last[-1], sum(map(padding_of, last)))  # The muxer heeds only the last.
    # Where priming was cut to keep the length, a last packet of nothing but padding goes too.
    yield from (each for each in last if encoding.skip <= 0 or each.duration)
