"""Where the recordings in a file begin and end. Of several joined, FFmpeg may read only one."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from av.container import InputContainer

from wmjax.media.containers import MediaError, Part, id3_size, kind_of, packets
from wmjax.media.wav import declares_nothing, read_wav

# How another file of the same kind begins, and how many bytes before the pattern.
_ID3 = rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}[A-Z\0]{3}"
_OPENINGS = {
    "wav": (rb"WAVE(?<=R[IF][F6][F4]....WAVE)[ -~]{4}..\0\0", 8),
    "ogg": (rb"OggS\0\x02\0{8}", 0),
    "flac": (rb"fLaC[\0\x80]\0\0\x22", 0),
    "mp3": (_ID3 + rb"|\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{2,4}\0{7,32}(Xing|Info)\0\0\0", 0),
    "amr": (rb"#!AMR(-WB)?\n", 0),
    "aiff": (rb"FORM....AIF[FC]", 0),
    "au": (rb"\.snd\0\0\0.{5}\0\0\0[\x01-\x1b]\0", 0),
    "nistsphere": (rb"NIST_1A\n", 0),
    "wv": (rb"wvpk.{4}[\x02-\x10]\x04.{6}\0{4}.{5}[\x08-\x0f\x18-\x1f]", 0),
    "asf": (rb"0&\xb2u\x8ef\xcf\x11\xa6\xd9\0\xaa\0b\xcel", 0),
    "mov": (rb"ftyp(?<=\0\0\0.ftyp)(M4[ABV] |iso.|mp4[12]|3g..|qt  |dash)", 4),
    "matroska": (rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81\x01", 0),
}
_OGG_PAGE = struct.Struct("<5sB8xII4xB")
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_STRIDE = 1 << 22
CUT_SHORT = "truncated: the file ends before its audio does"


def find_parts(path: Path, container: InputContainer) -> Iterator[Part]:
    """Each recording in a file, without the tags that trail it. This reads from `container`."""
    kind = kind_of(container)
    # Attachments and covers, which may be files of the same kind, come before the first packet.
    headers = next((packet.pos for packet in packets(container) if packet.pos is not None), 0)
    with path.open("rb") as file:
        start, length = _start(file), file.seek(0, os.SEEK_END)
        while start < length:
            rest = Part(path, start, length)
            wav, end = read_wav(file, start), _check_end(file, rest, kind)
            searched = max(end or 0, headers + 1, after_id3(file, start) + 12)
            following = _search(file, _OPENINGS.get(kind), searched, length)
            if wav and wav.end != wav.start:
                yield Part(path, start, following, sizeless=wav.end is None)
            elif kind in ("mp3", "flac", "aac") and not end:
                yield Part(path, start, tags_start(file, following))
            else:
                yield Part(path, start, end or following)
            # A last tag with no audio after it begins nothing.
            start = length if after_id3(file, following) + 128 >= length else following


def first_link(path: Path) -> Part:
    """A file as far as FFmpeg can open it: one link of an Ogg chain, and no tag before a WAV."""
    whole = Part(path, 0, path.stat().st_size)
    with path.open("rb") as file:
        return Part(path, _start(file), _ogg_end(file, whole) or whole.end)


def _start(file: BinaryIO) -> int:
    tagged = after_id3(file, 0)
    return tagged if tagged and read_wav(file, tagged) else 0


def _check_end(file: BinaryIO, rest: Part, kind: str) -> int | None:
    """Where a recording's structure says that its audio ends, which must be within the file."""
    end = None
    if wav := read_wav(file, rest.start):
        end = wav.end
    elif kind == "ogg":
        end = _ogg_end(file, rest)
    elif kind == "mp3" and (counted := xing_end(file, rest.start)):
        file.seek(counted)  # The count may be wrong, so it ends the audio only before padding.
        end = counted if file.read(2048) == bytes(2048) else None
    elif kind == "mpegts":
        _check_cells(file, rest)
    if max(end or 0, rest.start + _declared_size(file, rest, kind)) > rest.end:
        raise MediaError(CUT_SHORT)
    return end


