"""Transcript lists: one file that gives the text of many recordings."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from difflib import SequenceMatcher
from statistics import fmean
from typing import NamedTuple

from wmjax.files.tables import DELIMITERS, split_rows

# Headings in lower case and without separators. The earlier pattern wins.
_NAME_HEADINGS = (r"\w*(path|file|filename)|audio|wav|clip|recording", r"(utt\w*|\w*file)?id|name")
_TEXT = "(transcript|transcription|text|sentence)s?"
_TEXT_HEADINGS = (
    rf"norm\w*{_TEXT}|{_TEXT}norm\w*",
    *("transcripts?", "transcriptions?", "text", "sentences?"),
    rf"\w*{_TEXT}|{_TEXT}(raw|original|clean|en|english)",
    "utterance|words|wrd|caption|prompt",
)
_SPEAKER_HEADINGS = ("clientid|(speaker|spk)id", "speaker(name)?")
_HEADER_WITHIN = 20
_SAMPLE = 200

Rows = list[list[str]]


class Listing(NamedTuple):
    """Texts and speakers by their recordings' names. If there is a `doubt`, the texts are empty."""

    texts: dict[str, str]
    speakers: dict[str, str]
    doubt: str = ""


def read_list(content: str, is_name: Callable[[str], bool]) -> Listing:
    """Find the column that names recordings, and those that hold their text and their speakers."""
    spaced = [line.split(maxsplit=1) for line in content.split("\n") if line.strip()]
    tables = {each: _rows(content, each) for each in DELIMITERS if each in content} | {" ": spaced}
    counts = {
        each: _names_by_column(rows, is_name)[: 1 if each == " " else None]
        for each, rows in tables.items()
    }
    delimiter = max(counts, key=lambda each: max(counts[each], default=0))
    rows, named = tables[delimiter], counts[delimiter]
    if not any(named):
        return Listing({}, {})

    name, header = named.index(max(named)), list[str]()
    for number, row in enumerate(rows[:_HEADER_WITHIN]):
        if name < len(row) and is_name(row[name]):
            break
        names = [
            each for each in _headed(row, _NAME_HEADINGS, every=True) if named[each:][:1] > [0]
        ]
        if len(row) > 1 and (names or _headed(row, _TEXT_HEADINGS)):
            name, header, rows = (*names, name)[0], row, rows[number + 1 :]
            break
    if not (texts := _headed(header, _TEXT_HEADINGS)):
        if not header and delimiter in ",;":
            rows = _rejoined(rows, name, delimiter)
        texts = _text_columns(rows, name, bool(header))
    listed = [row for row in rows if name < len(row) and is_name(row[name])]
    speakers = {
        row[name]: speaker
        for column in _headed(header, _SPEAKER_HEADINGS)[:1]
        for row in listed
        if (speaker := "".join(row[column:][:1]).strip())
    }
    if len(texts) != 1:
        doubt = "cannot tell which column holds the text; give it, alone, the heading `text`"
        return Listing({row[name]: "" for row in listed}, speakers, doubt)
    (text,) = texts
    # In the last column, a delimiter that was not quoted is part of the text.
    end = None if text == len(header) - 1 else text + 1
    return Listing({row[name]: delimiter.join(row[text:end]) for row in listed}, speakers)


def _rows(content: str, delimiter: str) -> Rows:
    # Speech databases leave quotation marks unescaped in their tab- and bar-separated files.
    try:
        return [row for _, row in split_rows(content, delimiter, quoted=delimiter in ",;")]
    except csv.Error:
        if delimiter in content.lstrip().partition("\n")[0]:
            raise
        return []


def _names_by_column(rows: Rows, is_name: Callable[[str], bool]) -> list[int]:
    counts = [0] * max(map(len, rows), default=0)
    for row in rows:
        for column, cell in enumerate(row if len(row) > 1 else ()):
            counts[column] += is_name(cell)
    return counts


def _headed(header: list[str], patterns: tuple[str, ...], *, every: bool = False) -> list[int]:
    """The columns whose headings match the first pattern that any does, or `every` pattern."""
    headings = [re.sub(r"[\W_]", "", cell).lower() for cell in header]
    found = [
        [column for column, heading in enumerate(headings) if re.fullmatch(pattern, heading)]
        for pattern in patterns
    ]
    return (
        [each for columns in found for each in columns] if every else next(filter(None, found), [])
    )


def _rejoined(rows: Rows, name: int, delimiter: str) -> Rows:
    """Undo the splits at a text's own punctuation, which a space follows or only some rows have."""
    joined = []
    for row in rows:
        cells = row[: name + 2]
        for cell in row[name + 2 :]:
            if cell.startswith(" ") and not row[name + 1].startswith(" "):
                cells[-1] += delimiter + cell
            elif cell:
                cells.append(cell)
        joined.append(cells)
    if len({len(row) for row in joined if len(row) > name + 1}) == 1:
        return joined
    return [[*row[: name + 1], delimiter.join(row[name + 1 :])] for row in joined]


def _text_columns(rows: Rows, name: int, headed: bool) -> list[int]:
    """Without a heading, text is the only other column, or else the only one of sentences."""
    rows = [row for row in rows if len(row) > 1][:_SAMPLE]
    columns = {
        column: cells
        for column in range(max(map(len, rows), default=0))
        if column != name and any(cells := ["".join(row[column:][:1]).strip() for row in rows])
    }
    if len(columns) < 2 and not headed:
        return list(columns) or [name + 1]
    found = [column for column, cells in columns.items() if _are_sentences(cells)]
    # LJ Speech gives the text as written, then with its numbers spelled out.
    pair = list(columns) if len(columns) == 2 and not headed else found
    if len(pair) == 2 and fmean(map(_likeness, columns[pair[0]], columns[pair[1]])) > 0.6:
        return pair[1:]
    return found


def _are_sentences(cells: list[str]) -> bool:
    """Speakers' names are shorter than that, or they repeat."""
    lengths = [len(cell.split()) for cell in cells if cell]
    return fmean(lengths) > 2 and 2 * len(set(cells)) > len(lengths)


def _likeness(written: str, spelled: str) -> float:
    """The share of the letters of `written` that `spelled` has too."""
    first, second = (re.sub(r"[\W\d]", "", text.lower())[:200] for text in (written, spelled))
    shared = SequenceMatcher(None, first, second, autojunk=False).get_matching_blocks()
    return sum(block.size for block in shared) / len(first) if first else float(not second)
