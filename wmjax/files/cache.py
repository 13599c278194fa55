"""Where things that can be made again are kept."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import re
import shutil
import tempfile
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '(.*?)': ")


def cache_folder() -> Path:
    """A writable folder: `WMJAX_CACHE` or the user's cache, else one that lasts for this run."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("WMJAX_CACHE") or user_cache_path("wmjax", appauthor=False))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return _temporary_folder()
    return folder


def cache_compilations(folder: Path | None = None) -> None:
    """Keep compiled programs between runs, in JAX's own cache folder if it has been given one."""
    import jax

    options = jax.config.values
    if options["jax_enable_compilation_cache"] and not options["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str((folder or cache_folder()) / "compiled"))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def heal_cache() -> None:
    """Replace damaged programs in the cache, and say nothing of a cache that is read-only.

    This changes how the whole process shows warnings, so only a command may call it.
    """
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    warnings.filterwarnings("always", _UNREADABLE.pattern)
    if not isinstance(warnings.showwarning, _Healer):
        warnings.showwarning = _Healer(warnings.showwarning)


@dataclass(frozen=True)
class _Healer:
    """Deletes the entries that JAX warns it cannot read, and passes other warnings to `show`.

    JAX then compiles the program, but stores it only if no entry is in the way. The warning is
    its one public sign of this, and names the program, which has an entry for each shape.
    """

    show: Callable[..., None]

    def __call__(self, message: Warning | str, *where: Any, **more: Any) -> None:
        if not (unreadable := _UNREADABLE.match(str(message))):
            self.show(message, *where, **more)
            return
        import jax

        folder = Path(jax.config.values["jax_compilation_cache_dir"])
        for entry in folder.glob(f"{unreadable[1]}-*-cache"):
            with contextlib.suppress(OSError):  # The cache is read-only, or another run was first.
                try:
                    zlib.decompress(entry.read_bytes())
                except zlib.error:  # Where JAX uses Zstandard, the other shapes' entries go too.
                    entry.unlink()


@functools.cache
def _temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="wmjax-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
