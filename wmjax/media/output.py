"""Writing sound to a file or a pipe, by the route that its format needs."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import av

from wmjax.errors import InputError
from wmjax.media import tags, wav
from wmjax.media.copies import muxing
from wmjax.media.encode import add_encoder, encode, prepare
from wmjax.media.plan import Plan
from wmjax.media.remux import Remuxer, Sound
from wmjax.media.sndfile import write_sphere
from wmjax.media.source import Media


def write_media(
    plan: Plan, draft: Path, sounds: Sequence[Sound], media: Media | None = None
) -> list[str]:
    """Write the `draft` of a planned file, and return notes on what of `media` it cannot hold."""
    path, format, lost = plan.path, plan.format, []
    sounds = [_prepared(path, sound) for sound in sounds]
    try:
        if format.muxer == "nist":
            blocks, like, encoding, _ = sounds[0]
            write_sphere(draft, blocks, like.rate, like.channels, encoding.codec, encoding.bits)
        elif format.muxer in ("wav", "w64"):
            rf64 = path.suffix.lower() == ".rf64" or sounds[0].like.format == "RF64"
            form = "rf64" if rf64 and format.muxer == "wav" else format.muxer
            with draft.open("wb") as file:
                _write_wav(file, sounds[0], media, form)
        else:
            lost = Remuxer(plan, draft, media).write(sounds)
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from error
    return [f"{path}: cannot hold {', '.join(lost)}"] if lost else []


def write_pipe(descriptor: int, sound: Sound, media: Media) -> None:
    """Write WAV as it comes, with sizes that declare nothing."""
    try:
        with open(descriptor, "wb", closefd=False) as pipe:
            _write_wav(pipe, _prepared("-", sound), media, "pipe")
    except OSError as error:
        raise InputError(f"-: cannot be written: {error.strerror}") from error


def _prepared(name: Path | str, sound: Sound) -> Sound:
    return sound._replace(blocks=prepare(name, sound.blocks, sound.like, sound.encoding))


def _write_wav(file: BinaryIO, sound: Sound, media: Media | None, form: str) -> None:
    """Write the `form` wav, rf64, w64 or pipe.

    FFmpeg encodes and describes the samples. The other chunks are the input's, if it has any.
    """
    blocks, like, encoding, _ = sound
    source = media.wav if media and media.wav and media.wav.magic != b"RIFX" else None
    described = io.BytesIO()
    with muxing(described, "wav", fflags="+bitexact") as output:
        stream = add_encoder(output, encoding)
        if media:
            output.metadata.update(tags.file_tags(media))
        output.start_encoding()
        made = wav.read_wav(header := io.BytesIO(described.getvalue()))
        assert made
        fmt, others = made.fmt, [(each.name, wav.read_chunk(header, each)) for each in made.others]
        if media and source and source.others:
            with media.path.open("rb") as old:
                others = [(each.name, wav.read_chunk(old, each)) for each in source.others]
        if source and wav.is_pcm(source.fmt) and like.codec == encoding.codec:
            fmt = source.fmt
        elif wav.is_pcm(fmt) and like.channels <= 2:
            fmt = wav.plain(fmt)
        data = ((bytes(each), each.duration or 0) for each in encode(stream, encoding, blocks, 0))
        expected = like.length * made.align * (len(media.parts) if media else 1)
        if form == "w64":
            wav.write_w64(file, fmt, data)
        else:
            size = None if form == "pipe" else expected
            wav.write_wav(file, fmt, others, data, expected=size, rf64=form == "rf64")
