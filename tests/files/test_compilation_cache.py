"""Compiled programs are kept between processes, and a damaged entry is replaced."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import warnings
import jax, numpy as np
from wmjax.files.cache import cache_compilations, heal_cache

before = warnings.showwarning, list(warnings.filters)
cache_compilations()
assert (warnings.showwarning, warnings.filters) == before
heal_cache()
heal_cache()
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))

@jax.jit
def doubled(x):
    return 2 * x

total = sum(np.asarray(doubled(np.ones(size))).sum() for size in (1, 2, 3, 4))
warnings.warn("another warning")
print(int(total), events.count("/jax/compilation_cache/cache_hits"))
"""


def hits(folder):
    """Run four tiny programs in a new process, and count those that came from the cache."""
    environment = {name: value for name, value in os.environ.items() if "JAX_" not in name}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=Path(__file__).parents[2],
        env=environment | {"JAX_COMPILATION_CACHE_DIR": str(folder)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stderr.count("another warning") == done.stderr.count("Warning: ") == 1
    total, count = map(int, done.stdout.split())
    assert total == 20
    return count


@pytest.mark.slow
def test_quick_programs_are_kept_and_truncated_entries_heal(tmp_path):
    assert hits(tmp_path) == 0
    cut, emptied, *whole = tmp_path.glob("jit_doubled-*")
    assert len(whole) == 2
    os.truncate(cut, cut.stat().st_size // 2)
    os.truncate(emptied, 0)
    checkable = whole[0].read_bytes().startswith(b"x")  # zlib, and not Zstandard.
    assert hits(tmp_path) in ([2] if checkable else [0, 1, 2])
    assert hits(tmp_path) == 4
