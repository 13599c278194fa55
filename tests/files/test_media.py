"""Audio and video as people's tools save them, read and written again with nothing lost."""

import io
import socket
import struct
import wave
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.signal import correlate

from tests.media import SECONDS, TAGS, Sound, decoded, described, make, picture, rewrite, sweeps
from wmjax.errors import InputError
from wmjax.files.audio import find_audio, read_audio
from wmjax.media.plan import plan_output
from wmjax.media.source import open_media
from wmjax.media.wav import write_wav

ANY, HIGH = (8000, 16_000, 44_100, 48_000), (32_000, 44_100, 48_000)
NARROW, WIDE = ("mono", "stereo"), ("mono", "stereo", "5.1")
# Each codec's rates, layouts and containers.
CODECS = {
    "aac": (ANY, WIDE, "m4a mp4 mov mkv mka aac ts flv 3gp"),
    "alac": (ANY, WIDE, "m4a mov"),
    "opus": ((48_000,), WIDE, "opus ogg webm mkv mp4"),
    "mp3": (ANY, NARROW, "mp3 wav avi mkv mp4"),
    "mp2": (HIGH, NARROW, "mp2 ts"),
    "ac3": (HIGH, (*NARROW, "5.1(side)"), "ac3 mkv ts mp4"),
    "eac3": (HIGH, (*NARROW, "5.1(side)"), "eac3 mkv"),
    "wmav2": (HIGH, NARROW, "wma wmv"),
    "flac": (ANY, (*WIDE, "5.1(side)", "7.1"), "flac oga mkv"),
    "wavpack": (ANY, (*WIDE, "5.1(side)"), "wv"),
    "pcm_s24le": (ANY, (*WIDE, "5.1(side)", "quad"), "wav w64 mov mkv caf"),
    "pcm_s16be": (ANY, NARROW, "aiff au"),
    "adpcm_ima_wav": (ANY, NARROW, "wav"),
}
FILMS = ("mp4", "mov", "mkv", "webm", "ts", "flv", "avi", "wmv")


def lag(before, after):
    """By how many samples the inverse of `after` follows `before`, in the first channel."""
    return int(correlate(-after[:, 0], before[:, 0]).argmax()) - len(before) + 1


def likeness(before, after):
    """The lowest correlation of a channel with the inverse of its partner."""
    length = min(len(before), len(after))
    pairs = zip(before[:length].T, after[:length].T, strict=True)
    return min(np.corrcoef(one, -other)[0, 1] for one, other in pairs)


@st.composite
def recordings(draw):
    codec = draw(st.sampled_from(list(CODECS)))
    rates, layouts, suffixes = CODECS[codec]
    rate, layout, suffix = (
        draw(st.sampled_from(each)) for each in (rates, layouts, suffixes.split())
    )
    start = draw(st.sampled_from([0, 0.3])) if suffix in ("mp4", "mov", "mkv", "webm", "ts") else 0
    return suffix, Sound(codec, rate, layout, 64_000 * (codec in ("wmav2", "mp2")), start)


@pytest.mark.slow
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(recordings())
@example(("wma", Sound("wmav2", 44_100, "stereo", 64_000)))
@example(("avi", Sound("mp3", 16_000)))
def test_codec_layout_length_and_sync_are_kept(tmp_path_factory, recording):
    suffix, sound = recording
    source = tmp_path_factory.mktemp("media") / f"a.{suffix}"
    target, notes = rewrite(make(source, [sound], video=suffix in FILMS))
    (before,), (after,) = decoded(source), decoded(target)
    assert (notes, after[:3], described(target)) == ([], before[:3], described(source))
    assert abs(len(after.samples) - len(before.samples)) <= before.frame
    shift = lag(before.samples, after.samples)
    assert abs(shift) <= before.frame
    if suffix in FILMS:
        assert after.start + shift / after.rate == pytest.approx(before.start, abs=0.002)
    assert likeness(before.samples[max(-shift, 0) :], after.samples[max(shift, 0) :]) > 0.95


