"""Reading and writing recordings and stored arrays, whole and damaged."""

import contextlib
import struct

import numpy as np
import pytest
import soundfile

from wmjax.errors import InputError
from wmjax.files.arrays import load_arrays, save_arrays
from wmjax.files.audio import find_audio, read_audio, read_mono, write_audio
from wmjax.files.cache import cache_folder

RATE = 16_000
SUFFIXES = ["wav", "w64", "rf64", "flac", "ogg", "opus", "mp3", "aiff", "au", "caf", "sph"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("share", [0.6, 0.97])
def test_a_truncated_file_is_refused(tmp_path, sentence, suffix, share):
    path = tmp_path / f"cut.{suffix}"
    write_audio(path, sentence[1], RATE)
    assert len(read_audio(path).samples) == len(sentence[1])
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=rf"cut\.{suffix}: (truncated|damaged)"):
        read_audio(path)


@pytest.mark.parametrize("size", [0, 2_000_000_000, 0x7FFF_F000, 2**31 - 1, 2**31, 2**32 - 1])
def test_a_wav_recorded_through_a_pipe_is_whole(tmp_path, sentence, size):
    path = tmp_path / "piped.wav"
    write_audio(path, sentence[1], RATE, "PCM_16")
    expected, content = read_mono(path), bytearray(path.read_bytes())
    content[4:8] = content[40:44] = struct.pack("<I", size)
    path.write_bytes(content)
    np.testing.assert_array_equal(read_mono(path), expected)


@pytest.mark.parametrize("mode", ["CONSTANT", "VARIABLE"])
def test_an_mp3_that_states_no_length_is_never_cut_short(tmp_path, sentence, mode):
    path, audio = tmp_path / "piped.mp3", np.concatenate([sentence[1], *[sentence[0]] * 3])
    soundfile.write(path, audio, RATE, bitrate_mode=mode, compression_level=0.5)
    content = path.read_bytes()
    path.write_bytes(content[content.index(content[:2], 100) :])
    assert len(read_mono(path)) >= len(audio)


def test_opposite_channels_do_not_cancel(tmp_path, sentence):
    write_audio(tmp_path / "a.wav", np.outer(sentence[0], [1, -0.5]), RATE)
    np.testing.assert_allclose(read_mono(tmp_path / "a.wav"), 0.75 * sentence[0], atol=1e-6)


def test_the_start_of_a_recording_can_be_read_alone(tmp_path, sentence):
    write_audio(tmp_path / "a.wav", np.tile(sentence[0], 9), 44_100)
    whole = read_mono(tmp_path / "a.wav")
    np.testing.assert_array_equal(read_mono(tmp_path / "a.wav", 2), whole[: 2 * RATE])


@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW"])
def test_peaks_past_full_scale_neither_clip_nor_wrap(tmp_path, subtype):
    tone = np.sin(np.arange(RATE) / 5)
    write_audio(tmp_path / "a.wav", 1.5 * tone, RATE, subtype)
    np.testing.assert_allclose(read_mono(tmp_path / "a.wav"), tone, atol=0.04)
    with pytest.raises(InputError, match="past full scale"):
        write_audio(tmp_path / "b.wav", 1000 * tone, RATE, subtype)
    assert [path.name for path in tmp_path.iterdir()] == ["a.wav"]


@pytest.mark.parametrize("suffix", ["wav", "flac", "aiff", "sph", "w64", "au"])
@pytest.mark.parametrize(("subtype", "bits"), [("PCM_16", 16), ("PCM_24", 24)])
def test_integer_output_is_rounded(tmp_path, suffix, subtype, bits):
    steps, path = np.array([-7.6, -7.4, -0.4, 0.4, 0.6, 7.4, 7.6]), tmp_path / f"a.{suffix}"
    write_audio(path, steps / 2 ** (bits - 1), RATE, subtype)
    written = soundfile.read(path, dtype="int32")[0] >> (32 - bits)
    assert written.tolist() == [-8, -7, 0, 0, 1, 7, 8]


def mutations(content, count):
    random = np.random.default_rng(0)
    for _ in range(count):
        changed = np.frombuffer(content, np.uint8).copy()
        reach = min(random.choice([64, 400, len(changed)]), len(changed))
        changed[random.integers(reach, size=2)] = random.choice([0, 48, 57, 127, 255], 2)
        yield changed[: random.choice([len(changed), random.integers(len(changed))])].tobytes()


def test_fuzzed_stored_arrays_keep_their_bytes_or_are_refused(tmp_path):
    path, array = tmp_path / "a", np.arange(24, dtype=np.float32).reshape(4, 6).T
    save_arrays(path, {"array": array}, kind="test", version=1)
    np.testing.assert_array_equal(load_arrays(path, kind="test", version=1).arrays["array"], array)
    for content in mutations(path.read_bytes(), 500):
        path.write_bytes(content)
        with contextlib.suppress(InputError):
            stored = load_arrays(path, kind="test", version=1)
            assert stored.arrays["array"].tobytes() == array.tobytes()


def test_stored_arrays_say_what_they_are(tmp_path):
    save_arrays(tmp_path / "a", {}, kind="test", version=2)
    with pytest.raises(InputError, match="newer"):
        load_arrays(tmp_path / "a", kind="test", version=1)
    with pytest.raises(InputError, match="not a wmjax corpus"):
        load_arrays(tmp_path / "a", kind="corpus", version=2)


def test_a_cache_that_cannot_be_written_gives_way_to_one_that_can(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "file.wav", [0.0], RATE)
    monkeypatch.setenv("WMJAX_CACHE", str(tmp_path / "file.wav" / "cache"))
    (cache_folder() / "entry").write_text("kept")
    assert (cache_folder() / "entry").read_text() == "kept"


def test_linked_folders_are_followed_but_not_round_a_loop(tmp_path):
    for name in ("in/a.wav", "elsewhere/b.wav"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    (tmp_path / "in/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "in")
    assert find_audio(tmp_path / "in") == [tmp_path / "in/a.wav", tmp_path / "in/more/b.wav"]
