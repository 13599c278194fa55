"""From English text to pronunciations, by the CMU dictionary."""

from __future__ import annotations

import functools
import lzma
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

DICTIONARY = Path(__file__).parent.parent / "data" / "cmudict-en-us.dict.xz"
MOST_PRONUNCIATIONS = 3

_APOSTROPHES = dict.fromkeys(map(ord, "\u2018\u2019\u02bc\u00b4`"), "'")


def words(text: str) -> list[str]:
    """Split text into words, without capitals, accents or punctuation."""
    letters = unicodedata.normalize("NFKD", text.translate(_APOSTROPHES)).casefold()
    plain = "".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf"))
    return re.findall(r"[^\W_]+(?:'[^\W_]+)*", plain)


def pronunciations(word: str) -> list[list[str]]:
    """A word's ways of being said, the usual one first; none if the dictionary lacks it."""
    entries = [word, *(f"{word}({number})" for number in range(2, MOST_PRONUNCIATIONS + 1))]
    return [_dictionary()[entry].split() for entry in entries if entry in _dictionary()]


def is_english(spoken: Iterable[str]) -> bool:
    """Whether the dictionary has four in five of the words. Other languages share fewer."""
    known = Counter(word in _dictionary() for word in spoken)
    return known[True] >= 0.8 * known.total()


@functools.cache
def _dictionary() -> dict[str, str]:
    lines = lzma.decompress(DICTIONARY.read_bytes()).decode().lower().splitlines()
    return dict(line.split(" ", 1) for line in lines)