@pytest.mark.parametrize(
    ("suffix", "codec", "bit_rate"),
    [("mp3", "mp3", 320_000), ("m4a", "aac", 48_000), ("webm", "opus", 24_000)],
)
def test_the_bit_rate_is_kept(tmp_path, suffix, codec, bit_rate):
    source = make(tmp_path / f"a.{suffix}", [Sound(codec, bit_rate=bit_rate)])
    (before,), (after,) = decoded(source), decoded(rewrite(source)[0])
    assert after.bit_rate == pytest.approx(before.bit_rate, rel=0.15)


@pytest.mark.parametrize("level", [0.1, 0.9])
@pytest.mark.parametrize("channels", [1, 6])
def test_vorbis_keeps_its_quality_length_and_speakers(tmp_path, level, channels):
    source, order = tmp_path / "a.ogg", [0, 2, 1, 4, 5, 3][:channels]
    soundfile.write(source, sweeps(44_100, 6)[:, order], 44_100, compression_level=level)
    target, _ = rewrite(source)
    (before, _), (after, _) = (
        soundfile.read(source, always_2d=True),
        soundfile.read(target, always_2d=True),
    )
    assert after.shape == before.shape
    assert likeness(before, after) > 0.95
    nominal = [path.read_bytes().partition(b"\1vorbis")[2][13:17] for path in (source, target)]
    assert nominal[0] == nominal[1]


@pytest.mark.parametrize("new", ["mp3", "m4a", "flac", "ogg", "opus", "mka"])
@pytest.mark.parametrize(("suffix", "codec"), [("mp3", "mp3"), ("m4a", "aac")])
def test_tags_chapters_and_the_cover_are_kept(tmp_path, suffix, codec, new):
    muxer = "mp4" if suffix == "m4a" else None
    source = make(tmp_path / f"a.{suffix}", [Sound(codec)], extras=True, muxer=muxer)
    target, notes = rewrite(source, f"b.{new}")
    assert (notes, described(target)) == ([], (TAGS, [(0, "One"), (0.7, "Two")], [(picture(), 0)]))


