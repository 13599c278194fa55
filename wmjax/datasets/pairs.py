"""Pairing clean recordings with their enhanced versions."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from wmjax.errors import InputError
from wmjax.files.audio import find_audio


class Pair(NamedTuple):
    name: str
    clean: Path
    enhanced: Path


def find_pairs(clean: Path, enhanced: Path) -> tuple[list[Pair], list[Path]]:
    """Pair two files, or two folders by relative name, and list the files with no partner."""
    if not clean.is_dir() and not enhanced.is_dir():
        return [Pair(enhanced.name, clean, enhanced)], []
    ours = {path.relative_to(clean): path for path in find_audio(clean, without=enhanced)}
    theirs = {path.relative_to(enhanced): path for path in find_audio(enhanced, without=clean)}
    partners = {name: name for name in ours.keys() & theirs.keys()}
    # What is left pairs across suffixes, where that leaves no doubt.
    left, right = (_by_stem(side.keys() - partners.keys()) for side in (ours, theirs))
    partners |= {right[stem]: left[stem] for stem in left.keys() & right.keys()}
    if not partners:
        raise InputError(f"{enhanced}: no recording here has the name of one in {clean}")
    pairs = [
        Pair(name.as_posix(), ours.pop(partner), theirs.pop(name))
        for name, partner in sorted(partners.items())
    ]
    return pairs, [*ours.values(), *theirs.values()]


def _by_stem(names: set[Path]) -> dict[Path, Path]:
    counts = Counter(name.with_suffix("") for name in names)
    return {name.with_suffix(""): name for name in names if counts[name.with_suffix("")] == 1}
