"""Transcript lists: one file that gives the text of many recordings."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from typing import Literal

_NAME_COLUMNS = ("path", "file", "filename", "file_name", "file name", "audio", "wav", "id", "name")
_TEXT_COLUMNS = ("transcript", "transcription", "text", "sentence")
_HEADER_WITHIN = 20


def entries(content: str) -> Iterator[tuple[str, str]]:
    """Yield what may be a recording's name, with its text. A later pair overrules an earlier one.

    A table's header says which columns these are. Without one, each line starts with the name.
    """
    lines = content.split("\n")
    for delimiter in ",;\t|":
        # Speech databases leave quotation marks unescaped in their tab- and bar-separated files.
        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if delimiter in ",;" else csv.QUOTE_NONE
        for number, line in enumerate(lines[:_HEADER_WITHIN]):
            header = [cell.strip().strip('"').lower() for cell in line.split(delimiter)]
            names, texts = (
                [header.index(column) for column in columns if column in header]
                for columns in (_NAME_COLUMNS, _TEXT_COLUMNS)
            )
            if names and texts:
                below = (f"{line}\n" for line in lines[number + 1 :])
                for row in csv.reader(below, delimiter=delimiter, quoting=quoting):
                    if len(row) > max(names[0], texts[0]):
                        yield row[names[0]], row[texts[0]]
                return
    for line in lines:
        # The name ends at the first space or, as it may hold spaces, at the first delimiter.
        for separator in (r"\s", r"[,;\t|]"):
            name, *rest = re.split(separator, line.strip(), maxsplit=1)
            # LJ Speech gives the text as written, then with its numbers spelled out.
            yield from ((name, text.rstrip("| ").split("|")[-1]) for text in rest)
