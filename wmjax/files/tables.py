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
    """Read a text file, and raise an `InputError` that names it if that fails.

    Args:
        path: The file.
        encoding: The default is UTF-8, with or without a byte-order mark.

    Returns:
        The text.
    """
    try:
        return path.read_text(encoding)
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def split_rows(text: str, delimiter: str, *, quoted: bool = True) -> list[tuple[int, list[str]]]:
    """Split a table's text into cells, leaving out blank rows.

    Args:
        text: The table.
        delimiter: The character between two cells.
        quoted: Whether quotation marks enclose a cell, as in CSV, or are part of its text.

    Returns:
        For each row, the number of its last line and its cells.
    """
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, quoting=quoting)
    return [(rows.line_num, row) for row in rows if any(map(str.strip, row))]


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """Write a CSV file, which appears whole or not at all.

    Args:
        path: The file to write.
        rows: For each row, its values by column. Text that a spreadsheet would run as a formula
            gets a leading apostrophe.
    """
    with (
        writing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns(rows))
        writer.writeheader()
        writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)


def write_text(path: Path, text: str, overwrite: bool = True) -> None:
    """Write a UTF-8 file, which appears whole or not at all.

    Args:
        path: The file to write.
        text: Its content.
        overwrite: Whether a file that exists may be replaced.
    """
    with writing(path, overwrite) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def markdown(rows: Sequence[Row]) -> str:
    """Format a table as Markdown whose columns also line up in a terminal.

    Args:
        rows: For each row, its values by column.

    Returns:
        The table's lines, as one string.
    """
    names = columns(rows)
    lines = [names, *([cell(row.get(name)).replace("|", r"\|") for name in names] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def columns(rows: Sequence[Row]) -> list[str]:
    """List a table's columns.

    Args:
        rows: For each row, its values by column.

    Returns:
        The columns' names, in the order in which they first appear.
    """
    return list(dict.fromkeys(name for row in rows for name in row))


def cell(value: Any) -> str:
    """Format one value of a table for a reader.

    Args:
        value: Any value.

    Returns:
        Its text on one line. A float has three decimals, and None is empty.
    """
    if value is None:
        return ""
    return f"{value:.3f}" if isinstance(value, float) else " ".join(str(value).splitlines())


def _inert(value: Any) -> Any:
    runs = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if runs else value
