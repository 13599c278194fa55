"""What an output will be: its name, its format, and how each track is encoded."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from wmjax.errors import InputError
from wmjax.media.copies import can_copy
from wmjax.media.encode import Encoding, find_encoding
from wmjax.media.formats import FORMATS, READ_ONLY, Format, Header, codecs_for, is_native
from wmjax.media.source import Media, Track


class Plan(NamedTuple):
    """An output: the `tracks` to encode, those `copied`, and whether the `film` is copied too.

    `notes` tell the user what differs from the input.
    """

    path: Path
    format: Format
    tracks: Sequence[tuple[Track, Encoding]] = ()
    copied: Sequence[Track] = ()
    film: bool = False
    notes: Sequence[str] = ()


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: name an audio format by its suffix, such as .wav or .flac")
    return FORMATS[path.suffix.lower()]


def choose_encoding(path: Path, like: Header) -> Encoding:
    """Choose how to encode a recording, or raise an `InputError` if the format cannot hold it.

    Args:
        path: The file to be written. Its suffix names the format.
        like: The header of the recording, whose encoding is kept if the format allows it.

    Returns:
        The format's encoding that is nearest to that of `like`.
    """
    format = format_of(path)
    if not (encoding := find_encoding(format, like)):
        raise InputError(
            f"{path}: cannot be written as {format.codecs[0]} with {like.channels} channels "
            f"({like.layout or 'unnamed'}) at {like.rate} Hz; write .wav"
        )
    size = like.length * like.channels * (encoding.bits or 32) // 8
    if format.name in ("AIFF", "AU") and size >= 2**32 - 2**16:
        raise InputError(f"{path}: {format.name} cannot hold 4 GB; write .wav or .flac")
    return encoding


def plan_output(
    media: Media,
    path: Path,
    *,
    same: bool,
    stem: str | None = None,
    untouched: Collection[int] = (),
) -> Plan:
    """Plan to write `media` to `path`, whose suffix may be the `same` as the input's.

    If so, and its codec has no encoder, the output is lossless. Where the suffix cannot hold
    that, another is added to `stem`. The tracks whose numbers are `untouched` are copied where
    they can be. They never change the output's name.
    """
    film = media.is_film
    wanted, notes = path.suffix.lower(), []
    format = FORMATS.get(wanted)
    misnamed = film and not is_native(format, media.main.header) if format else True
    if same and misnamed and wanted not in READ_ONLY:  # The content must decide.
        fitting = (each for each in FORMATS.values() if is_native(each, media.main.header))
        format = max(fitting, key=lambda each: each.video == film, default=format)
    elif not same:
        format = format_of(path)
    headers = [_with_bit_rate(media, track, format) for track in media.tracks]
    native = same and (not format or is_native(format, headers[0]))
    own = [
        find_encoding(format, header, [header.codec]) if format and native else None
        for header in headers
    ]
    if not format or (native and not all(own) and not format.lossless):
        alone = not film and len(headers) == 1
        suffix = ".mkv" if not alone else ".flac" if headers[0].channels <= 8 else ".wav"
        path, format = path.with_name((stem or path.stem) + suffix), FORMATS[suffix]
    film &= format.video or native
    several = format.many_tracks or (native and film)
    main = min([media.main, *media.tracks], key=lambda track: track.number in untouched)
    # Where a track cannot start late, or its picture is left behind, silence comes before it.
    may_start_late = several and film == media.is_film and (native or format.name != "AVI")
    tracks, copied = [], []
    for track, header, encoding in zip(media.tracks, headers, own, strict=True):
        if not (several or track is main):
            notes.append(f"{path}: holds one track, so audio track {track.number + 1} is left out")
            continue
        track = track.led_from(math.inf) if may_start_late else track
        if several and track.number in untouched and _fits(media, track, format):
            copied.append(track)
            continue
        if native and not encoding:
            if track.stream.format.bits <= 16:
                header = header._replace(subtype="PCM_16")
            stand_ins = [each for each in codecs_for(format, header) if each.startswith("pcm")]
            encoding = find_encoding(format, header, [*stand_ins, format.lossless])
            if encoding:
                lacking = f"there is no encoder for {header.codec} in {wanted or 'this format'}"
                notes.append(f"{path}: written as lossless {encoding.codec}: {lacking}")
        encoding = encoding or choose_encoding(path, header)
        if encoding.codec.startswith("adpcm") and media.wav and media.wav.align.bit_count() == 1:
            encoding = encoding._replace(block_size=min(max(media.wav.align, 32), 8192))
        tracks.append((track, encoding))
    if film and len(media.parts) > 1:
        raise InputError(
            f"{media.name}: holds several videos joined; only its sound can be written"
        )
    return Plan(path, format, tracks, copied, film, notes)


def _fits(media: Media, track: Track, format: Format) -> bool:
    """Whether a track's packets can be copied, so that a lossy codec loses nothing more."""
    suits = track.header.codec in codecs_for(format, track.header)
    whole = len(media.parts) == 1 and not track.lead
    return suits and whole and can_copy(format, track.stream, is_native(format, track.header))


def _with_bit_rate(media: Media, track: Track, format: Format | None) -> Header:
    header = track.header
    wanted = format and header.codec in codecs_for(format, header) and track.stream.codec.lossy
    return header._replace(bit_rate=media.bit_rate(track)) if wanted else header
