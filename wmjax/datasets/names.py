"""What the name of a file means: which file it is, and whose speech it holds."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path


def composed(name: str | Path) -> str:
    """The name in Unicode's composed form, NFC, in which names that look the same are equal.

    macOS often stores a letter and its accent as two code points, where other systems store one.
    """
    return unicodedata.normalize("NFC", str(name))


def on_disk(path: Path) -> Path:
    """The path as the disk spells it. A path that is not there in any form is returned as it is."""
    if str(path).isascii() or os.path.lexists(path):
        return path
    folder = on_disk(path.parent)
    same = (each for each in folder.glob("*") if composed(each.name) == composed(path.name))
    return next(same, path)


def speaker_of(name: Path) -> str:
    """A recording's speaker, from its name within a tree.

    The name's start, up to the first `-` or `_`, is the speaker if one of its folders says so
    too (LibriSpeech), if it is one of VCTK's and VoiceBank's, or if there is no folder. In TIMIT
    the speaker's folder follows the dialect's. Otherwise it is the top folder.
    """
    name = Path(composed(name))
    folders, start = name.parts[:-1], re.split("[-_]", name.stem)[0]
    if not folders or start in folders or re.fullmatch(r"p\d{3}_\d{3}(_mic\d)?", name.stem):
        return start
    timit = len(folders) > 1 and re.fullmatch(r"(?i)dr\d", folders[-2])
    return folders[-1] if timit else folders[0]
