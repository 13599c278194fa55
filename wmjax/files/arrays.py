"""Named arrays in a safetensors file that says what it is and which format it follows."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wmjax.errors import InputError
from wmjax.files.atomic import writing

_VERIFIED_BYTES = 32 << 20
"""Larger arrays are not checked against their CRC on loading, which would read them whole."""


class Stored(NamedTuple):
    """A file's read-only arrays, the JSON values saved with them, and its format version."""

    arrays: dict[str, np.ndarray]
    metadata: dict[str, Any]
    version: int


def save_arrays(
    path: Path,
    arrays: Mapping[str, Any],
    *,
    kind: str,
    version: int,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Write arrays atomically. `kind` is a noun, such as "corpus"; `metadata` is any JSON."""
    from safetensors import SafetensorError
    from safetensors.numpy import save_file

    # safetensors writes an array's buffer as it lies, whatever its strides.
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    header = {
        "kind": f"wmjax {kind}",
        "version": str(version),
        "metadata": json.dumps(dict(metadata or {})),
        "crc32": json.dumps({name: zlib.crc32(array.data) for name, array in tensors.items()}),
    }
    with writing(path) as draft:
        ordinary = draft.stat().st_mode
        try:
            save_file(tensors, draft, header)
        except SafetensorError as error:
            raise OSError(str(error)) from error
        draft.chmod(ordinary)  # safetensors leaves a file that only its owner can read.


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
