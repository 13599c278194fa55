"""Files that were trimmed, cut or made by a phone: nothing returns or is lost in silence."""

import re
import struct

import av
import numpy as np
import pytest
import soundfile

from tests.media import Sound, decoded, make, packets_of, rewrite, sweeps
from wmjax.errors import InputError
from wmjax.files.audio import read_audio

DOLBY_VISION = b"\0\0\0\x20dvvC" + bytes.fromhex("0100102540").ljust(24, b"\0")


def trim(path, start, seconds):
    """Change each track's edit list, as a phone's editor does."""
    with av.open(path) as container:
        rates = [stream.time_base.denominator for stream in container.streams]
    content = bytearray(path.read_bytes())
    for found, rate in zip(re.finditer(b"elst", content), rates, strict=True):
        (skip,) = struct.unpack_from(">i", content, found.end() + 12)
        edit = round(1000 * seconds), skip + round(start * rate)
        struct.pack_into(">Ii", content, found.end() + 8, *edit)
    path.write_bytes(content)
    return path


def pictures(path):
    with av.open(path) as container:
        return [bytes(frame.planes[0])[0] for frame in container.decode(video=0)]


def with_box(path, inside, box):
    """Add a box at the end of the last one named `inside`, in a file whose `moov` comes last."""
    content = bytearray(path.read_bytes())
    place = content.rindex(inside) - 4
    end = place + int.from_bytes(content[place : place + 4])
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", inside):
        at = content.rindex(name, 0, place + 8) - 4
        struct.pack_into(">I", content, at, int.from_bytes(content[at : at + 4]) + len(box))
    path.write_bytes(content[:end] + box + content[end:])
    return path


@pytest.mark.parametrize("new", ["mp4", "mov", "mkv", "ts"])
@pytest.mark.parametrize(("start", "seconds"), [(0.6, 0.9), (0, 0.55), (0, 0.7), (0.3, 0.65)])
def test_what_was_trimmed_away_stays_hidden(tmp_path, start, seconds, new):
    source = trim(make(tmp_path / "a.mp4", [Sound("aac")] * 2, video=True), start, seconds)
    assert len(pictures(source)) == np.ceil(10 * seconds)
    try:
        target, _ = rewrite(source, f"b.{new}", untouched=[1])
    except InputError as error:
        assert new in ("mkv", "ts")
        assert "a.mp4: its video was trimmed by an edit list" in str(error)
        return
    assert pictures(target) == pictures(source)
    for track in decoded(target):
        assert len(track.samples) / track.rate == pytest.approx(seconds, abs=0.05)


@pytest.mark.parametrize("new", ["mov", "mp4", "mkv", "ts"])
def test_dolby_vision_is_kept_or_named(tmp_path, new):
    source = with_box(make(tmp_path / "a.mov", [Sound("aac")], video=True), b"avc1", DOLBY_VISION)
    target, notes = rewrite(source, f"b.{new}")
    assert pictures(target) == pictures(source)
    if new == "ts":
        assert "cannot hold the video's Dolby Vision" in notes[0]
    else:  # Only a record in its right place is read again.
        assert (notes, DOLBY_VISION in rewrite(target, "c.mp4")[0].read_bytes()) == ([], True)


def test_a_phones_track_of_metadata_is_left_out_and_named(tmp_path):
    source = make(tmp_path / "a.mov", [Sound("aac"), Sound("alac")], video=True)
    before, _, track = source.read_bytes().rpartition(b"trak")
    source.write_bytes(before + b"trak" + track.replace(b"soun", b"meta").replace(b"alac", b"mebx"))
    target, (note,) = rewrite(source)
    assert "cannot hold data stream 2" in note
    with av.open(target) as container:
        assert [stream.type for stream in container.streams] == ["video", "audio"]


@pytest.mark.parametrize("new", ["mkv", "mp4", "mka"])
@pytest.mark.parametrize("untouched", [[1], [0, 1]])
def test_a_copied_track_keeps_its_packets_and_its_time(tmp_path, new, untouched):
    source = make(tmp_path / "a.mkv", [Sound("flac"), Sound("aac", start=0.5)], video=new != "mka")
    target, notes = rewrite(source, f"b.{new}", untouched)
    assert (notes, packets_of(target, 1)) == ([], packets_of(source, 1))
    before, after = (decoded(path)[1] for path in (source, target))
    ends = [each.start + len(each.samples) / each.rate for each in (before, after)]
    assert ends[1] == pytest.approx(ends[0], abs=0.002)


@pytest.mark.parametrize(("first", "stop"), [(0, 10), (4, 12), (8, None)])
def test_a_flac_cut_between_frames_is_read_with_a_note(tmp_path, first, stop):
    source = make(tmp_path / "a.flac", [Sound("flac", 16_000)])
    content, whole = source.read_bytes(), read_audio(source).samples
    with av.open(source) as container:
        frames = [(each.pos, each.pts) for each in container.demux() if each.size]
    (start, begins), (end, ends) = frames[first], frames[stop] if stop else (len(content), None)
    source.write_bytes(cut := content[: frames[0][0]] + content[start:end])
    with pytest.warns(UserWarning, match=r"a\.flac: holds .* of the 1\.500 s that it declares"):
        np.testing.assert_array_equal(read_audio(source).samples, whole[begins:ends])
    for broken in (cut[:-1], cut[:-200], cut + b"\xff\xf8"):
        source.write_bytes(broken)
        if stop or len(broken) < len(cut):
            with pytest.raises(InputError, match="truncated"):
                read_audio(source)


@pytest.mark.parametrize("mode", ["CONSTANT", "VARIABLE"])
@pytest.mark.parametrize("kept", [0, 2, 30])
def test_an_mp3_without_a_length_is_named_if_cut_within_a_frame(tmp_path, mode, kept):
    source = tmp_path / "a.mp3"
    soundfile.write(source, sweeps(44_100, 1), 44_100, bitrate_mode=mode, compression_level=0.5)
    frames = packets_of(source, 0)
    source.write_bytes(b"".join(frames[:30]) + frames[30][:kept])
    target, notes = rewrite(source)
    assert ["cut short" in note for note in notes] == [True] * bool(kept)
    assert len(decoded(target)[0].samples) >= 30 * 1152
