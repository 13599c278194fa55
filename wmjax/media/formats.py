"""Which container and codecs each suffix stands for."""

from __future__ import annotations

from typing import NamedTuple

import av


class Header(NamedTuple):
    """What a recording says of itself.

    Attributes:
        rate: The sample rate in Hz.
        channels: The number of channels.
        length: The number of samples in each channel. It may be a guess, or 0 if there is none.
        format: The container, by libsndfile's name, or else by FFmpeg's in capitals.
        subtype: The encoding, named in the same way. Lossless compression counts as PCM.
        layout: FFmpeg's name for the layout of the channels.
        codec: FFmpeg's name for the codec.
        bit_rate: The bits in each second, or 0 if that is not known.
    """

    rate: int
    channels: int
    length: int
    format: str = "WAV"
    subtype: str = "FLOAT"
    layout: str = ""
    codec: str = ""
    bit_rate: int = 0


class Format(NamedTuple):
    """A muxer, and the `Header.format` of what it writes."""

    muxer: str
    name: str
    codecs: tuple[str, ...]
    """Those that are kept from any input. The first is for all others."""
    lossless: str = ""
    """What stands in for a codec that has no encoder, if players expect anything here."""
    video: bool = False
    many_tracks: bool = False


def _uncompressed(muxer: str, name: str, codec: str) -> Format:
    return Format(muxer, name, (codec,), codec)


def _video(muxer: str, name: str, codecs: str, lossless: str = "") -> Format:
    return Format(muxer, name, tuple(codecs.split()), lossless, video=True, many_tracks=True)


_TABLE = {
    ".wav .wave .bwf .rf64": _uncompressed("wav", "WAV", "pcm_f32le"),
    ".w64": _uncompressed("w64", "W64", "pcm_f32le"),
    ".aif .aiff .aifc": _uncompressed("aiff", "AIFF", "pcm_s24be"),
    ".au .snd": _uncompressed("au", "AU", "pcm_f32be"),
    ".caf": _uncompressed("caf", "CAF", "pcm_f32be"),
    ".sph .nist .wv1 .wv2": _uncompressed("nist", "NIST", "pcm_s16le"),
    ".flac": Format("flac", "FLAC", ("flac",), "flac"),
    ".wv": Format("wv", "WV", ("wavpack",), "wavpack"),
    ".tta": Format("tta", "TTA", ("tta",), "tta"),
    ".ogg .oga": Format("ogg", "OGG", ("vorbis", "opus"), "flac", many_tracks=True),
    ".opus": Format("opus", "OGG", ("opus",)),
    ".mp3": Format("mp3", "MP3", ("mp3",)),
    ".mp2": Format("mp2", "MP3", ("mp2",)),
    ".aac": Format("adts", "AAC", ("aac",)),
    ".ac3": Format("ac3", "AC3", ("ac3",)),
    ".eac3 .ec3": Format("eac3", "EAC3", ("eac3",)),
    ".wma": Format("asf", "ASF", ("wmav2",)),
    ".m4a .m4b .m4r": Format("mp4", "MOV", ("aac", "alac"), "alac", many_tracks=True),
    ".mka": Format("matroska", "MATROSKA", ("flac",), "flac", many_tracks=True),
    ".weba": Format("webm", "MATROSKA", ("opus", "vorbis"), many_tracks=True),
    ".mp4 .m4v .f4v": _video("mp4", "MOV", "aac alac mp3 ac3 eac3", "alac"),
    ".mov .qt": _video("mov", "MOV", "aac", "alac"),
    ".3gp .3gpp .3ga": _video("3gp", "MOV", "aac"),
    ".3g2": _video("3g2", "MOV", "aac"),
    ".mkv": _video("matroska", "MATROSKA", "flac", "flac"),
    ".webm": _video("webm", "MATROSKA", "opus"),
    ".ogv": _video("ogv", "OGG", "vorbis", "flac"),
    ".avi": _video("avi", "AVI", "pcm_s16le", "pcm_s16le"),
    ".wmv .asf": _video("asf", "ASF", "wmav2", "pcm_s16le"),
    ".flv": _video("flv", "FLV", "aac"),
    ".ts .mts .m2ts": _video("mpegts", "MPEGTS", "aac ac3 eac3 mp2 mp3 opus pcm_bluray"),
    ".mpg .mpeg .vob": _video("vob", "MPEG", "mp2"),
}
FORMATS = {suffix: each for suffixes, each in _TABLE.items() for suffix in suffixes.split()}
"""The suffixes that can be written."""
READ_ONLY = (".amr", ".awb", ".spx", ".ape", ".shn", ".tak", ".mpc", ".dts", ".dsf", ".ra", ".rm")
SUFFIXES = frozenset((*FORMATS, *READ_ONLY))
"""A file with one of these suffixes is a recording, or a damaged one."""

# Any codec that these take is kept. The rest mislabel some.
_ROOMY = ("matroska", "webm", "mov")
_SUBTYPES = {
    "PCM_16": ("pcm_s16le", "pcm_s16be"),
    "PCM_24": ("pcm_s24le", "pcm_s24be"),
    "PCM_32": ("pcm_s32le", "pcm_s32be"),
    "PCM_U8": ("pcm_u8", "pcm_s8"),
    "PCM_S8": ("pcm_s8", "pcm_u8"),
    "FLOAT": ("pcm_f32le", "pcm_f32be"),
    "DOUBLE": ("pcm_f64le", "pcm_f64be"),
    "ULAW": ("pcm_mulaw",),
    "ALAW": ("pcm_alaw",),
    "IMA_ADPCM": ("adpcm_ima_wav", "adpcm_ima_qt"),
    "MS_ADPCM": ("adpcm_ms",),
}
_DEPTHS = {"u8": "PCM_U8", "s16": "PCM_16", "s32": "PCM_24", "flt": "FLOAT"}


def subtype_of(decoder: av.AudioCodecContext) -> str:
    name = decoder.codec.canonical_name
    if name in ("pcm_s8", "mp3"):
        return "PCM_S8" if name == "pcm_s8" else "MPEG_LAYER_III"
    known = next((subtype for subtype, codecs in _SUBTYPES.items() if name in codecs), None)
    if not known and decoder.codec.lossless and decoder.format:
        known = _DEPTHS.get(decoder.format.packed.name)
    return known or name.upper()


def codecs_for(format: Format, like: Header) -> list[str]:
    """The codecs to try in a format, the nearest to `like` first."""
    own = like.codec or like.subtype.lower()
    kept = (
        own in format.codecs or is_native(format, like) or (format.muxer in _ROOMY and like.codec)
    )
    depth: tuple[str, ...] = ()
    if format.codecs[0].startswith("pcm"):
        depth = _SUBTYPES.get(like.subtype, ())
        if format.codecs[0].endswith("be"):
            depth = tuple(sorted(depth, key=lambda codec: codec.endswith("le")))
    return [*([own] if kept else []), *depth, format.codecs[0]]


def is_native(format: Format, like: Header) -> bool:
    """Whether `like` was read from this kind of container."""
    return bool(like.codec) and format.name == {"WAVEX": "WAV", "RF64": "WAV"}.get(
        like.format, like.format
    )
