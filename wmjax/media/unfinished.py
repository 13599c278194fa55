"""AIFF, AU, CAF and Wave64 whose sizes were never filled in, of which FFmpeg reads nothing."""

from __future__ import annotations

import re
import struct
from pathlib import Path

# From a file's first bytes to the unfilled size of its samples; that size's type, and how many
# bytes before it that it counts from; and where the size of the whole file lies.
_UNFILLED = (
    (rb"FORM....AIF[FC].*?SSND(\0\0\0[\0\x08]).{8}", ">I", -4, 4),
    (rb"\.snd\0\0..(\0{4}).{128}", ">I", 2**32, None),
    (rb"caff\0\x01.*?data(\0{7}[\0\x04]).{4}", ">Q", -8, None),
    (rb"riff.{20}wave.*?data\xf3.{11}([\0\x18]\0{7}|.{7}[\x7f\xff])", "<Q", 16, 16),
)
# Samples follow, and not the end of the file or another chunk.
_SAMPLES = rb"(?![\w ]{4}\0)."


def unfilled_sizes(path: Path) -> dict[int, bytes]:
    """The bytes to write at each place of a file's header, so that it covers all samples."""
    with path.open("rb") as file:
        head, length = file.read(1 << 16), path.stat().st_size
    for pattern, kind, before, whole in _UNFILLED:
        if found := re.match(pattern + _SAMPLES, head, re.DOTALL):
            places = (found.start(1),) if whole is None else (found.start(1), whole)
            most = 2 ** (8 * struct.calcsize(kind)) - 1
            return {at: struct.pack(kind, min(length - at + before, most)) for at in places}
    return {}
