"""The length that a file declares, against what it holds. FFmpeg reads a cut file in silence."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import av
from av.container import InputContainer

from wmjax.media.containers import MediaError, Part, is_film, kind_of, packets
from wmjax.media.parts import CUT_SHORT, after_id3, has_inner_tags, xing_end
from wmjax.media.wav import declares_nothing

# These count a stream's samples. Most others give a guess from the file's size.
_COUNTING = ("aiff", "au", "caf", "nistsphere", "flac", "wv", "tta", "ape", "tak", "mov", "mp3")
# These say when their last stream ends.
_TIMING = ("matroska", "flv", "asf")
# The most bytes that these put between two packets.
_OVERHEADS = {"matroska": 60, "flv": 60}
_UNSIZED_SEGMENT = bytes.fromhex("18538067 01ffffffffffffff")
MISSING = "damaged: part of the audio is missing"


def declared_seconds(part: Part, container: InputContainer, stream: av.AudioStream) -> float:
    """The length of a stream according to its header, or 0."""
    kind, codec = kind_of(container), stream.codec_context
    if kind not in _COUNTING:
        return 0
    # FFmpeg guesses an MP3's length unless it counts its bytes, and nearly all of them.
    if kind == "mp3" and _counted_share(part) < 0.95:
        return 0
    seconds = float((stream.duration or 0) * (stream.time_base or 0))
    if kind == "caf" and codec.name.startswith("pcm"):
        seconds = stream.frames / codec.rate
    if kind == "aiff" and not codec.name.startswith(("pcm", "adpcm")):
        return 0  # Writers disagree on whether it counts samples or packets.
    size = round(seconds * (codec.bit_rate or 0) / 8)
    return 0 if kind in ("aiff", "au", "caf") and declares_nothing(size) else seconds


def slack_of(part: Part, container: InputContainer, stream: av.AudioStream) -> float:
    """By how many seconds a whole stream may fall short of what it declares."""
    kind, codec, rounding = kind_of(container), stream.codec_context, 0.0011
    if kind == "mp3":  # Some encoders count the frame that holds the count.
        return rounding + codec.frame_size / codec.rate * (_counted_share(part) <= 1)
    if kind == "caf" and not codec.name.startswith("pcm"):  # Some count all of the last packet.
        return rounding + (codec.frame_size or 4096) / codec.rate
    # Some count the priming, which the decoder drops.
    primed = float((stream.start_time or 0) * (stream.time_base or 0))
    return rounding + max(primed, 0) * codec.codec.lossy


def check_length(held: float, declared: float, slack: float) -> None:
    """Refuse a file that holds fewer seconds than it declares."""
    if held < declared - slack:
        raise MediaError(f"truncated or damaged: it holds {held:.3f} s of {declared:.3f} s")


def is_raw(container: InputContainer, stream: av.AudioStream) -> bool:
    """Whether packets are just reads of the file. FFmpeg calls the last, short one corrupt."""
    return kind_of(container) in ("wav", "w64", "aiff", "au", "nistsphere", "shn") or (
        stream.codec.name.startswith("pcm") and kind_of(container) not in ("mov", *_TIMING)
    )


def whole_packets(
    part: Part, container: InputContainer, stream: av.AudioStream, note: Callable[[str], object]
) -> Iterator[av.Packet]:
    """A stream's packets, or an error where the demuxer has passed over some in silence."""
    kind, raw = kind_of(container), is_raw(container, stream)
    end, unread = 0.0, sum(each.size for each in stream.index_entries) if kind == "avi" else 0
    reach, skipped, due, sizes, first, last = 0, 0, None, (0, 0), None, None
    for packet in packets(container):
        # Where transport streams were joined, the picture at the seam is marked.
        if packet.is_corrupt and not raw and (kind != "mpegts" or packet.stream is stream):
            raise MediaError("truncated or damaged: a packet is incomplete")
        if packet.pos is not None:
            skipped = max(skipped, packet.pos - (reach or packet.pos))
            reach = max(reach, packet.pos) + packet.size
        if packet.pts is not None:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            # A recorder's pause skips time. Damage skips bytes too.
            if kind in _OVERHEADS and packet.pts is not None and packet.duration:
                if due is not None and packet.pts > due and skipped > _OVERHEADS[kind]:
                    raise MediaError(MISSING)
                due, skipped = packet.pts + 1.5 * packet.duration + 1, 0
            sizes, unread = (sizes[1], packet.size), unread - packet.size
            first, last = first or packet, packet
            yield packet
    if unread > sizes[1]:
        raise MediaError(MISSING)
    if kind in _TIMING and container.duration and not _is_open_ended(part):
        # A film's last picture need not say how long it lasts.
        slack = 1.1 if any(map(is_film, container.streams)) else 0.2
        # Each stream of an ASF gets the whole file's length, to which FFmpeg adds a late start.
        total = (
            (stream.duration or 0) / 1000 if kind == "asf" else container.duration / av.time_base
        )
        check_length(end, total, slack)
    elif kind in ("ac3", "eac3") and sizes[0]:
        # Their frames are of one size, but for a word of padding at 44.1 kHz.
        if abs(sizes[1] - sizes[0]) > 2 * (stream.rate == 44_100):
            raise MediaError(CUT_SHORT)
    elif kind == "mp3" and last and _is_half_a_frame(bytes(last)):
        # It is not refused, as the recording of a broadcast ends wherever it was stopped.
        note("truncated: it is cut short in the middle of a frame, so its end may be missing")
    elif kind in ("aac", "flac"):
        declared = declared_seconds(part, container, stream)
        short = end < declared - 1e-6
        unused = (short or not declared) and 0 < reach < part.end - part.start
        # A FLAC may have been cut between frames. But a damaged frame joins its neighbour's packet.
        edges = [first] * bool(kind == "flac" and first and first.pts) + [last] * short
        if (unused and not has_inner_tags(part)) or any(map(_crc16, filter(None, edges))):
            raise MediaError("truncated or damaged: some of its bytes are no whole frame")


def _crc16(packet: av.Packet) -> int:
    """FLAC's checksum, which is 0 over a whole frame."""
    value = 0
    for byte in bytes(packet):
        value ^= byte << 8
        for _ in range(8):
            value = value << 1 ^ (0x18005 if value & 0x8000 else 0)
    return value


def _is_half_a_frame(content: bytes) -> bool:
    """Whether bytes begin like MPEG audio, and leave FFmpeg's parser waiting for more."""
    return content[0] == 255 and not av.CodecContext.create("mp3", "r").parse(content)


def _is_open_ended(part: Part) -> bool:
    """Whether Matroska was written to a pipe. Its duration is then a guess made beforehand."""
    with part.path.open("rb") as file:
        file.seek(part.start)
        return _UNSIZED_SEGMENT in file.read(128)


def _counted_share(part: Part) -> float:
    """The bytes of an MP3 that it counts, over those that there are."""
    with part.path.open("rb") as file:
        start, end = after_id3(file, part.start), xing_end(file, part.start)
    return (end - start) / max(part.end - start, 1) if end else 0
