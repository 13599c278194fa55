"""Pairing clean recordings with their enhanced versions."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from wmjax.datasets.names import composed
from wmjax.errors import InputError
from wmjax.files.audio import find_audio

SLACK_SECONDS = 0.032
"""By which lengths may differ: other enhancers drop a last partial frame."""

_Key = Callable[[Path], str]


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
    partners: dict[Path, Path] = {}
    # What is left pairs across Unicode forms, then across suffixes, where that leaves no doubt.
    for key in (str, composed, _stem_without("")):
        partners |= _match(ours.keys() - partners.values(), theirs.keys() - partners, key, key)
    if not partners:
        keys = itertools.product(*(map(_stem_without, _endings(each)) for each in (ours, theirs)))
        partners = max((_match(ours, theirs, *pair) for pair in keys), key=len)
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
    stems = [composed(name.stem) for name in names]
    counts = Counter(stem[mark.start() :] for stem in stems for mark in re.finditer("[-_. ]", stem))
    return ["", *(end for end, count in counts.items() if 2 * count > len(names))]


def _stem_without(ending: str) -> _Key:
    return lambda name: composed(name.with_suffix("")).removesuffix(ending)


def _match(
    ours: Collection[Path], theirs: Collection[Path], our_key: _Key, their_key: _Key
) -> dict[Path, Path]:
    left, right = _unique(ours, our_key), _unique(theirs, their_key)
    return {right[key]: left[key] for key in left.keys() & right.keys()}


def _unique(names: Collection[Path], key: _Key) -> dict[str, Path]:
    counts = Counter(map(key, names))
    return {key(name): name for name in names if counts[key(name)] == 1}
