"""Check the shapes and dtypes in wmjax's annotations on every call that a test makes."""

import builtins
import inspect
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
    jaxtyping.install_import_hook("wmjax", f"{__name__}.check_arrays")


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
