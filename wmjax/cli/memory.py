"""What to lower when a device's memory runs out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from wmjax.errors import InputError

# XLA has no class for it, and calls it INTERNAL if the program had been queued.
_EXHAUSTED = re.compile(r"RESOURCE_EXHAUSTED|INTERNAL: .*Out of memory")


@contextmanager
def explaining_memory(options: Mapping[str, Any]) -> Iterator[None]:
    """Turn a failed allocation into a line of advice. `options` are the flags' values by name."""
    try:
        yield
    except RuntimeError as error:
        if not _EXHAUSTED.match(str(error)):
            raise
        raise InputError(f"out of device memory; {', or '.join(_remedies(options))}") from error


def _remedies(options: Mapping[str, Any]) -> Iterator[str]:
    import jax

    from wmjax.methods.table import NETWORK_NAMES

    # Only a network trains on a whole batch at once. The search takes one mixture at a time.
    if "batch" in options and options.get("method") in NETWORK_NAMES:
        yield "lower --batch"
        if options["method"] == "learned" and not options.get("params"):
            yield "shrink the model with --set"
    elif options.get("corpus"):
        yield "give a smaller --corpus"
    yield "close other programs"
    if jax.default_backend() != "cpu":
        yield "set JAX_PLATFORMS=cpu"
