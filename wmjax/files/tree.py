"""The one walk over a folder, so that recordings and their labels are found alike."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from wmjax.errors import InputError


def find_files(
    folder: Path, suffixes: Collection[str] | None = None, *, without: Path | None = None
) -> list[Path]:
    """List a tree's files, or those with a suffix in lower case, leaving out hidden ones.

    The folder `without` is left out too. Links are followed, and each folder is listed once.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    found, seen = [], {without.resolve()} if without else set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        if here != folder and here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [here / name for name in names if not name.startswith(".")]
    return sorted(path for path in found if suffixes is None or path.suffix.lower() in suffixes)
