"""Text and tables: read as people save them, and written as CSV and as Markdown."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from wmjax.errors import InputError
from wmjax.files.atomic import writing

Row = Mapping[str, Any]

DELIMITERS = "|\t;,"


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    try:
        return path.read_text(encoding)
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def split_rows(text: str, delimiter: str, *, quoted: bool = True) -> list[tuple[int, list[str]]]:
    """The rows of a table that are not blank, each after the number of its last line."""
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, quoting=quoting)
    return [(rows.line_num, row) for row in rows if any(map(str.strip, row))]


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """Write rows atomically. Text that a spreadsheet would run gets a leading apostrophe."""
    with (
        writing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns(rows))
        writer.writeheader()
        writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)


def write_text(path: Path, text: str, overwrite: bool = True) -> None:
    with writing(path, overwrite) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def markdown(rows: Sequence[Row]) -> str:
    """A table whose columns line up in a terminal too."""
    names = columns(rows)
    lines = [names, *([cell(row.get(name)).replace("|", r"\|") for name in names] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def columns(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def cell(value: Any) -> str:
    """A value as a reader sees it: on one line, and a float to three decimals."""
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else " ".join(str(value).splitlines())


def _inert(value: Any) -> Any:
    runs = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if runs else value
