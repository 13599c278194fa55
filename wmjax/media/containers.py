"""Opening a stretch of one local file with FFmpeg, and reading its packets."""

from __future__ import annotations

import logging
import re
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from wmjax.errors import InputError

# These demuxers step over damage, and tell only the log. No message's text is read.
_SKIP_DAMAGE = ("matroska", "ogg", "asf", "flv")
av.logging.set_level(av.logging.get_level() or av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").addHandler(logging.NullHandler())

# The first of these demuxers open other files. The rest would take any bytes for samples, at a
# rate that they guess, because of a file's suffix alone.
_REFUSED = (
    r"hls|dash|imf|concat|image2|vobsub|mlv|sdp|avisynth|vapoursynth"
    r"|[fsu]\d+([bl]e)?|alaw|mulaw|sln|g72\w+|aptx\w*|sbc|dfpwm|daud|rso|tty"
    r"|afc|bit|bmv|dtk|mxg|sdr2|simbiosis_imx|vivo|xmd|yop"
)
_DEMUXERS = ",".join(name for name in av.formats_available if not re.fullmatch(_REFUSED, name))

# A broadcast's clock may start again. A step outside these seconds is taken for that.
_RESTARTING = ("mpegts", "mpeg")
_STEPS = (-0.5, 10)


class MediaError(Exception):
    """What is wrong with a file, before `naming` adds which file."""


class NoSoundError(InputError):
    """A file in which no audio was found."""


class SilentError(NoSoundError):
    """A video that is in order, but has no audio track."""


class Part(NamedTuple):
    """The bytes of a file that make one container. Recordings that were joined have several."""

    path: Path
    start: int
    end: int
    sizeless: bool = False
    """Whether it is a WAV whose samples reach its end, whatever its header says."""


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Turn whatever goes wrong in reading into one line about `name`."""
    try:
        yield
    except MediaError as error:
        raise InputError(f"{name}: {error}") from error
    except av.FFmpegError as error:
        raise InputError(f"{name}: damaged: {error.strerror}") from error
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}") from error


@contextmanager
def opening(part: Part) -> Iterator[InputContainer]:
    """Open a part by its name, with only those demuxers that open nothing else.

    On Windows FFmpeg cannot use Python's descriptors. With a Python file, Ctrl-C is lost when it
    lands in FFmpeg's callback.
    """
    with _alone(part) as path:
        options = {"protocol_whitelist": "file", "format_whitelist": _DEMUXERS}
        with path.open("rb") as file:
            head = file.read(12)
            file.seek(id3_size(head))
            # After a huge tag, FFmpeg assumes MP3.
            kind = "flac" if file.read(4) == b"fLaC" else None
        if head[:4] + head[8:] == b"RIFFWAVE":
            options["max_probe_packets"] = "1"  # Seeking other codecs in PCM is slow.
            options["max_size"] = str(2**15)  # So are the usual packets, which are small.
        options["ignore_length"] = str(int(part.sizeless))
        with av.logging.Capture() as errors:
            container = av.open(
                f"file:{path}", "r", kind, None, options, metadata_errors="surrogateescape"
            )
        with container:
            _check_log(container, errors)
            yield container


@contextmanager
def _alone(part: Part) -> Iterator[Path]:
    """A part as a file of its own. FFmpeg's `subfile` would need no copy, but fails past 2 GB."""
    if (part.start, part.end) == (0, part.path.stat().st_size):
        yield part.path
        return
    with tempfile.TemporaryDirectory() as folder:
        with part.path.open("rb") as file, (path := Path(folder, "part")).open("wb") as copy:
            file.seek(part.start)
            for place in range(part.start, part.end, 2**20):
                copy.write(file.read(min(part.end - place, 2**20)))
        yield path


def id3_size(head: bytes) -> int:
    """The size of the ID3v2 tag that starts with these ten bytes, or 0."""
    if len(head) < 10 or not head.startswith(b"ID3"):
        return 0
    size = sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
    return size + (20 if head[5] & 16 else 10)


def kind_of(container: av.container.Container) -> str:
    """The demuxer's first name, such as `mov` for all of the MP4 family."""
    return container.format.name.partition(",")[0]


def sounds_of(container: InputContainer) -> list[av.AudioStream]:
    """The audio streams that can be decoded."""
    return [each for each in container.streams.audio if each.codec_context and each.channels]


def is_cover(stream: av.stream.Stream) -> bool:
    return av.stream.Disposition.attached_pic in stream.disposition


def is_film(stream: av.stream.Stream) -> bool:
    return stream.type == "video" and not is_cover(stream)


def packets(container: InputContainer) -> Iterator[av.Packet]:
    """The packets of all streams, on a clock that does not start again."""
    every = _demux(container)
    if kind_of(container) == "ogg" and not any(map(is_film, container.streams)):
        return _with_vorbis_primed(every)
    return _on_one_clock(every) if kind_of(container) in _RESTARTING else every


def padding_of(packet: av.Packet) -> int:
    """How many samples at the end of a packet are to be dropped."""
    marked = packet.has_sidedata("skip_samples")
    return struct.unpack_from("<I", packet.get_sidedata("skip_samples"), 4)[0] if marked else 0


def set_padding(packet: av.Packet, samples: int) -> None:
    """Change what `padding_of` gives for a packet that has some."""
    marks = packet.get_sidedata("skip_samples")
    marks.update(bytes(marks)[:4] + struct.pack("<I", samples) + bytes(marks)[8:])
    packet.set_sidedata(marks)


def _demux(container: InputContainer) -> Iterator[av.Packet]:
    every = container.demux()
    while True:
        with av.logging.Capture() as errors:
            packet = next(every, None)
        _check_log(container, errors)
        if packet is None:
            return
        if packet.size:
            yield packet


def _check_log(container: InputContainer, log: list[tuple[int, str, str]]) -> None:
    for level, source, message in log:
        own = source == container.format.name and kind_of(container) in _SKIP_DAMAGE
        if own and level <= av.logging.ERROR:
            raise MediaError(f"truncated or damaged: {' '.join(message.split())}")


def _with_vorbis_primed(every: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """Vorbis's first packet yields nothing. FFmpeg forgets that if all fit on one Ogg page."""
    priming: dict[int, int] = {}
    for packet in every:
        if packet.stream.type == "audio" and packet.stream.name == "vorbis" and packet.duration:
            first = packet.duration if packet.pts == 0 else 0
            if shift := priming.setdefault(packet.stream.index, first):
                packet.dts = packet.pts = (packet.pts or 0) - shift
                if padding := padding_of(packet):
                    set_padding(packet, max(padding - shift, 0))
                    packet.duration = (packet.duration + shift) % 2**32
        yield packet


def _on_one_clock(every: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """Each run of the clock follows the end of the last, and all streams move together."""
    shifts, runs, ends = [Fraction(0)], dict[int, int](), dict[int, Fraction]()
    for packet in every:
        if packet.dts is not None and packet.pts is not None:
            index, time = packet.stream.index, packet.dts * packet.time_base
            run = runs.setdefault(index, len(shifts) - 1)
            if index in ends and not _STEPS[0] < time + shifts[run] - ends[index] < _STEPS[1]:
                if run == len(shifts) - 1 and packet.stream.type in ("audio", "video"):
                    shifts.append(max(ends.values()) - time)
                run = runs[index] = len(shifts) - 1
            shift = round(shifts[run] / packet.time_base)
            packet.dts, packet.pts = packet.dts + shift, packet.pts + shift
            ends[index] = (packet.dts + (packet.duration or 1)) * packet.time_base
        yield packet
