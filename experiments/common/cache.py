"""Results kept under a digest of all that made them, so that nothing stale is ever reused."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import inspect
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from modulefinder import ModuleFinder
from pathlib import Path
from types import CodeType
from typing import Any

import jax
import numpy as np

from wmjax.files.atomic import writing
from wmjax.files.tables import write_text

_CHECKOUT = Path(__file__).parents[2]
_NAMES_ONLY = "wmjax.methods.table"
"""A new method changes this module, and no other method's results."""


class Cache:
    """A folder that several experiments, and several processes, may share."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def value(self, key: Any, compute: Callable[[], Any]) -> Any:
        """The result of `compute` as JSON gives it back. Arrays become lists."""

        def write(path: Path) -> None:
            write_text(path, json.dumps(compute(), default=lambda array: array.tolist()))

        return json.loads(self.file(key, ".json", write).read_bytes())

    def array(self, key: Any, compute: Callable[[], np.ndarray]) -> np.ndarray:
        def write(path: Path) -> None:
            array = compute()
            with writing(path) as draft, draft.open("wb") as file:
                np.save(file, array)

        return np.load(self.file(key, ".npy", write))

    def file(self, key: Any, suffix: str, write: Callable[[Path], None]) -> Path:
        """The key's file. If it is missing, `write` makes it, and must do so atomically."""
        name = digest(key)
        path = self.folder / name[:2] / f"{name[2:]}{suffix}"
        if not path.exists():
            write(path)
        return path


def digest(thing: Any) -> str:
    """Hash nested containers, dataclasses and arrays by value, and functions by their code."""
    total = hashlib.sha256()
    for piece in _pieces(thing):
        total.update(piece.encode(errors="backslashreplace") if isinstance(piece, str) else piece)
        total.update(b"\0")
    return total.hexdigest()[:32]


def _pieces(thing: Any) -> Iterator[str | memoryview]:
    if isinstance(thing, np.ndarray | jax.Array):
        yield f"{thing.dtype}{thing.shape}"
        yield np.ascontiguousarray(thing).data
    elif isinstance(thing, Mapping):
        yield from _pieces(list(thing.items()))
    elif isinstance(thing, tuple | list):
        yield f"{type(thing).__name__} of {len(thing)}"
        for item in thing:
            yield from _pieces(item)
    elif isinstance(thing, functools.partial):
        yield from _pieces((thing.func, thing.args, thing.keywords))
    elif dataclasses.is_dataclass(thing) and not isinstance(thing, type):
        values = [getattr(thing, field.name) for field in dataclasses.fields(thing)]
        yield from _pieces((type(thing), values))
    elif isinstance(thing, frozenset):
        yield from sorted(map(digest, thing))
    elif isinstance(thing, CodeType):
        yield from _pieces((thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames))
    elif inspect.isclass(thing):
        yield from (thing.__qualname__, _code_digest(thing.__module__))
    elif callable(thing) and inspect.isfunction(function := inspect.unwrap(thing)):
        yield from (function.__qualname__, _code_digest(function.__module__))
        if "<" in function.__qualname__:  # A lambda or a closure, which its name does not tell.
            held = [cell.cell_contents for cell in function.__closure__ or ()]
            yield from _pieces((held, function.__defaults__, function.__code__))
    else:
        yield repr(thing)


@functools.cache
def _code_digest(module: str) -> str:
    """Hash a module with those of this project that it imports."""
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    if not file.endswith(".py"):
        return ""
    finder = ModuleFinder([str(_CHECKOUT)], excludes=[_NAMES_ONLY])
    finder.load_file(file)
    files = {vars(found)["__file__"] for found in finder.modules.values()} - {None}
    if not module.startswith("wmjax."):  # It may use the lazy names, which come from anywhere.
        files |= set(map(str, _CHECKOUT.glob("wmjax/**/*.py")))
    return digest(sorted(map(_file_digest, files)))


@functools.cache
def _file_digest(file: str) -> str:
    """Hash the bytecode, which holds no comments, and at this optimisation no docstrings."""
    return digest(compile(Path(file).read_bytes(), file, "exec", optimize=2))
