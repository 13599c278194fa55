"""Speech of any amount: recordings that are read only when training asks for them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from wmjax.errors import InputError
from wmjax.files.arrays import Blocks, load_arrays, save_arrays
from wmjax.signal.stft import RATE

_KEPT_BYTES = 256 << 20
_MOST_HEADERS = 2000
_PACKED: dict[str, Any] = {"kind": "speech", "version": 1}


@dataclass(frozen=True)
class Streamed:
    """A recording's name and length. `numpy.asarray` reads it, as half-precision samples."""

    name: str
    samples: int
    read: Callable[[], np.ndarray] = field(repr=False)

    def __len__(self) -> int:
        return self.samples

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.read(), dtype)


def stream_speech(
    folder: str | Path, *, rate: int = RATE, fault: Callable[[InputError], None] | None = None
) -> list[tuple[Streamed, str]]:
    """List a tree's recordings for a `MixtureDataset`, reading only their headers.

    Of a large tree, 2,000 headers are read. The other lengths only weigh how often a recording
    is drawn, so they are estimated from the size of its file.

    Args:
        folder: A tree of clean recordings. One whose header cannot be read is refused.
        rate: The sample rate to read at, in Hz. If it is above 16 kHz, recordings that were made
            at less than two thirds of it are passed over.
        fault: Is called once for each recording that later proves damaged, which then counts as
            silent. None gives a warning.

    Returns:
        Each recording with its speaker.
    """
    from wmjax.datasets.annotations import Annotations
    from wmjax.datasets.folders import find_speech, warn
    from wmjax.files.audio import read_mono, reading

    root, kept, room = Path(folder), dict[Path, np.ndarray](), _KEPT_BYTES
    if not (paths := find_speech(root)):
        raise InputError(f"{root}: holds no recordings")

    # Draws are random, so keeping the first recordings serves as well as keeping the latest.
    @functools.lru_cache(maxsize=2)
    def read(path: Path) -> np.ndarray:
        nonlocal room
        if path in kept:
            return kept[path]
        try:
            audio = _halved(read_mono(path, rate=rate))
        except InputError as error:
            (fault or warn)(error)
            audio = np.zeros(0, np.float16)
        if audio.nbytes <= room:
            kept[path], room = audio, room - audio.nbytes
        return audio

    def counted(path: Path) -> int:
        with reading(path) as (header, _):
            if rate > RATE and 3 * header.rate < 2 * rate:
                return 0
            # A file that was written to a pipe declares no length.
            return header.length * rate // header.rate or len(read(path))

    stride = 1 if rate > RATE else math.ceil(len(paths) / _MOST_HEADERS)
    lengths = {path: counted(path) for path in paths[::stride]}
    density = sum(lengths.values()) / sum(path.stat().st_size for path in lengths)
    annotations, found = Annotations(root, paths, lambda error: None), []
    for path in paths:
        samples = lengths[path] if path in lengths else round(density * path.stat().st_size)
        if samples:
            name = path.relative_to(root).as_posix()
            found.append(
                (Streamed(name, samples, functools.partial(read, path)), annotations.speaker(path))
            )
    return found


def pack_speech(path: Path, speech: Iterable[tuple[np.ndarray, str]]) -> None:
    """Write recordings at 16 kHz, with their speakers, into one file that needs no decoder."""
    pairs = [(_halved(audio), speaker) for audio, speaker in speech]
    lengths = np.array([len(audio) for audio, _ in pairs])
    audio = Blocks([audio for audio, _ in pairs], (int(lengths.sum()),), "float16")
    metadata = {"speakers": [speaker for _, speaker in pairs]}
    save_arrays(path, {"audio": audio, "lengths": lengths}, metadata=metadata, **_PACKED)


def packed_speech(path: Path) -> list[tuple[np.ndarray, str]]:
    """Map a file of `pack_speech` into memory."""
    arrays, metadata, _ = load_arrays(path, **_PACKED)
    recordings = np.split(arrays["audio"], np.cumsum(arrays["lengths"])[:-1])
    return list(zip(recordings, metadata["speakers"], strict=True))


def _halved(audio: np.ndarray) -> np.ndarray:
    """Half precision, with a peak of one so that a faint recording keeps its detail."""
    return (audio / (np.abs(audio).max(initial=0) or 1)).astype(np.float16)
