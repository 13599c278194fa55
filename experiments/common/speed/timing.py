"""Clocks for the benchmark: calls in this process, and whole commands in new ones."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from wmjax.errors import InputError

_RUN = Path(__file__).parents[3] / "run.py"
# A child's peak memory starts at its parent's, so a small process stands between the two.
_WATCH = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Timing(NamedTuple):
    """Wall-clock seconds. The first run compiles, and `least` is the best of those after it."""

    first: float
    least: float
    gigabytes: float | None = None


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def least_of(work: Callable[[], Any], tries: int) -> float:
    return min(seconds(work) for _ in range(tries))


def time_call(work: Callable[[], Any], tries: int) -> Timing:
    return Timing(seconds(work), least_of(work, tries))


def run_command(words: Sequence[object], cache: Path | None) -> tuple[float, float]:
    """The seconds and peak gigabytes of `wmjax WORDS`, with `cache` for its compiled programs."""
    environment = dict(os.environ)
    if cache is not None:
        environment["JAX_COMPILATION_CACHE_DIR"] = str(cache)
        environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    command = [sys.executable, "-S", "-c", _WATCH, sys.executable, str(_RUN), *map(str, words)]
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"wmjax {words[0]} failed: {done.stderr.strip()}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, int(done.stdout) * unit / 1e9


def time_command(words: Sequence[object], cache: Path | None, tries: int) -> Timing:
    first, *later = (run_command(words, cache) for _ in range(tries + 1))
    return Timing(first[0], min(later)[0], max(memory for _, memory in later))


def row(
    work: str, ours: Timing, beside: str | None = None, theirs: float | None = None
) -> dict[str, Any]:
    """One line of the table. Its ratio is our steady time over theirs."""
    return {
        "work": work,
        "seconds": ours.least,
        "first run": ours.first,
        "beside": beside,
        "its seconds": theirs,
        "ratio": None if theirs is None else ours.least / theirs,
        "peak GB": ours.gigabytes,
    }