def test_tags_around_an_mp3_are_kept_to_the_byte(tmp_path):
    frame = b"USLT\0\0\0\x0a\0\0\0eng\0La la"
    before, after = b"ID3\3\0\0\0\0\0\x14" + frame, b"TAGTitle".ljust(128, b"\0")
    soundfile.write(source := tmp_path / "a.mp3", sweeps(44_100, 1), 44_100)
    source.write_bytes(before + source.read_bytes() + after)
    target, _ = rewrite(source)
    assert target.read_bytes().startswith(before)
    assert target.read_bytes().endswith(after)
    assert len(decoded(target)[0].samples) == SECONDS * 44_100


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3"])
def test_a_huge_tag_before_and_padding_after_change_nothing(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", sweeps(44_100, 1), 44_100)
    expected = read_audio(path).samples
    path.write_bytes(b"ID3\3\0\0\1\0\0\0" + bytes(2**21) + path.read_bytes() + bytes(5000))
    np.testing.assert_array_equal(read_audio(path).samples, expected)


def test_segments_of_aac_with_tags_between_are_read_whole(tmp_path):
    path = make(tmp_path / "a.aac", [Sound("aac")])
    length, tag = len(read_audio(path).samples), b"ID3\4\0\0\0\0\0\x0ePRIV\0\0\0\4\0\0a\0bc"
    path.write_bytes(3 * (tag + path.read_bytes()))
    assert len(read_audio(path).samples) == 3 * length


def test_a_video_keeps_tags_of_any_name(tmp_path):
    source = make(tmp_path / "a.mkv", [Sound("aac")], video=True, tags={"SCENE": "4"})
    with av.open(str(rewrite(source, "b.mp4")[0])) as container:
        assert container.metadata["SCENE"] == "4"


def test_a_wav_keeps_its_chunks(tmp_path):
    source, bext = tmp_path / "a.wav", b"Take 3".ljust(338, b"\0") + struct.pack("<Q", 57_600_000)
    soundfile.write(source, sweeps(16_000, 1), 16_000)
    chunks = [
        struct.pack("<4sI", name, len(content)) + content + bytes(len(content) % 2)
        for name, content in ((b"bext", bext.ljust(602, b"\0")), (b"iXML", b"<BWFXML/>"))
    ]
    content = b"WAVE" + chunks[0] + source.read_bytes()[12:] + chunks[1]
    source.write_bytes(b"RIFF" + struct.pack("<I", len(content)) + content)
    target, _ = rewrite(source)
    assert all(chunk in target.read_bytes() for chunk in chunks)
    with wave.open(str(target)) as sound:
        assert sound.getnframes() == SECONDS * 16_000


def test_a_wav_past_4_gb_becomes_rf64(tmp_path):
    class Sparse(io.FileIO):
        def write(self, content):
            if len(content) < 1000:
                return super().write(content)
            return self.truncate(self.seek(len(content), io.SEEK_CUR))

    fmt, piece = struct.pack("<2H2I2H", 1, 1, 48_000, 96_000, 2, 16), bytes(2**24)
    with Sparse(tmp_path / "a.wav", "w") as file:
        write_wav(file, fmt, [], [(piece, 2**23)] * 300, expected=0)
    info = soundfile.info(tmp_path / "a.wav")
    with open_media(tmp_path / "a.wav") as media:
        assert (info.format, info.frames, media.main.header.length) == ("RF64", *[300 * 2**23] * 2)


def test_every_track_is_replaced_and_subtitles_are_copied(tmp_path):
    sounds = [Sound("aac", 44_100, "stereo"), Sound("flac", 16_000, start=0.25)]
    source = make(tmp_path / "a.mkv", sounds, video=True, extras=True)
    target, notes = rewrite(source)
    assert (notes, described(target)) == ([], described(source))
    for before, after in zip(decoded(source), decoded(target), strict=True):
        assert (after[:3], after.start) == (before[:3], pytest.approx(before.start, abs=0.002))
        assert likeness(before.samples, after.samples) > 0.95
    alone, (note,) = rewrite(source, "b.wav")
    assert (described(alone)[2], len(decoded(alone))) == ([], 1)
    assert "track 2 is left out" in note


def test_an_mp4s_tracks_keep_their_names(tmp_path):
    source = make(tmp_path / "a.mp4", [Sound("aac")], video=True, track_tags={"title": "Desktop"})
    with av.open(rewrite(source)[0]) as container:
        assert container.streams.audio[0].metadata["name"] == "Desktop"


def test_a_duration_guessed_before_writing_to_a_pipe_declares_nothing(tmp_path):
    guess = {"DURATION": "00:00:09.000"}
    source = make(tmp_path / "a.webm", [Sound("opus")], piped=True, muxer="webm", track_tags=guess)
    with av.open(source) as container:
        assert container.duration == 9 * av.time_base
    assert len(read_audio(source).samples) == SECONDS * 48_000


@pytest.mark.parametrize("suffix", ["mkv", "webm", "ts"])
def test_a_pause_in_the_clock_becomes_silence(tmp_path, suffix):
    sound = Sound("mp2" if suffix == "ts" else "opus", pause=0.5)
    samples, rate = read_audio(make(tmp_path / f"a.{suffix}", [sound], video=True))
    assert len(samples) / rate == pytest.approx(SECONDS + 0.5, abs=0.03)
    assert (samples == 0).sum() / rate == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *(("wav", "pcm_s16le"), ("aiff", "pcm_s16be"), ("au", "pcm_s16be"), ("flac", "flac")),
        *(("mp3", "mp3"), ("opus", "opus"), ("m4a", "aac"), ("webm", "opus"), ("wv", "wavpack")),
    ],
)
def test_files_joined_end_to_end_are_read_whole(tmp_path, suffix, codec):
    sounds = Sound(codec, 24_000), Sound(codec, 48_000, "stereo")
    parts = [make(tmp_path / f"{each.rate}.{suffix}", [each]).read_bytes() for each in sounds]
    (joined := tmp_path / f"a.{suffix}").write_bytes(b"".join(parts))
    samples, rate = read_audio(joined)
    expected = np.vstack([sweeps(48_000, 1).repeat(2, 1), sweeps(48_000, 2)])
    assert (samples.shape, rate) == (expected.shape, 48_000)
    assert likeness(expected, -samples) > 0.95


