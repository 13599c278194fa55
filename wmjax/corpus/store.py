"""The corpus file, and the starter corpus that ships in the package."""

from __future__ import annotations

import contextlib
import dataclasses
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from wmjax.corpus.analysis import FULL_SCALE, analyse
from wmjax.corpus.corpus import Corpus
from wmjax.errors import InputError
from wmjax.files.arrays import Stored, as_blocks, load_arrays, save_arrays
from wmjax.files.cache import cache_folder
from wmjax.recognizer.features import FEATURES
from wmjax.recognizer.model import STATES_PER_PHONE, Recognizer
from wmjax.signal.stft import GRID, RATE

VERSION = 1
STARTER = Path(__file__).parent.parent / "data" / "starter"

_LABELS, _PACKED = "labels.safetensors", "packed corpus"
_ANALYSIS = {"rate": RATE, **dataclasses.asdict(GRID)}
_NAMES = ("names", "speakers", "phones")
# Each array's type and axes.
_LAYOUT = {
    "mel": ("float32", "frames bands"),
    "states": ("int32", "frames"),
    "log_likelihoods": ("float32", "frames"),
    "frame_bounds": ("int64", "bounds"),
    "audio": ("int16", "samples"),
    "sample_bounds": ("int64", "bounds"),
    "level": ("float32", "sentences"),
    "log_weights": ("float32", "states mixtures"),
    "means": ("float32", "states mixtures features"),
    "variances": ("float32", "states mixtures features"),
    "log_transitions": ("float32", "states states"),
    "log_state_durations": ("float32", "states state_frames"),
    "log_phone_durations": ("float32", "phones phone_frames"),
}


def save_corpus(path: str | PathLike[str], corpus: Corpus) -> None:
    """Write a corpus to one file, which appears whole or not at all.

    Args:
        path: The file to write. One that exists is replaced.
        corpus: The corpus, which `load_corpus` can then read back.
    """
    save_fields(Path(path), vars(corpus))


def save_fields(
    path: Path, fields: dict[str, Any], kind: str = "corpus", without: tuple[str, ...] = ()
) -> None:
    """Write the fields of a `Corpus`, whose arrays may come as `Blocks`."""
    fields = fields | fields["recognizer"]._asdict()
    arrays = {
        name: as_blocks(fields[name], dtype)
        for name, (dtype, _) in _LAYOUT.items()
        if name not in without
    }
    metadata = {name: fields[name] for name in _NAMES}
    metadata.update(analysis=_ANALYSIS, bands=fields["mel"].shape[1])
    save_arrays(path, arrays, kind=kind, version=VERSION, metadata=metadata)


def load_corpus(path: str | PathLike[str] | None = None) -> Corpus:
    """Open a corpus without reading it all into memory.

    Args:
        path: A file from `save_corpus` or `wmjax corpus`. None is the starter corpus.

    Returns:
        A `Corpus` whose arrays are mapped from the file.
    """
    if path is not None:
        return _corpus(Path(path), load_arrays(Path(path), kind="corpus", version=VERSION))
    fingerprint = zlib.crc32((STARTER / _LABELS).read_bytes())
    cached = cache_folder() / f"starter-v{VERSION}-{fingerprint:08x}.safetensors"
    with contextlib.suppress(InputError):  # It is not there yet, or it is damaged.
        return load_corpus(cached)
    corpus = unpack_corpus(STARTER)
    with contextlib.suppress(InputError):  # A full disk only costs the next run a second.
        save_corpus(cached, corpus)
    return corpus


def starter_recognizer() -> tuple[Recognizer, list[str]]:
    """The starter corpus's English recognizer and its phones, without decoding any audio."""
    arrays, metadata, _ = _load_labels(STARTER)
    return _recognizer(arrays), metadata["phones"]


def pack_corpus(folder: Path, corpus: Corpus) -> None:
    """Write a corpus in the starter's form: its audio as FLAC, and all else but its mel power."""
    from wmjax.files.audio import write_audio

    write_audio(folder / "audio.flac", corpus.audio / FULL_SCALE, RATE, "PCM_16")
    save_fields(folder / _LABELS, vars(corpus), _PACKED, without=("audio", "mel"))


def unpack_corpus(folder: Path) -> Corpus:
    """Read what `pack_corpus` wrote, and compute the mel power again."""
    from wmjax.files.audio import read_mono

    stored = _load_labels(folder)
    audio = (read_mono(folder / "audio.flac") * FULL_SCALE).astype(np.int16)
    sentences = np.split(audio, stored.arrays["sample_bounds"][1:-1])
    mel = np.concatenate([analyse(one, stored.metadata["bands"])[0] for one in sentences])
    return _corpus(folder, stored._replace(arrays={**stored.arrays, "audio": audio, "mel": mel}))


def _load_labels(folder: Path) -> Stored:
    return load_arrays(folder / _LABELS, kind=_PACKED, version=VERSION)


def _corpus(path: Path, stored: Stored) -> Corpus:
    arrays, metadata, _ = stored
    if metadata.get("analysis") != _ANALYSIS:
        raise InputError(f"{path}: was analysed with other settings than {_ANALYSIS}; rebuild it")
    if not (_fits_layout(arrays, metadata) and _is_consistent(arrays)):
        raise InputError(f"{path}: damaged: its arrays do not fit together")
    fields: dict[str, Any] = {name: arrays[name] for name in _LAYOUT.keys() - Recognizer._fields}
    fields.update({name: tuple(metadata[name]) for name in _NAMES})
    return Corpus(**fields, recognizer=_recognizer(arrays))


def _recognizer(arrays: dict[str, Any]) -> Recognizer:
    return Recognizer(*(arrays[name] for name in Recognizer._fields))


def _fits_layout(arrays: dict[str, np.ndarray], metadata: dict[str, Any]) -> bool:
    for name in _NAMES:
        names = metadata.get(name)
        if not isinstance(names, list) or not all(isinstance(one, str) for one in names):
            return False
    sentences, phones = len(metadata["names"]), len(metadata["phones"])
    sizes = {
        "sentences": sentences,
        "bounds": len(metadata["speakers"]) + 1,
        "phones": phones,
        "states": phones * STATES_PER_PHONE,
        "bands": metadata.get("bands"),
        "features": FEATURES,
    }
    return sizes["bounds"] == sentences + 1 and all(
        name in arrays
        and arrays[name].dtype == dtype
        and arrays[name].ndim == len(axes.split())
        and all(
            0 < size == sizes.setdefault(axis, size)
            for axis, size in zip(axes.split(), arrays[name].shape, strict=True)
        )
        for name, (dtype, axes) in _LAYOUT.items()
    )


def _is_consistent(arrays: dict[str, np.ndarray]) -> bool:
    frames, samples, states = arrays["frame_bounds"], arrays["sample_bounds"], arrays["states"]
    return bool(
        frames[0] == samples[0] == 0
        and (frames[-1], samples[-1]) == (len(states), len(arrays["audio"]))
        and (np.diff(samples) > 0).all()
        and (np.diff(frames) == GRID.frames(np.diff(samples))).all()
        and 0 <= states.min() <= states.max() < len(arrays["means"])
        and (arrays["level"] > 0).all()
    )
