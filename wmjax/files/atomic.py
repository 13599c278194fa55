"""Files that appear whole or not at all."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wmjax.errors import InputError


@contextmanager
def writing(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a hidden path beside `path`, and move it into place if the block succeeds.

    Without `overwrite`, a file that another run has put there meanwhile stays, and this one fails.
    """
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        try:
            yield draft
            if not overwrite:
                _claim(path)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def _claim(path: Path) -> None:
    """Only one run can create a name. A hard link would do too, but memory cards have none."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError as error:
        raise InputError(f"{path}: exists by now; pass --overwrite to replace it") from error
