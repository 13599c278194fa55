"""Check the shapes and dtypes in wmjax's annotations on every call that a test makes."""

import builtins
import importlib.util
import inspect
import sys
from types import UnionType
from typing import Any, Union, get_args, get_origin

import jax
import jaxtyping
import numpy as np
from beartype import beartype


def install():
    """Instrument the modules of wmjax that are imported from now on."""
    # wmjax imports these for type checkers only, and jaxtyping skips what it cannot look up.
    for name in ("ArrayLike", "Bool", "Complex", "Float", "Int", "Shaped"):
        setattr(builtins, name, getattr(jaxtyping, name))
    builtins.Array = jax.Array | np.ndarray  # JAX takes either.
    if sys.version_info >= (3, 15):
        _adapt_import_hook()
    jaxtyping.install_import_hook("wmjax", f"{__name__}.check_arrays")


def _adapt_import_hook():
    """Python 3.15 changed the arguments of two functions that jaxtyping 0.3.11 replaces."""
    from jaxtyping import _import_hook as hook

    to_cache, to_code = importlib.util.cache_from_source, hook._JaxtypingLoader.source_to_code
    hook.cache_from_source = lambda path, *_, **named: to_cache(path, **named)
    hook._JaxtypingLoader.source_to_code = lambda *given, **named: to_code(*given[:3], **named)


def check_arrays(function):
    """beartype, on the annotations that name a shape. The others are mypy's."""
    hints = inspect.get_annotations(function)
    function.__annotations__ = {
        name: hint if _shaped(hint) else Any for name, hint in hints.items()
    }
    return beartype(function)


def _shaped(hint):
    # Of a list beartype checks one item at random, and sentences differ in length.
    if get_origin(hint) in (Union, UnionType, tuple):
        return any(map(_shaped, get_args(hint)))
    return isinstance(hint, type) and issubclass(hint, jaxtyping.AbstractArray)
