"""Pairing clean recordings with their enhanced versions."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from wmjax.errors import InputError
from wmjax.files.audio import find_audio

SLACK_SECONDS = 0.032
"""By which lengths may differ: other enhancers drop a last partial frame."""


class Pair(NamedTuple):
    name: str
    clean: Path
    enhanced: Path


def find_pairs(
    clean: Path, enhanced: Path, without: Sequence[Path] = ()
) -> tuple[list[Pair], list[Path]]:
    """Pair two files, or two folders by relative name, and list the files with no partner.

    The folders in `without` are not read where they lie inside one of the two.
    """
    if not clean.is_dir() and not enhanced.is_dir():
        return [Pair(enhanced.name, clean, enhanced)], []
    ours, theirs = (_by_name(each, (clean, enhanced, *without)) for each in (clean, enhanced))
    partners = {name: name for name in ours.keys() & theirs.keys()}
    # What is left pairs across suffixes, where that leaves no doubt.
    partners |= _match(ours.keys() - partners.keys(), theirs.keys() - partners.keys(), "", "")
    if not partners:
        endings = itertools.product(_endings(ours), _endings(theirs))
        partners = max((_match(ours, theirs, *pair) for pair in endings), key=len)
    if not partners:
        raise InputError(f"{enhanced}: no recording here has the name of one in {clean}")
    pairs = [
        Pair(name.as_posix(), ours.pop(partner), theirs.pop(name))
        for name, partner in sorted(partners.items())
    ]
    return pairs, [*ours.values(), *theirs.values()]


def _by_name(folder: Path, others: Sequence[Path]) -> dict[Path, Path]:
    root = folder.resolve()
    inside = [each.relative_to(root) for each in map(Path.resolve, others) if root in each.parents]
    names = {path.relative_to(folder): path for path in find_audio(folder)}
    return {name: path for name, path in names.items() if not any(map(name.is_relative_to, inside))}


def _endings(names: Collection[Path]) -> list[str]:
    """The endings that most of the names share, such as "_enhanced", and the empty one."""
    counts = Counter(
        name.stem[mark.start() :] for name in names for mark in re.finditer(r"[-_. ]", name.stem)
    )
    return ["", *(end for end, count in counts.items() if 2 * count > len(names))]


def _match(
    ours: Collection[Path], theirs: Collection[Path], our_end: str, their_end: str
) -> dict[Path, Path]:
    left, right = _by_stem(ours, our_end), _by_stem(theirs, their_end)
    return {right[stem]: left[stem] for stem in left.keys() & right.keys()}


def _by_stem(names: Collection[Path], end: str) -> dict[str, Path]:
    stems = {name: str(name.with_suffix("")).removesuffix(end) for name in names}
    counts = Counter(stems.values())
    return {stem: name for name, stem in stems.items() if counts[stem] == 1}
