"""The chunks of a WAV file. FFmpeg neither checks their sizes nor writes most of them."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

# These describe the old samples, or are padding.
_NOT_CARRIED = re.compile(rb"fmt |fact|ds64|PEAK|levl|MD5 |JUNK|junk|PAD |FLLR")
_UNKNOWN = 2**32 - 1
_EXTENSIBLE = 0xFFFE
_RIFF_GUID = b"riff" + bytes.fromhex("2e91cf11a5d628db04c10000")
_GUID = bytes.fromhex("f3acd3118cd100c04f8edb8a")
_PCM_TAGS = (1, 3, 6, 7)


class Chunk(NamedTuple):
    name: bytes
    start: int
    size: int


class Wav(NamedTuple):
    """The content of the `fmt ` chunk, where the samples lie, and the chunks around them."""

    magic: bytes
    fmt: bytes
    start: int
    end: int | None
    """None where the header does not say."""
    others: list[Chunk]

    @property
    def align(self) -> int:
        return int.from_bytes(self.fmt[12:14], "big" if self.magic == b"RIFX" else "little")


def declares_nothing(size: int) -> bool:
    """Whether a size in bytes is one that recorders put down before they know the real one."""
    near_a_limit = any(0 <= limit - size <= 2**25 for limit in (2**31 + 2**16, 2**32))
    return size in (0, 2_000_000_000) or near_a_limit or size > 2**62


def is_pcm(fmt: bytes) -> bool:
    return _tag(fmt) in _PCM_TAGS


def is_extensible(fmt: bytes) -> bool:
    return int.from_bytes(fmt[:2], "little") == _EXTENSIBLE


def plain(fmt: bytes) -> bytes:
    """PCM's `fmt ` chunk in its first form, the only one that many programs read."""
    return struct.pack("<H", _tag(fmt)) + fmt[2:16] + (b"" if _tag(fmt) == 1 else b"\0\0")


def _tag(fmt: bytes) -> int:
    return int.from_bytes(fmt[24:26] if is_extensible(fmt) else fmt[:2], "little")


def read_wav(file: BinaryIO, start: int = 0) -> Wav | None:
    """Walk the WAV, RF64 or Wave64 file that begins at `start`. None is for anything else."""
    file.seek(start)
    head = file.read(40)
    wide = head[:4] == b"riff" and head[24:28] == b"wave"
    if not (wide or re.match(rb"(RIF[FX]|RF64|BW64)....WAVE", head, re.DOTALL)):
        return None
    layout = struct.Struct("<4s12xQ" if wide else ">4sI" if head[:4] == b"RIFX" else "<4sI")
    length = file.seek(0, os.SEEK_END)

    def chunk_at(place: int) -> Chunk | None:
        if place + layout.size > length:
            return None
        file.seek(place)
        name, size = layout.unpack(file.read(layout.size))
        return Chunk(name, place + layout.size, max(size - wide * layout.size, 0))

    def after(chunk: Chunk) -> Chunk | None:
        """The next whole chunk. Some writers forget to pad an odd size."""
        end = chunk.start + chunk.size
        for following in map(chunk_at, (end + -chunk.size % (8 if wide else 2), end)):
            named = following and re.fullmatch(rb"(?!RIFF)\w[ -~]{3}", following.name)
            if following and named and following.start + following.size <= length:
                return following
        return None

    chunks, place = list[Chunk](), start + (40 if wide else 12)
    while (data := chunk_at(place)) and data.name != b"data" and len(chunks) < 1000:
        if data.start + data.size > length:
            return None
        chunks.append(data)
        place = data.start + data.size + -data.size % (8 if wide else 2)
    fmt = next((read_chunk(file, each) for each in chunks if each.name == b"fmt "), None)
    if not data or data.name != b"data" or fmt is None:
        return None
    exact = head[12:16] == b"ds64"
    if exact:
        data = data._replace(size=int.from_bytes(head[28:36], "little"))
    last, end = data, data.start + data.size
    if end == length + 1 and (data.size % 2 or fmt[12:14] == b"\1\0"):
        end = length  # The size counts a byte of padding that was never written.
    while following := after(last):
        chunks.append(last := following)
    if last is data and end < length:
        # What follows the samples and is no chunk, tag, padding or other file is more samples.
        file.seek(end)
        known = re.match(rb".?(\Z|TAG|ID3|APETAG|RIF[FX]|RF64|riff)|\0+\Z", file.read(4096), re.S)
        declared = bool(known and data.size)
    else:
        declared = end <= length or (exact and data.size < 2**62) or not declares_nothing(data.size)
    others = [chunk for chunk in chunks if not (wide or _NOT_CARRIED.match(chunk.name))]
    return Wav(head[:4], fmt, data.start, end if declared else None, others)


