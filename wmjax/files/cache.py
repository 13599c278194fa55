"""Where things that can be made again are kept."""

from __future__ import annotations

import atexit
import functools
import os
import shutil
import tempfile
import warnings
from pathlib import Path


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

    # An entry that another run is still writing fails its checksum, and is compiled afresh.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    options = jax.config.values
    if options["jax_enable_compilation_cache"] and not options["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str((folder or cache_folder()) / "compiled"))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@functools.cache
def _temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="wmjax-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
