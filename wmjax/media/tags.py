"""Tags, chapters and cover art, in the form that each container wants."""

from __future__ import annotations

import base64
import os
import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
from av.container import OutputContainer

from wmjax.media.containers import id3_size, is_cover, kind_of, opening
from wmjax.media.formats import Format
from wmjax.media.parts import first_link, tags_start
from wmjax.media.source import Media

# These describe the old encoding, and the muxer writes its own.
_TECHNICAL = re.compile(
    r"encoder|software|major_brand|minor_version|compatible_brands|vendor_id|itunsmpb|duration|bps"
    r"|number_of_\w+|_statistics_\w+|waveformatextensible_channel_mask",
    re.IGNORECASE,
)
# Those that MP4 has a place of their own for.
_ITUNES = re.compile(
    r"title|(album_)?artist|album|composer|date|comment|genre|copyright|grouping|lyrics|track|disc"
    r"|description|synopsis|show|episode_\w+|season_number|network|keywords|media_type|hd_video"
    r"|compilation|gapless_playback|creation_time|timecode|location(-\w+)?",
    re.IGNORECASE,
)


def kept(tags: Mapping[str, str]) -> dict[str, str]:
    """Tags without the technical ones, which Matroska may follow with a language."""
    return {
        name: value
        for name, value in tags.items()
        if not _TECHNICAL.fullmatch(name.partition("-")[0])
    }


def file_tags(media: Media) -> dict[str, str]:
    """Ogg has no tags but those of its streams."""
    own = media.main.stream.metadata if kind_of(media.container) == "ogg" else {}
    return kept(media.container.metadata | own)


def need_keys(media: Media) -> bool:
    """Whether an MP4 should hold its tags by name, as phones do. That form has no cover."""
    unlisted = not all(map(_ITUNES.fullmatch, file_tags(media)))
    return unlisted and not any(map(is_cover, media.container.streams))


def carry_tags(media: Media, output: OutputContainer, format: Format) -> None:
    output.metadata.update(file_tags(media))
    chapters = media.container.chapters()
    if format.name not in ("OGG", "FLAC"):
        output.set_chapters(chapters)
        return
    # FFmpeg reads chapters from Vorbis comments, but writes them only for Opus.
    for number, chapter in enumerate(chapters):
        minutes, milliseconds = divmod(
            round(1000 * chapter["start"] * (chapter["time_base"] or 0)), 60_000
        )
        time = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        output.metadata[f"CHAPTER{number:03}"] = time
        if title := chapter["metadata"].get("title"):
            output.metadata[f"CHAPTER{number:03}NAME"] = title


def missing_from(path: Path, media: Media) -> list[str]:
    """The names of the tags of `media` that a new file lacks."""
    if not (names := [name for name, value in file_tags(media).items() if value]):
        return []
    with opening(first_link(path)) as container:
        tables = (container.metadata, *(stream.metadata for stream in container.streams))
        held = {name.lower() for table in tables for name in table}
    return [name for name in names if name.lower() not in held]


def attach_cover(output: OutputContainer, format: Format, cover: av.Packet) -> bool:
    """Add a picture where a container holds it as no stream, and return whether this one does."""
    stream, picture = cover.stream, bytes(cover)
    kind = stream.codec.canonical_name.replace("mjpeg", "jpeg")
    if format.muxer == "matroska":
        name = stream.metadata.get("filename", f"cover.{kind}")
        output.add_attachment(name, f"image/{kind}", picture)
    elif format.name == "OGG":
        texts = f"image/{kind}".encode(), stream.metadata.get("title", "").encode(errors="replace")
        block = struct.pack(">I", 3) + b"".join(struct.pack(">I", len(t)) + t for t in texts)
        block += struct.pack(">5I", stream.width, stream.height, 24, 0, len(picture)) + picture
        output.metadata.setdefault("METADATA_BLOCK_PICTURE", base64.b64encode(block).decode())
    return format.muxer == "matroska" or format.name == "OGG"


class OuterTags(NamedTuple):
    """Tags that lie around the audio, as bytes. FFmpeg would write them again with losses."""

    before: bytes
    after: bytes

    def put_back(self, path: Path) -> None:
        """Write them into a new file, at whose start the muxer left room."""
        with path.open("r+b") as file:
            file.seek(0, os.SEEK_END)
            file.write(self.after)
            size = file.tell()
            file.seek(0)
            before = b"FORM" + struct.pack(">I", size - 8) if file.read(4) == b"FORM" else None
            file.seek(0)
            file.write(before or self.before)


def outer_tags(path: Path, muxer: str) -> OuterTags | None:
    """ID3 and APE tags, or the chunks of an AIFF, if that is how this format keeps its tags."""
    with path.open("rb") as file:
        if muxer == "aiff":
            return OuterTags(b"", b"".join(_aiff_chunks(file)))
        size = id3_size(file.read(10))
        if muxer != "mp3" and (size or muxer not in ("adts", "mp2", "wv", "tta")):
            return None
        file.seek(0)
        before = file.read(size)
        file.seek(tags_start(file, path.stat().st_size))
        return OuterTags(before, file.read())


def _aiff_chunks(file: BinaryIO) -> Iterator[bytes]:
    file.seek(12)
    while re.fullmatch(rb"(?!FORM)[ -~]{4}....", head := file.read(8), re.DOTALL):
        size = (int.from_bytes(head[4:], "big") + 1) // 2 * 2
        if head[:4] == b"SSND" and size <= 8:  # Written to a pipe: the rest is samples.
            return
        if head[:4] in (b"COMM", b"SSND", b"FVER", b"CHAN", b"PEAK", b"wave") or size > 2**26:
            file.seek(size, os.SEEK_CUR)
        else:
            yield head + file.read(size).ljust(size, b"\0")
