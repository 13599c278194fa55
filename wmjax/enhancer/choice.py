"""From a caller's arguments to a method and its parameters, and a key to remember them by."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from wmjax.errors import InputError
from wmjax.methods.table import ALL_NAMES, DEFAULT, find_method

if TYPE_CHECKING:
    from wmjax.methods.method import Method

NO_VOICE = "the method {} cannot keep one voice; only the method voice takes a sample"
NO_SAMPLE = "the method {} needs a sample of the voice to keep"


def choose_method(method: str | Method | None, params: Any, voice: bool) -> Method:
    """The method to run, with or without a `voice` sample. With one, the default is `voice`."""
    found = method_for(method, params)
    if voice and params is None and found is find_method(DEFAULT):
        return find_method("voice")
    if voice != (found.enrol is not None):
        raise InputError((NO_VOICE if voice else NO_SAMPLE).format(found.name))
    return found


def method_for(method: str | Method | None, params: Any) -> Method:
    if method is not None or params is None:
        return find_method(method)
    if isinstance(params, str | os.PathLike):
        from wmjax.methods.params import own_method

        return own_method(params)
    owners = (each for each in map(find_method, ALL_NAMES) if type(each.params()) is type(params))
    return find_method(next(owners, None))


def params_for(params: Any, method: Method) -> Any:
    if isinstance(params, str | os.PathLike):
        from wmjax.methods.params import load_params

        return load_params(params, method)
    shipped = method.params()
    if params is None:
        return shipped
    if type(params) is not type(shipped):
        raise InputError(f"a {type(params).__name__} does not hold parameters of {method.name}")
    return params


@dataclass(frozen=True)
class Choice:
    """Arguments, which need not be hashable, under a key that is."""

    key: tuple[Any, ...]
    arguments: tuple[Any, ...] = field(compare=False)


def identity(thing: Any) -> Any:
    """A key that changes when a file or a pytree's values do. A corpus is its own key."""
    if isinstance(thing, str | os.PathLike):
        path = Path(thing).resolve()
        status = path.stat() if path.exists() else None
        return path, status and (status.st_ino, status.st_size, status.st_mtime_ns)
    leaves, structure = jax.tree.flatten(thing)
    arrays = np.ndarray | jax.Array
    values = (np.asarray(leaf).tobytes() if isinstance(leaf, arrays) else leaf for leaf in leaves)
    return structure, *values