@pytest.mark.parametrize(
    ("muxer", "codec"),
    [
        *((muxer, "pcm_s16le") for muxer in ("wav", "w64", "caf")),
        *(("aiff", "pcm_s16be"), ("au", "pcm_s16be"), ("flac", "flac"), ("webm", "opus")),
    ],
)
def test_a_file_written_to_a_pipe_is_whole_under_any_name(tmp_path, muxer, codec):
    source = make(tmp_path / "take", [Sound(codec)], piped=True, muxer=muxer)
    assert find_audio(tmp_path) == [source]
    assert len(read_audio(source).samples) == SECONDS * 48_000


@pytest.mark.parametrize("suffix", ["wav", "rf64", "w64", "aiff", "au", "caf"])
def test_a_recorder_that_never_closed_its_file_loses_nothing(tmp_path, suffix):
    samples = np.arange(-9000, 9000, dtype=np.int16)
    with soundfile.SoundFile(tmp_path / f"a.{suffix}", "w", 16_000, 1) as sound:
        sound.write(samples)
        (tmp_path / "left").write_bytes((tmp_path / f"a.{suffix}").read_bytes())
    np.testing.assert_array_equal(read_audio(tmp_path / "left").samples[:, 0] * 2**15, samples)


@pytest.mark.parametrize("length", [300, 9000, 66_150])
@pytest.mark.parametrize("suffix", ["ogg", "mp3"])
def test_a_short_clip_keeps_its_exact_length(tmp_path, suffix, length):
    soundfile.write(source := tmp_path / f"a.{suffix}", sweeps(44_100, 1)[:length], 16_000)
    assert len(read_audio(source).samples) == len(soundfile.read(rewrite(source)[0])[0]) == length


def test_alac_in_caf_keeps_its_last_samples(tmp_path):
    samples = np.arange(-9000, 9000, dtype=np.int16)
    soundfile.write(tmp_path / "a.caf", samples, 16_000, "ALAC_16")
    np.testing.assert_array_equal(read_audio(tmp_path / "a.caf").samples[:, 0] * 2**15, samples)


def packed(bits):
    return np.packbits([int(bit) for bit in bits]).tobytes()


def crc(content, polynomial, width):
    value = 0
    for bit in np.unpackbits(np.frombuffer(content, np.uint8)).tolist():
        value = (value << 1 ^ (polynomial if value >> width - 1 != bit else 0)) % 2**width
    return value.to_bytes(width // 8, "big")


@pytest.mark.parametrize(("bits", "code"), [(12, 2), (20, 5)])
def test_flac_of_unusual_depth_with_a_tag_after_it(tmp_path, bits, code):
    """One frame of verbatim samples, as RFC 9639 lays it out."""
    samples = np.random.default_rng(0).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), 256)
    info = f"{256:016b}{256:016b}{0:048b}{16_000:020b}000{bits - 1:05b}{256:036b}{0:0128b}"
    head = b"\xff\xf8\x85" + bytes([code << 1, 0])
    frame = (
        head
        + crc(head, 7, 8)
        + b"\2"
        + packed("".join(np.binary_repr(each, bits) for each in samples))
    )
    content = b"fLaC\x80\0\0\x22" + packed(info) + frame + crc(frame, 0x8005, 16)
    (source := tmp_path / "a.flac").write_bytes(content + b"TAG".ljust(128))
    np.testing.assert_array_equal(-soundfile.read(rewrite(source)[0])[0] * 2 ** (bits - 1), samples)


