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

CHECKOUT = Path(__file__).parents[3]
# A child's peak memory starts at its parent's, so a small process stands between the two.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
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


def command(*words: object) -> list[object]:
    """Python's arguments for `wmjax WORDS`."""
    return [CHECKOUT / "run.py", *words]


def run_python(arguments: Sequence[object], cache: Path | None) -> tuple[float, float]:
    """The seconds and peak gigabytes of a new Python process, with `cache` as wmjax's cache."""
    environment = dict(os.environ)
    environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(CHECKOUT), os.getenv("PYTHONPATH")])
    )
    if cache is not None:
        # JAX is told nothing: whether compiled programs are kept is wmjax's own doing.
        environment["WMJAX_CACHE"] = str(cache)
        for name in ("JAX_COMPILATION_CACHE_DIR", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"):
            environment.pop(name, None)
    words = [sys.executable, "-S", "-c", _WATCH, sys.executable, *map(str, arguments)]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"a timed process failed: {done.stderr.strip()}")
    elapsed, peak = map(float, done.stdout.split())
    return elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def time_processes(
    programs: Sequence[Sequence[object]], cache: Path | None, tries: int
) -> list[Timing]:
    """Each has a cache of its own. They take turns, so a machine's slow spell slows them alike."""
    caches = [cache and cache / str(number) for number in range(len(programs))]
    rounds = [list(map(run_python, programs, caches)) for _ in range(tries + 1)]
    return [
        Timing(first[0], min(later)[0], max(memory for _, memory in later))
        for first, *later in zip(*rounds, strict=True)
    ]


def time_command(arguments: Sequence[object], cache: Path | None, tries: int) -> Timing:
    return time_processes([arguments], cache, tries)[0]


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
