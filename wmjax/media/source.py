"""A file or a pipe, opened: its audio tracks, and their samples in blocks."""

from __future__ import annotations

import itertools
import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from wmjax.errors import InputError
from wmjax.media.clock import silence
from wmjax.media.containers import (
    MediaError,
    NoSoundError,
    SilentError,
    is_film,
    kind_of,
    naming,
    opening,
    packets,
    sounds_of,
)
from wmjax.media.decode import decode, first_frame
from wmjax.media.formats import Header, subtype_of
from wmjax.media.parts import CUT_SHORT, find_parts, first_link
from wmjax.media.samples import check_limits, resample_blocks
from wmjax.media.sndfile import nominal_bit_rate
from wmjax.media.unfinished import unfilled_sizes
from wmjax.media.wav import Chunk, Wav, is_extensible, is_pcm, read_wav

BLOCK = 1 << 16
"""Every block but the last of a recording has at least this many samples."""
_OPUS_RATES = (8_000, 12_000, 16_000, 24_000)


class Track(NamedTuple):
    """The `number`th audio stream that can be decoded, whose first sample is due at `start` s.

    The first `lead` seconds are silence, which stands for the time before the stream begins.
    """

    number: int
    stream: av.AudioStream
    header: Header
    start: float
    lead: float = 0

    def led_from(self, start: float) -> Track:
        """The track with as much silence as makes it begin at `start`, or else with none."""
        lead = max(self.start + self.lead - start, 0)
        return self._replace(start=self.start + self.lead - lead, lead=lead)


class Media:
    """What `open_media` yields. `container` describes the first part.

    Every track begins at `origin`, the second at which the container's clock starts, or earlier.
    `notes` gathers what the user should know of the samples that were read.
    """

    def __init__(
        self, name: object, path: Path, container: InputContainer, piped: Iterator[bytes] | None
    ) -> None:
        self.name, self.path, self.container, self._piped = name, path, container, piped
        self.parts = list(find_parts(path, container)) if piped is None else [first_link(path)]
        with path.open("rb") as file:
            self.wav = read_wav(file, start := self.parts[0].start)
        if self.wav and start:
            self.wav.others.append(Chunk(b"id3 ", 0, start))
        self.notes: dict[str, None] = {}
        self._bit_rates: dict[int, int] = {}
        self.is_film = any(map(is_film, container.streams))
        tracks = [self._track(*each) for each in enumerate(sounds_of(container))]
        begins = (container.start_time or 0) / av.time_base
        self.origin = max(begins if self.is_film else min(track.start for track in tracks), 0.0)
        self.tracks = [track.led_from(self.origin) for track in tracks]
        default = av.stream.Disposition.default
        self.main = max(self.tracks, key=lambda track: default in track.stream.disposition)

    def blocks(self, track: Track) -> Generator[np.ndarray]:
        """A track as float32 samples by channels, with full scale at 1."""
        header, count = track.header, 0
        layout = av.AudioLayout(header.layout)
        with naming(self.name):
            parts = (
                decode(part, track.number, layout, self.note, self._piped) for part in self.parts
            )
            lead = silence(track.lead, header.rate, header.channels)
            pieces = itertools.chain(lead, itertools.chain.from_iterable(parts))
            converted = (
                block
                for rate, run in itertools.groupby(pieces, lambda piece: piece.rate)
                for block in resample_blocks(
                    (_spread(piece.samples, header.channels) for piece in run),
                    rate,
                    header.rate,
                    header.channels,
                )
            )
            for block in _gather(converted):
                if not np.isfinite(block).all():
                    raise MediaError("holds NaN or infinite samples")
                count += len(block)
                check_limits(self.name, header.rate, header.channels, count)
                yield block

    def bit_rate(self, track: Track) -> int:
        """A track's stated bit rate. It is measured if there is none, or other parts have more."""
        stated, size, seconds = track.header.bit_rate, 0, 0.0
        if stated and len(self.parts) == 1:
            return stated
        if track.number in self._bit_rates:
            return self._bit_rates[track.number]
        for part in self.parts:
            with naming(self.name), opening(part) as container:
                for packet in packets(container):
                    if packet.stream.index == track.stream.index and packet.duration:
                        size += packet.size
                        seconds += float(packet.duration * packet.time_base)
        measured = round(8 * size / seconds) if seconds else 0
        return self._bit_rates.setdefault(
            track.number, measured if measured > 1.05 * stated else stated
        )

    def note(self, text: str) -> None:
        """Add to `notes`, once however often a track is read."""
        self.notes[f"{self.name}: {text}"] = None

    def _track(self, number: int, stream: av.AudioStream) -> Track:
        """Parts that differ take the highest rate and the most channels among them."""
        codec, kind = stream.codec_context, kind_of(self.container)
        frames = [frame for part in self.parts if (frame := first_frame(part, number))]
        rate = max((frame.rate for frame in frames), default=codec.rate)
        layouts = [frame.layout for frame in frames] or [codec.layout]
        layout = max(layouts, key=lambda each: each.nb_channels)
        if codec.codec.canonical_name == "opus" and kind == "ogg" and len(self.parts) == 1:
            # Opus is decoded at 48 kHz, whatever the rate that it was recorded at.
            recorded = int.from_bytes((codec.extradata or b"")[12:16], "little")
            rate = recorded if recorded in _OPUS_RATES else rate
        length = round(_seconds(stream) * rate)
        check_limits(self.name, rate, layout.nb_channels, length)
        header = Header(
            rate,
            layout.nb_channels,
            length,
            _format_name(kind, self.wav),
            subtype_of(codec),
            layout.name,
            codec.codec.canonical_name,
            codec.bit_rate or nominal_bit_rate(codec.extradata or b""),
        )
        return Track(number, stream, header, (frames[0].time or 0) if frames else 0)