def test_sphere_compressed_with_shorten_comes_back_as_pcm(tmp_path):
    def rice(value, low):
        return "0" * (value >> low) + "1" + (f"{value % 2**low:0{low}b}" if low else "")

    samples = np.random.default_rng(0).integers(-2000, 2000, (20, 256)).tolist()
    # Little-endian 16 bits, one channel, blocks of 256, and no predictor, mean or skipped bytes.
    bits = "".join(rice(9, 2) + rice(value, 9) for value in (5, 1, 256, 0, 0, 0))
    for block in samples:
        bits += rice(0, 2) + rice(10, 3)
        bits += "".join(rice(2 * each if each >= 0 else ~(2 * each), 11) for each in block)
    header = (
        "NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i 5120\nsample_rate -i 16000\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 01\n"
        "sample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    content = header.encode().ljust(1024) + b"ajkg\2" + packed(bits + rice(4, 2)) + bytes(4)
    (source := tmp_path / "440c0201.wv1").write_bytes(content)
    target, (note,) = rewrite(source)
    np.testing.assert_array_equal(-soundfile.read(target, dtype="int16")[0], np.ravel(samples))
    assert "lossless" in note


def test_a_codec_without_an_encoder_becomes_flac_and_says_so(tmp_path):
    frames = np.random.default_rng(0).integers(256, size=(50, 32), dtype=np.uint8)
    frames[:, 0] = 0x3C
    (source := tmp_path / "a.amr").write_bytes(b"#!AMR\n" + frames.tobytes())
    with open_media(source) as media:
        plan = plan_output(media, tmp_path / "b.amr", same=True)
    assert (plan.path.name, len(read_audio(source).samples)) == ("b.flac", 8000)
    assert "lossless flac: there is no encoder for amr_nb" in plan.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1.5,\n{url}\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1.5,\nother.aac\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile other.aac\n",
        '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><Period><AdaptationSet '
        'contentType="audio"><Representation><BaseURL>other.aac</BaseURL></Representation>'
        "</AdaptationSet></Period></MPD>",
    ],
)
def test_a_playlist_or_an_address_reaches_nothing(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    make(tmp_path / "other.aac", [Sound("aac")])
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.aac"
        (tmp_path / "a.m3u8").write_text(text.format(url=url))
        for name in ("a.m3u8", url, "concat:other.aac|other.aac"):
            with pytest.raises(InputError, match=r"not audio|cannot be read"):
                read_audio(Path(name))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["a.mp3", "a.ul", "a.sw", "a.g722", "a.m3u8", "a.png", "a.txt"])
def test_content_decides_and_not_the_name(tmp_path, name):
    make(path := tmp_path / name, [Sound("aac")], muxer="adts")
    assert len(read_audio(path).samples) >= SECONDS * 48_000
    path.write_text("Not audio.\n" * 300)
    with pytest.raises(InputError, match="not audio"):
        read_audio(path)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *((suffix, "pcm_s16le") for suffix in ("wav", "w64", "caf")),
        *((suffix, "pcm_s16be") for suffix in ("aiff", "au")),
        *((suffix, "aac") for suffix in ("m4a", "mp4", "mkv", "aac", "ts", "flv")),
        *(("flac", "flac"), ("oga", "flac"), ("wv", "wavpack"), ("tta", "tta"), ("mp3", "mp3")),
        *(("opus", "opus"), ("webm", "opus"), ("wma", "wmav2"), ("ac3", "ac3"), ("avi", "mp3")),
    ],
)
def test_cuts_and_flipped_bytes_give_whole_audio_or_one_line(tmp_path, capfd, suffix, codec):
    sound = Sound(codec, 48_000 if codec in ("opus", "ac3") else 16_000, bit_rate=32_000)
    path = make(tmp_path / f"a.{suffix}", [sound], video=suffix in FILMS)
    content, whole, (track,) = path.read_bytes(), read_audio(path).samples, decoded(path)
    random = np.random.default_rng(0)
    # A bare stream that is cut between two frames is a valid one, so the sizes are odd.
    damaged = [content[: size | 1] for size in random.integers(len(content) - 1, size=15)]
    for place in (*random.integers(len(content), size=30), *random.integers(100, size=15)):
        damaged.append(content[:place] + bytes([content[place] ^ 255]) + content[place + 1 :])
    refusals = []
    for each in damaged:
        path.write_bytes(each)
        try:
            samples = read_audio(path).samples
        except InputError as error:
            refusals.append(str(error))
            continue
        # A changed count of channels or bits leaves a valid file, of the same bytes of samples.
        if not codec.startswith("pcm") or each[:200] == content[:200]:
            assert len(samples) >= len(whole) - track.frame
        if codec in ("flac", "wavpack", "tta") or suffix == "opus":  # These carry checksums.
            np.testing.assert_array_equal(samples, whole)
    assert refusals
    assert all(line.startswith(f"{path}: ") and "\n" not in line for line in refusals)
    assert capfd.readouterr() == ("", "")
