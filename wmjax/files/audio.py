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
    samples: Float[np.ndarray, "samples channels"]
    rate: int


def find_audio(folder: Path, *, without: Path | None = None) -> list[Path]:
    """List the recordings in a tree, as `find_files` does: by suffix, or else by content."""
    return [
        path
        for path in find_files(folder, without=without)
        if path.suffix.lower() in SUFFIXES or (path.is_file() and has_sound(path))
    ]


def read_audio(path: Path, seconds: int | None = None) -> Recording:
    """Read a recording, or its first `seconds`, as float32 with full scale at 1."""
    return _read(path, seconds, None)


def read_mono(
    path: Path, seconds: int | None = None, rate: int = RATE
) -> Float[np.ndarray, " samples"]:
    """Read a recording, or its first `seconds`, as float32 mono at `rate`."""
    return downmix(_read(path, seconds, rate).samples)


def read_channels(
    path: Path, seconds: int | None = None, rate: int = RATE
) -> Float[np.ndarray, "samples channels"]:
    """Read a recording, or its first `seconds`, as float32 at `rate`."""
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
    """Check a file's header, and yield it with an iterator over float32 blocks of samples.

    Of several audio tracks, this is the default one. A file that was cut short, but is in order
    as far as it goes, gives a warning.
    """
    with open_media(path) as media, closing(media.blocks(media.main)) as blocks:
        yield media.main.header, blocks
    for note in media.notes:
        warnings.warn(note, stacklevel=3)


def write_audio(path: Path, samples: np.ndarray, rate: int, subtype: str = "FLOAT") -> None:
    """Write mono, or samples by channels, in the format that the suffix names."""
    channels = 1 if samples.ndim == 1 else samples.shape[1]
    write_blocks(path, [samples], Header(rate, channels, len(samples), "WAV", subtype))


def write_blocks(path: Path, blocks: Iterable[np.ndarray], like: Header) -> None:
    """Write a recording atomically, in the encoding of `like` where the format allows."""
    plan, sound = Plan(path, format_of(path)), Sound(blocks, like, choose_encoding(path, like))
    with writing(path) as draft:
        write_media(plan, draft, [sound])