def _ogg_end(file: BinaryIO, rest: Part) -> int | None:
    """Follow an Ogg stream's numbered pages. Messaging apps never mark the last one."""
    place, closed, begun, numbers = rest.start, False, False, dict[int, int]()
    while place < rest.end:
        file.seek(place)
        page = file.read(_OGG_PAGE.size + 255).ljust(_OGG_PAGE.size, b"\0")
        magic, flags, serial, number, count = _OGG_PAGE.unpack_from(page)
        if not (numbers or magic == b"OggS\0"):
            return None
        if (magic == b"OggS\0" and flags & 2 and begun) or (magic != b"OggS\0" and closed):
            break
        # A stream saved from the middle of a broadcast skips once, after its headers.
        skips = serial in numbers and numbers[serial] > 2 and number != numbers[serial] + 1
        if magic != b"OggS\0" or skips:
            raise MediaError("truncated or damaged: a page is missing")
        numbers[serial], begun, closed = number, not flags & 2, bool(flags & 4)
        place += _OGG_PAGE.size + count + sum(page[_OGG_PAGE.size :][:count])
    if place > rest.end:
        raise MediaError(CUT_SHORT)
    return place


def _check_cells(file: BinaryIO, rest: Part) -> None:
    """A transport stream is a row of equal cells, each with the mark "G" at the same place."""
    file.seek(rest.start)
    head = file.read(1024)
    shapes = ((size, lead) for size in (188, 192, 204) for lead in range(size))
    size, lead = next((each for each in shapes if set(head[each[1] :: each[0]]) == {71}), (188, 0))
    file.seek(rest.start + lead)
    while cells := file.read(size * 2**14):
        if cells[::size].strip(b"G") or len(cells) % size not in (0, 188):
            raise MediaError("truncated or damaged: a packet is incomplete")


def _declared_size(file: BinaryIO, rest: Part, kind: str) -> int:
    """The size that an ASF or AVI file gives itself, or 0. FFmpeg adapts their length to a cut."""
    file.seek(rest.start)
    if kind == "asf":
        properties = file.read(1 << 16).partition(_ASF_PROPERTIES)[2]
        broadcast = properties[72:73] == b"\1"
        return 0 if broadcast else int.from_bytes(properties[24:32], "little")
    total = 0
    while kind == "avi" and (head := file.read(8)).startswith(b"RIFF"):
        if declares_nothing(size := int.from_bytes(head[4:], "little")):
            break
        total = file.seek(size, os.SEEK_CUR) - rest.start
    return total


def _search(file: BinaryIO, opening: tuple[bytes, int] | None, start: int, end: int) -> int:
    """Where a pattern of `_OPENINGS` next begins, or else `end`."""
    if opening:
        pattern, lead = opening
        for place in range(start, end, _STRIDE):
            file.seek(place)
            if found := re.search(pattern, file.read(_STRIDE + 64), re.DOTALL):
                return place + found.start() - lead
    return end


def xing_end(file: BinaryIO, start: int) -> int | None:
    """Where an MP3 ends according to its Xing or VBRI frame, if it has one."""
    first = file.seek(after_id3(file, start))
    found = re.search(rb"(?:Xing|Info).{8}(....)|VBRI.{6}(....)", file.read(64), re.DOTALL)
    return first + int.from_bytes(found[1] or found[2], "big") if found else None


def has_inner_tags(part: Part) -> bool:
    """Whether ID3 tags lie among the frames, as when a broadcast's segments were joined."""
    with part.path.open("rb") as file:
        return _search(file, (_ID3, 0), after_id3(file, part.start), part.end) < part.end


def after_id3(file: BinaryIO, place: int) -> int:
    file.seek(place)
    return place + id3_size(file.read(10))


def tags_start(file: BinaryIO, end: int) -> int:
    """Where the APE and ID3v1 tags that reach up to `end` begin."""
    file.seek(max(end - 160, 0))
    tail = file.read(end - file.tell())
    if tail[-128:-125] == b"TAG" and tail[-131:-123] != b"APETAGEX":
        end, tail = end - 128, tail[:-128]
    if len(tail) >= 32 and tail[-32:-24] == b"APETAGEX":
        size, flags = struct.unpack("<I4xI", tail[-20:-8])
        size += 32 * (flags >> 31)
        end -= size if size < end else 0
    return end
