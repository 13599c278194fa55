"""What each output of a folder was made from, so that a later run can tell which are stale."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wmjax.datasets.names import composed
from wmjax.errors import InputError

NAME = ".wmjax.jsonl"


def fingerprint(path: Path) -> str:
    """A file's size, and the checksum of its start. There, stored arrays keep those of the rest."""
    with path.open("rb") as file:
        return f"{path.stat().st_size}-{zlib.crc32(file.read(2**20)):08x}"


class Ledger:
    """A hidden file in the output folder, with a line for each output that a run wrote."""

    def __init__(self, folder: Path, recipe: Mapping[str, object]) -> None:
        self._folder, self._recipe, self._lock = folder, recipe, threading.Lock()
        self._entries: dict[tuple[str, str], dict[str, Any]] = {}
        self._read = 0

    def staleness(self, source: Path, target: Path, sample: Path | None = None) -> str | None:
        """Why an output is out of date. One with no entry was not made here, so only age tells."""
        if target.stat().st_mtime_ns < source.stat().st_mtime_ns:
            return "older than its input"
        self._catch_up()
        if not (entry := self._entries.get(self._key(target))):
            return None
        recipe = self._with_sample(sample)
        if changed := [name for name, value in recipe.items() if entry.get(name) != value]:
            return f"made with other options (--{', --'.join(changed)})"
        return None if entry.get("input") == fingerprint(source) else "made from another input"

    def record(self, source: Path, target: Path, sample: Path | None = None) -> None:
        # A recorder's clock may run ahead of ours.
        if (made := source.stat().st_mtime_ns) > target.stat().st_mtime_ns:
            os.utime(target, ns=(made, made))
        file, output = self._key(target)
        entry = {"file": file, "output": output, "input": fingerprint(source)}
        entry |= self._with_sample(sample)
        path = self._folder / NAME
        try:
            with self._lock, path.open("a", encoding="ascii") as lines:
                lines.write(f"{json.dumps(entry)}\n")
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from error

    def _catch_up(self) -> None:
        """Read the lines that are new, as another run may be writing into the same folder."""
        path = self._folder / NAME
        with self._lock, contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(self._read)
            for line in file:
                self._read += len(line) * line.endswith(b"\n")
                # A power cut may tear a line, whose output is then judged by its age alone.
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    self._entries[composed(entry["file"]), entry["output"]] = entry

    def _with_sample(self, sample: Path | None) -> dict[str, Any]:
        return {**self._recipe, "voice": sample and fingerprint(sample)}

    def _key(self, target: Path) -> tuple[str, str]:
        return composed(target.relative_to(self._folder).as_posix()), fingerprint(target)
