"""Named arrays in a safetensors file that says what it is and which format it follows."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wmjax.errors import InputError
from wmjax.files.atomic import writing

_VERIFIED_BYTES = 32 << 20
"""Larger arrays are not checked against their CRC on loading, which would read them whole."""
_MOST_HEADER_BYTES = 100_000_000
"""safetensors reads no longer one."""


class Stored(NamedTuple):
    """A file's read-only arrays, the JSON values saved with them, and its format version."""

    arrays: dict[str, np.ndarray]
    metadata: dict[str, Any]
    version: int


class Blocks(NamedTuple):
    """An array as `parts` to join along its first axis, which can be gone through twice."""

    parts: Iterable[Any]
    shape: tuple[int, ...]
    dtype: str = "float32"

    def buffers(self) -> Iterator[np.ndarray]:
        little_endian = np.dtype(self.dtype).newbyteorder("<")
        return (np.ascontiguousarray(part, little_endian).ravel() for part in self.parts)


def as_blocks(array: Any, dtype: str | None = None) -> Blocks:
    """An array or `Blocks`, to be stored as `dtype`, or else as its own type."""
    if not isinstance(array, Blocks):
        array = np.asarray(array)
        array = Blocks([array], array.shape, array.dtype.name)
    return array._replace(dtype=dtype or array.dtype)


def save_arrays(
    path: Path,
    arrays: Mapping[str, Any],
    *,
    kind: str,
    version: int,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Write arrays, or `Blocks`, atomically. `kind` is a noun; `metadata` is any JSON.

    safetensors' own writer needs every array whole in memory, so the layout is written here.
    """
    tensors = {name: as_blocks(array) for name, array in arrays.items()}
    # With the widest types first, each array is aligned.
    order = sorted(tensors, key=lambda name: -np.dtype(tensors[name].dtype).itemsize)
    layout: dict[str, Any] = {}
    sums, end = dict.fromkeys(tensors, 0), 0
    for name in order:
        start, dtype = end, np.dtype(tensors[name].dtype)
        for buffer in tensors[name].buffers():
            sums[name], end = zlib.crc32(buffer.data, sums[name]), end + buffer.nbytes
        code = "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
        layout[name] = {"dtype": code, "shape": tensors[name].shape, "data_offsets": [start, end]}
    layout["__metadata__"] = {
        "kind": f"wmjax {kind}",
        "version": str(version),
        "metadata": json.dumps(dict(metadata or {})),
        "crc32": json.dumps(sums),
    }
    header = json.dumps(layout).encode()
    header += b" " * (-len(header) % 8)
    if len(header) > _MOST_HEADER_BYTES:
        raise InputError(f"{path}: cannot be written: its names take over 100 MB")
    with writing(path) as draft, draft.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.writelines(buffer.data for name in order for buffer in tensors[name].buffers())


def load_arrays(path: Path, *, kind: str, version: int) -> Stored:
    """Map a file into memory. `version` is the newest format that the caller understands.

    safetensors checks the header, but gives out only copies and no offsets. A corpus must stay a
    view of its file, from which the search gathers frames, so the offsets are read here.
    """
    from safetensors import SafetensorError, safe_open

    try:
        with path.open("rb") as file:
            with safe_open(path, "numpy") as checked:
                header = checked.metadata() or {}
            start = 8 + int.from_bytes(file.read(8), "little")
            layout = json.loads(file.read(start - 8))
            content = np.asarray(np.memmap(file, np.uint8, "r"))[start:]
        if header.get("kind") != f"wmjax {kind}":
            raise InputError(f"{path}: not a wmjax {kind} file")
        if int(header["version"]) > version:
            raise InputError(
                f"{path}: its format, version {int(header['version'])}, is newer than this "
                f"release reads ({version}); upgrade wmjax"
            )
        sums = json.loads(header["crc32"])
        arrays = {name: _view(content, layout[name], crc) for name, crc in sums.items()}
        return Stored(arrays, dict(json.loads(header["metadata"])), int(header["version"]))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: damaged, or not a wmjax {kind} file") from error


def _view(content: np.ndarray, entry: dict[str, Any], crc: int) -> np.ndarray:
    data = content[slice(*entry["data_offsets"])]
    if data.size <= _VERIFIED_BYTES and zlib.crc32(data.data) != crc:
        raise ValueError("wrong checksum")
    name = entry["dtype"]
    dtype = "?" if name == "BOOL" else f"<{name[0].lower()}{int(name[1:]) // 8}"
    return data.view(dtype).reshape(entry["shape"])
