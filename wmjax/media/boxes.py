"""What FFmpeg leaves out of an MP4 or a MOV: a trim at the end, and some records of the video."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

# Dolby Vision and 360° video. FFmpeg writes them in MP4, but not in MOV.
_RECORDS = re.compile(rb"dv[cvw]C|st3d|sv3d")
# From a track to its first sample description, with the bytes that each box has before its boxes.
_TO_DESCRIPTION = ((b"mdia", 0), (b"minf", 0), (b"stbl", 0), (b"stsd", 0), (b"", 8))
_TO_EDITS = ((b"edts", 0), (b"elst", 0))
_VISUAL_FIELDS = 78


class _Box(NamedTuple):
    name: bytes
    start: int
    end: int


def find_records(file: BinaryIO) -> bytes:
    """The records of the first track of an MP4, which is a video."""
    found = b""
    for box in _inside(file, _nest(file, 0, _TO_DESCRIPTION)[-1], _VISUAL_FIELDS):
        if _RECORDS.fullmatch(box.name):
            file.seek(box.start)
            found += file.read(box.end - box.start)
    return found


def add_records(path: Path, records: Mapping[int, bytes]) -> None:
    """Add records to tracks, by their index. `moov` must come last, so that no sample moves."""
    with path.open("r+b") as file:
        for track, added in records.items():
            nest = _nest(file, track, _TO_DESCRIPTION)
            # A QuickTime description may end in four zeros, which must stay last.
            place = max(box.end for box in _inside(file, nest[-1], _VISUAL_FIELDS))
            file.seek(place)
            rest = file.read()
            file.seek(place)
            file.write(added + rest)
            for box in nest:
                file.seek(box.start)
                file.write(struct.pack(">I", box.end - box.start + len(added)))


def end_edits(path: Path, ends: Mapping[int, float], timescale: int) -> None:
    """Make the edit lists of tracks, by their index, end at these seconds."""
    with path.open("r+b") as file:
        for track, end in ends.items():
            box = _nest(file, track, _TO_EDITS)[-1]
            file.seek(box.start + 8)
            entry = struct.Struct(">Q12s" if file.read(8)[0] else ">I8s")
            *earlier, (_, rest) = entry.iter_unpack(file.read(box.end - file.tell()))
            file.seek(box.end - entry.size)
            file.write(entry.pack(int(end * timescale) - sum(each for each, _ in earlier), rest))


def _nest(file: BinaryIO, track: int, way: Iterable[tuple[bytes, int]]) -> list[_Box]:
    """A box within a track, after each box that holds it."""
    whole = _Box(b"", -8, file.seek(0, 2))
    nest = [next(box for box in _inside(file, whole) if box.name == b"moov")]
    nest.append([box for box in _inside(file, nest[0]) if box.name == b"trak"][track])
    for name, fields in way:
        nest.append(next(box for box in _inside(file, nest[-1], fields) if name in box.name))
    return nest


def _inside(file: BinaryIO, parent: _Box, fields: int = 0) -> Iterator[_Box]:
    place = parent.start + 8 + fields
    while place + 8 <= parent.end:
        file.seek(place)
        size, name = struct.unpack(">I4s", file.read(8))
        size = max(int.from_bytes(file.read(8), "big") if size == 1 else size, 8)
        yield _Box(name, place, place + size)
        place += size
