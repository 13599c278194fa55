"""Results kept under a digest of all that made them, so that nothing stale is ever reused."""

from __future__ import annotations

import ast
import dataclasses
import functools
import hashlib
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jax
import numpy as np

from wmjax.files.atomic import writing
from wmjax.files.tables import write_text

_OURS = ("wmjax", "experiments")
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
    """Hash nested containers, dataclasses and arrays by value, and functions by their source."""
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
    elif inspect.isclass(thing):
        yield from (thing.__qualname__, _code_digest(thing.__module__))
    elif callable(thing) and inspect.isfunction(function := inspect.unwrap(thing)):
        yield from (function.__qualname__, _code_digest(function.__module__))
        if "<" in function.__qualname__:  # A lambda or a closure, which its name does not tell.
            held = [cell.cell_contents for cell in function.__closure__ or ()]
            yield from _pieces((held, function.__defaults__, [*function.__code__.co_positions()]))
    else:
        yield repr(thing)


@functools.cache
def _code_digest(module: str) -> str:
    """Hash a module with those of this project that it imports, leaving out their prose."""
    code: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in code and name != _NAMES_ONLY:
            code[name], imported = _parse(name)
            waiting += imported
    return digest(sorted(code.values()))


@functools.cache
def _parse(module: str) -> tuple[str, list[str]]:
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):  # In `from a import b`, b need not be a module.
        spec = None
    if spec is None or not str(spec.origin).endswith(".py"):
        return "", []
    source = Path(str(spec.origin))
    tree = ast.parse(source.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(None)
    imported = []
    for node in tree.body:
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported += [f"{node.module}", *(f"{node.module}.{a.name}" for a in node.names)]
    imported = [name for name in imported if name.partition(".")[0] in _OURS]
    if module == "wmjax":  # It imports its public names lazily, from anywhere in the package.
        paths = (path.relative_to(source.parent.parent) for path in source.parent.rglob("*.py"))
        imported = [".".join(path.with_suffix("").parts) for path in paths]
    return ast.dump(tree), imported