@contextmanager
def open_media(source: Path | BinaryIO, name: object = None) -> Iterator[Media]:
    """Open a file, or a pipe. Raises `NoSoundError` if no audio is found in it."""
    name = name or source
    with ExitStack() as stack:
        with naming(name):
            path, piped = source, None
            if isinstance(path, Path) and (not path.is_file() or unfilled_sizes(path)):
                path = stack.enter_context(path.open("rb"))
            if not isinstance(path, Path):
                pipe, path = path, Path(stack.enter_context(tempfile.TemporaryDirectory()), "pipe")
                piped = _take_pipe(pipe, path)
            container = stack.enter_context(_recognised(name, path))
            media = Media(name, path, container, piped)
        yield media


def has_sound(path: Path) -> bool:
    """Whether a file's content begins like audio."""
    try:
        with naming(path), nullcontext() if unfilled_sizes(path) else _recognised(path, path):
            return True
    except InputError:
        return False


@contextmanager
def _recognised(name: object, path: Path) -> Iterator[InputContainer]:
    with ExitStack() as stack:
        try:
            container = stack.enter_context(opening(first_link(path)))
        except av.FFmpegError as error:
            raise NoSoundError(f"{name}: damaged, or not audio or video") from error
        if container.streams.video and not container.streams.audio:
            raise SilentError(f"{name}: holds no sound")
        if not (sounds := sounds_of(container)):
            raise NoSoundError(f"{name}: holds no sound that can be decoded")
        for stream in sounds:
            check_limits(name, stream.rate, stream.channels, round(_seconds(stream) * stream.rate))
        yield container


def _take_pipe(pipe: BinaryIO, path: Path) -> Iterator[bytes] | None:
    """Save a PCM WAV's header, and return its samples as they come. Save anything else whole."""
    with path.open("w+b") as file:
        head = pipe.read(BLOCK)
        file.write(head)
        wav = read_wav(file)
        if wav and wav.magic != b"riff" and is_pcm(wav.fmt) and wav.align and len(head) == BLOCK:
            file.truncate(wav.start)
            return _piped_samples(pipe, head[wav.start :], wav)
        file.seek(len(head))
        shutil.copyfileobj(pipe, file)
        file.flush()
        for place, size in unfilled_sizes(path).items():
            file.seek(place)
            file.write(size)
        return None


def _piped_samples(pipe: BinaryIO, held: bytes, wav: Wav) -> Iterator[bytes]:
    left = wav.end - wav.start if wav.end else 2**63
    while left >= wav.align:
        held += (more := pipe.read(BLOCK))
        if size := min(len(held), left) // wav.align * wav.align:
            yield held[:size]
        elif not more and wav.end:
            raise MediaError(CUT_SHORT)
        elif not more:
            return
        held, left = held[size:], left - size
    if b"WAVE" in held + pipe.read(BLOCK) or pipe.read(2**24)[2**24 - 1 :]:
        raise MediaError("more follows the end that its header declares; save it to a file first")


def _seconds(stream: av.AudioStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (getattr(stream.container, "duration", None) or 0) / av.time_base


def _format_name(kind: str, wav: Wav | None) -> str:
    if kind == "wav" and wav:
        return "RF64" if wav.magic == b"RF64" else "WAVEX" if is_extensible(wav.fmt) else "WAV"
    return "NIST" if kind == "nistsphere" else kind.upper()


def _spread(samples: np.ndarray, channels: int) -> np.ndarray:
    return samples if samples.shape[1] == channels else samples.repeat(channels, 1)


def _gather(pieces: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    held, count = [], 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= BLOCK:
            yield np.concatenate(held)
            held, count = [], 0
    if count:
        yield np.concatenate(held)
