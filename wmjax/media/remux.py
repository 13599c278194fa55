"""New sound in one of FFmpeg's containers, with all else that the input held."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer

from wmjax.errors import InputError
from wmjax.media import tags
from wmjax.media.boxes import add_records, end_edits
from wmjax.media.containers import Part, is_cover, is_film, kind_of, naming, opening, packets
from wmjax.media.copies import Copier, add_copy, can_copy, moved, muxing, records_of
from wmjax.media.encode import Encoding, add_encoder, encode
from wmjax.media.formats import Header, is_native
from wmjax.media.plan import Plan
from wmjax.media.sndfile import write_vorbis
from wmjax.media.source import Media, Track

_COVERS = ("mp3", "flac", "mp4")


class Sound(NamedTuple):
    """Samples to write, and the input's track that they replace."""

    blocks: Iterable[np.ndarray]
    like: Header
    encoding: Encoding
    track: Track | None = None


class Remuxer:
    """Each stream has a reader of its own, and the earliest packet goes next: memory stays flat."""

    def __init__(self, plan: Plan, draft: Path, media: Media | None) -> None:
        self._path, self._draft, self._format = plan.path, draft, plan.format
        self._media, self._film, self._copied = media, plan.film, plan.copied
        self._native = bool(media and is_native(plan.format, media.main.header))
        films = filter(is_film, media.container.streams) if media and plan.film else ()
        self._records = {film.index: found for film in films if (found := records_of(film))}
        self._patches, self._copier = dict[int, bytes](), Copier(plan.format)
        self._stack, self._lost = ExitStack(), list[str]()
        self._sources: list[Iterable[av.Packet]] = []

    def write(self, sounds: Sequence[Sound]) -> list[str]:
        """Write sounds whose blocks are prepared, and return what the file could not hold."""
        media, format = self._media, self._format
        outer = tags.outer_tags(media.path, format.muxer) if media and self._native else None
        options = self._options(sounds, outer)
        with self._stack as stack:
            output = stack.enter_context(muxing(f"file:{self._draft}", format.muxer, **options))
            if media and not outer:
                tags.carry_tags(media, output, format)
                self._add_streams(output, media, sounds)
            else:
                self._add_sound(output, sounds[0], 0)
            output.start_encoding()
            for packet in heapq.merge(*self._sources, key=_due):
                output.mux(packet)
        if format.name == "MOV":
            add_records(self._draft, self._patches)
            end_edits(self._draft, self._copier.ends, int(options["movie_timescale"]))
        if outer:
            outer.put_back(self._draft)
        elif media and self._native and (names := tags.missing_from(self._draft, media)):
            self._lost.append(f"the tags {', '.join(names)}")
        return self._lost

    def _options(self, sounds: Sequence[Sound], outer: tags.OuterTags | None) -> dict[str, str]:
        like = sounds[0].like if sounds else self._copied[0].header
        codec, rate = sounds[0].encoding[:2] if sounds else (like.codec, like.rate)
        format, names = self._format, tags.file_tags(self._media) if self._media else {}
        if outer and format.muxer != "mp3":
            return {"fflags": "+bitexact"}  # Or it adds a tag with its own name.
        if outer:
            room = len(outer.before)
            return {
                "fflags": "+bitexact",
                "id3v2_version": "4" if room else "0",
                "metadata_header_padding": str(max(room - 10, 0)),
            }
        if format.name == "OGG" and 0 < like.length < 2 * like.rate:
            return {"page_duration": "1"}  # Decoders misjudge the length of a single page.
        if format.muxer == "mpegts":  # Camcorders' longer cells, which suit only these codecs.
            long = self._path.suffix.lower() != ".ts" and codec in ("ac3", "eac3")
            return {"mpegts_m2ts_mode": str(int(long or codec == "pcm_bluray"))}
        if format.name == "MOV":
            keyed = format.video and self._media is not None and tags.need_keys(self._media)
            patched = format.muxer == "mov" and self._records
            return {
                "movflags": ("-faststart" if patched else "+faststart")
                + "+use_metadata_tags" * keyed,
                "movie_timescale": str(rate),
                "strict": "unofficial",
            } | ({} if format.video else {"brand": "M4A "})
        return {"write_id3v2": "1"} if names and format.muxer in ("aiff", "adts") else {}

    def _add_streams(self, output: OutputContainer, media: Media, sounds: Sequence[Sound]) -> None:
        """Add the input's streams in their order."""
        replaced = {sound.track.stream.index: sound for sound in sounds if sound.track}
        starts = [sound.track.start for sound in sounds if sound.track]
        starts += [track.start for track in self._copied]
        kept = {track.stream.index for track in self._copied}
        if self._native and (self._film or self._format.name in ("MOV", "MATROSKA")):
            origin = 0.0 if self._film else min(0, *starts)
        elif self._film:
            origin = media.origin
        else:
            origin = min(starts)
        copies = {}
        added: av.stream.Stream | None
        for stream in media.container.streams:
            if (sound := replaced.get(stream.index)) and sound.track:
                added = self._add_sound(output, sound, sound.track.start - origin)
            elif stream.index in kept:
                added = copies[stream.index] = add_copy(output, stream, self._native)
            elif added := self._add_copy(output, media, stream):
                copies[stream.index] = added
            else:
                continue
            # In Ogg, a stream's tags are the file's, which `carry_tags` has moved.
            oggs = {kind_of(media.container) == "ogg", self._format.name == "OGG"}
            if stream.type != "audio" or len(oggs) == 1:
                added.metadata.update(tags.kept(stream.metadata))
            if kind_of(media.container) == "mov" and "name" in stream.metadata:
                # FFmpeg reads an MP4 track's name under one key, and writes it from another.
                added.metadata["title"] = added.metadata.pop("name", stream.metadata["name"])
            added.disposition = stream.disposition
        if copies:
            self._sources.append(self._copier.packets(media, copies, -origin))

    def _add_sound(self, output: OutputContainer, sound: Sound, start: float) -> av.AudioStream:
        blocks, _, encoding, _ = sound
        if encoding.codec != "vorbis":
            stream = add_encoder(output, encoding)
            self._sources.append(encode(stream, encoding, blocks, start))
            return stream
        path = self._draft.with_suffix(f".{len(self._sources)}.part")
        self._stack.callback(path.unlink, missing_ok=True)
        write_vorbis(path, blocks, encoding.rate, encoding.layout, encoding.bit_rate)
        ogg = self._stack.enter_context(opening(Part(path, 0, path.stat().st_size)))
        stream = output.add_stream_from_template(ogg.streams.audio[0], opaque=True)
        self._sources.append(moved(packet, stream, start) for packet in packets(ogg))
        return stream

    def _add_copy(
        self, output: OutputContainer, media: Media, stream: av.stream.Stream
    ) -> av.stream.Stream | None:
        format = self._format
        if is_cover(stream):
            with naming(media.name), opening(media.parts[0]) as container:
                cover = next(container.demux(container.streams[stream.index]))
                if not cover.size or tags.attach_cover(output, format, cover):
                    return None
        elif not (self._film or self._native) or (stream.type == "video" and not self._film):
            return None
        if stream.type == "data" and _is_remade(media, stream):
            return None
        if (format.muxer in _COVERS or not is_cover(stream)) and self._holds(stream):
            if format.name == "MATROSKA" and is_film(stream) and _is_stretched(stream):
                self._lost.append("the aspect ratio that overrides the video's own")
            copy = add_copy(output, stream, self._native)
            if records := self._records.get(stream.index):
                if format.muxer == "mov":
                    self._patches[copy.index] = records
                elif format.muxer not in ("mp4", "matroska", "webm"):
                    self._lost.append("the video's Dolby Vision or 360° record")
            return copy
        if is_film(stream):
            raise InputError(f"{media.name}: its video does not fit {format.muxer}; write .mkv")
        if self._film or self._native:
            self._lost.append("the cover" if is_cover(stream) else _named(stream))
        return None

    def _holds(self, stream: av.stream.Stream) -> bool:
        if is_cover(stream):
            return stream.codec_context is not None and stream.name in ("mjpeg", "png")
        return stream.type != "audio" and can_copy(self._format, stream, self._native)


def _named(stream: av.stream.Stream) -> str:
    handler = stream.metadata.get("handler_name")
    return f"{stream.type} stream {stream.index}" + (f" ({handler})" if handler else "")


def _is_stretched(stream: av.stream.Stream) -> bool:
    assert isinstance(stream, av.VideoStream)
    return (stream.sample_aspect_ratio or 1) != (stream.codec_context.sample_aspect_ratio or 1)


def _is_remade(media: Media, stream: av.stream.Stream) -> bool:
    """The muxer makes the tracks of chapters and of a time code again."""
    chapters = stream.name == "bin_data" and bool(media.container.chapters())
    return chapters or "timecode" in stream.metadata


def _due(packet: av.Packet) -> float:
    time = packet.pts if packet.dts is None else packet.dts
    return -math.inf if time is None else float(time * packet.time_base)
