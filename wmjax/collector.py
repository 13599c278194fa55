"""Python's search for cycles, which is wasted on the lasting objects that JAX makes at first."""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Iterator

THRESHOLD = 500_000
"""New objects between two searches: more than importing JAX and tracing a method make."""

_raised = threading.Lock()


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """Raise the collector's threshold for a while. Of calls that overlap, the first does it."""
    if not _raised.acquire(blocking=False):
        yield
        return
    before = gc.get_threshold()
    try:
        gc.set_threshold(before[0] and max(before[0], THRESHOLD))  # Zero is never.
        yield
    finally:
        gc.set_threshold(*before)
        _raised.release()
