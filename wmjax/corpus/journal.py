"""The work of a build, kept on disk as lists that only grow, so that a later run can go on."""

from __future__ import annotations

import io
import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from wmjax.errors import InputError

# One process at a time. A commit survives a kill; a power cut loses only the last few, whole.
_PRAGMAS = ("locking_mode=EXCLUSIVE", "page_size=16384", "journal_mode=WAL", "synchronous=NORMAL")


class StaleJournalError(InputError):
    """A journal that is damaged, or holds the work of another build."""


class Log(Sequence[Any]):
    """A list of arrays or JSON values in a table. It is read an item at a time, through `parse`."""

    def __init__(
        self, journal: sqlite3.Connection, name: str, parse: Callable[[Any], Any] = lambda x: x
    ) -> None:
        self._run, self._name, self._parse = journal.execute, name, parse
        self._run(f"CREATE TABLE IF NOT EXISTS {name} (item)")

    def __len__(self) -> int:
        return int(self._run(f"SELECT max(rowid) FROM {self._name}").fetchone()[0] or 0)

    def __getitem__(self, index: Any) -> Any:
        row = self._run(f"SELECT item FROM {self._name} WHERE rowid = ?", [index + 1]).fetchone()
        if row is None:
            raise IndexError(index)
        (item,) = row
        try:
            value = json.loads(item) if isinstance(item, str) else np.load(io.BytesIO(item))
        except ValueError as error:
            raise sqlite3.DataError from error
        return self._parse(value)

    def append(self, value: Any) -> None:
        if isinstance(value, np.ndarray):
            np.save(buffer := io.BytesIO(), value)
        item = buffer.getvalue() if isinstance(value, np.ndarray) else json.dumps(value)
        self._run(f"INSERT INTO {self._name} VALUES (?)", [item])


@contextmanager
def open_journal(folder: Path) -> Iterator[sqlite3.Connection]:
    """Make or open the journal in a folder. What `with journal:` appends is kept whole or not."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(folder / "journal.sqlite", timeout=0)) as journal:
            for pragma in _PRAGMAS:
                journal.execute(f"PRAGMA {pragma}")
            yield journal
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            raise InputError(f"{folder}: another run is building this corpus") from error
        if isinstance(error, sqlite3.DataError) or code in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            raise StaleJournalError(f"{folder}: damaged") from error
        raise InputError(f"{folder}: cannot be written: {error}") from error
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror or error}") from error