def read_chunk(file: BinaryIO, chunk: Chunk) -> bytes:
    file.seek(chunk.start)
    return file.read(chunk.size)


def write_wav(
    file: BinaryIO,
    fmt: bytes,
    others: Iterable[tuple[bytes, bytes]],
    data: Iterable[tuple[bytes, int]],
    *,
    expected: int | None,
    rf64: bool = False,
) -> None:
    """Write pieces of `data`, each with its count of samples, and then their size.

    Unless the `expected` size is small, and not 0, room is left to become RF64. None is for a
    pipe, whose sizes declare nothing.
    """
    chunks = _chunk(b"fmt ", fmt), b"".join(_chunk(*other) for other in others)
    roomy = expected is not None and (rf64 or not 0 < expected < 2**28)

    def header(size: int | None, count: int) -> bytes:
        fact = b"" if _tag(fmt) == 1 else _chunk(b"fact", struct.pack("<I", min(count, _UNKNOWN)))
        rest = fact.join(chunks) + b"data"
        total = 8 + 36 * roomy + len(rest) + (size or 0) + (size or 0) % 2
        magic, first = b"RIFF", _chunk(b"JUNK", bytes(28)) * roomy
        if size is not None and roomy and (rf64 or total >= _UNKNOWN):
            magic, first = b"RF64", _chunk(b"ds64", struct.pack("<3QI", total, size, count, 0))
        if size is None or magic == b"RF64" or total >= _UNKNOWN:
            total = size = _UNKNOWN
        return struct.pack("<4sI4s", magic, total, b"WAVE") + first + rest + struct.pack("<I", size)

    file.write(header(None, 0))
    size, count = _write_data(file, data)
    if expected is not None:
        file.write(bytes(size % 2))
        file.seek(0)
        file.write(header(size, count))


def write_w64(file: BinaryIO, fmt: bytes, data: Iterable[tuple[bytes, int]]) -> None:
    """Write Wave64. FFmpeg's own counts its padding as samples."""

    def header(size: int, count: int) -> bytes:
        chunks = b"wave" + _GUID
        for name, content in ((b"fmt ", fmt), (b"fact", struct.pack("<Q", count))):
            chunks += name + _GUID + struct.pack("<Q", 24 + len(content))
            chunks += content + bytes(-len(content) % 8)
        chunks += b"data" + _GUID + struct.pack("<Q", 24 + size)
        return _RIFF_GUID + struct.pack("<Q", 24 + len(chunks) + size) + chunks

    file.write(header(0, 0))
    size, count = _write_data(file, data)
    file.seek(0)
    file.write(header(size, count))


def _write_data(file: BinaryIO, data: Iterable[tuple[bytes, int]]) -> tuple[int, int]:
    size = count = 0
    for piece, samples in data:
        file.write(piece)
        size, count = size + len(piece), count + samples
    return size, count


def _chunk(name: bytes, content: bytes) -> bytes:
    return struct.pack("<4sI", name, len(content)) + content + bytes(len(content) % 2)
