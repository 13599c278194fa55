"""Finding, reading and writing recordings."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wmjax.files.atomic import writing
from wmjax.files.samples import downmix, resample_blocks
from wmjax.files.tree import find_files
from wmjax.media.formats import FORMATS, SUFFIXES, Header
from wmjax.media.output import write_media
from wmjax.media.plan import Plan, choose_encoding, format_of
from wmjax.media.remux import Sound
from wmjax.media.source import BLOCK, has_sound, open_media
from wmjax.signal.stft import RATE

if TYPE_CHECKING:
    from jaxtyping import Float

__all__ = [
    "FORMATS",
    "Header",
    "Recording",
    "choose_encoding",
    "find_audio",
    "read_audio",
    "read_channels",
    "read_mono",
    "reading",
    "write_audio",
    "write_blocks",
]


class Recording(NamedTuple):
    """A recording in memory.

    Attributes:
        samples: Float32 with full scale at 1, of shape `[samples, channels]`.
        rate: The sample rate in Hz.
    """

    samples: Float[np.ndarray, "samples channels"]
    rate: int


def find_audio(folder: Path, *, without: Path | None = None) -> list[Path]:
    """List the recordings in a folder and its subfolders, leaving out hidden files.

    A file counts if it has the suffix of a recording, or else if its content holds sound.

    Args:
        folder: The top of the tree.
        without: A subfolder to leave out.

    Returns:
        The paths, sorted.
    """
    return [
        path
        for path in find_files(folder, without=without)
        if path.suffix.lower() in SUFFIXES or (path.is_file() and has_sound(path))
    ]


def read_audio(path: Path, seconds: int | None = None) -> Recording:
    """Read a recording at its own sample rate.

    Args:
        path: An audio or video file.
        seconds: The most to read from its start. None reads it all.

    Returns:
        Its `samples`, of shape `[samples, channels]`, and its `rate`.
    """
    return _read(path, seconds, None)


def read_mono(
    path: Path, seconds: int | None = None, rate: int = RATE
) -> Float[np.ndarray, " samples"]:
    """Read a recording, mixed down to mono and resampled.

    Args:
        path: An audio or video file.
        seconds: The most to read from its start. None reads it all.
        rate: The sample rate that is wanted, in Hz.

    Returns:
        Float32 with full scale at 1, of shape `[samples]`.
    """
    return downmix(_read(path, seconds, rate).samples)


def read_channels(
    path: Path, seconds: int | None = None, rate: int = RATE
) -> Float[np.ndarray, "samples channels"]:
    """Read all the channels of a recording, resampled.

    Args:
        path: An audio or video file.
        seconds: The most to read from its start. None reads it all.
        rate: The sample rate that is wanted, in Hz.

    Returns:
        Float32 with full scale at 1, of shape `[samples, channels]`.
    """
    return _read(path, seconds, rate).samples


def _read(path: Path, seconds: int | None, rate: int | None) -> Recording:
    with reading(path) as (header, blocks):
        rate = rate or header.rate
        wanted = islice(blocks, seconds and seconds * header.rate // BLOCK + 1)
        resampled = resample_blocks(wanted, header.rate, rate, header.channels)
        samples = np.concatenate([np.empty((0, header.channels), np.float32), *resampled])
    return Recording(samples[: seconds and seconds * rate], rate)


@contextmanager
def reading(path: Path) -> Iterator[tuple[Header, Iterator[np.ndarray]]]:
    """Open a recording in a `with` statement, to read it block by block.

    If the file has several audio tracks, the default one is read. A file that was cut short, but is
    in order as far as it goes, gives a warning.

    Args:
        path: An audio or video file.

    Yields:
        Its `Header`, and an iterator over float32 blocks of shape `[samples, channels]`.
    """
    with open_media(path) as media, closing(media.blocks(media.main)) as blocks:
        yield media.main.header, blocks
    for note in media.notes:
        warnings.warn(note, stacklevel=3)


def write_audio(path: Path, samples: np.ndarray, rate: int, subtype: str = "FLOAT") -> None:
    """Write a recording, which appears whole or not at all.

    Args:
        path: The file to write. Its suffix names the format.
        samples: Floats with full scale at 1, of shape `[samples]` or `[samples, channels]`.
        rate: The sample rate in Hz.
        subtype: The encoding by libsndfile's name, such as "PCM_16", if the format allows it.
    """
    channels = 1 if samples.ndim == 1 else samples.shape[1]
    write_blocks(path, [samples], Header(rate, channels, len(samples), "WAV", subtype))


def write_blocks(path: Path, blocks: Iterable[np.ndarray], like: Header) -> None:
    """Write a recording block by block. The file appears whole or not at all.

    Args:
        path: The file to write. Its suffix names the format.
        blocks: Floats with full scale at 1, each of shape `[samples, channels]`.
        like: Gives the rate and the channels, and the encoding if the format allows it.
    """
    plan, sound = Plan(path, format_of(path)), Sound(blocks, like, choose_encoding(path, like))
    with writing(path) as draft:
        write_media(plan, draft, [sound])
