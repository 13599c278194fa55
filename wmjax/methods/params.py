"""The parameter file: a method's name, and each leaf of its parameters under its own name."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from wmjax.errors import InputError
from wmjax.files.arrays import load_arrays, save_arrays
from wmjax.methods.method import Method
from wmjax.methods.table import ALL_NAMES, find_method
from wmjax.network.config import ModelConfig
from wmjax.network.network import Network, init

Tree = TypeVar("Tree")

KIND = "parameter"
VERSION = 2
SHIPPED = Path(__file__).parent.parent / "data" / "params"
# Version 1 stored no configuration, and its network had these sizes.
_FIRST_MODEL: dict[str, Any] = {
    "channels": 48,
    "blocks": 4,
    "hidden": 96,
    "shared": 12,
    "states": 128,
    "decoder": 0,
    "low_cut": 0.0,
}


def named_leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> dict[str, Any]:
    """A pytree's leaves, in order, under dotted names such as `wide.lam`."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree, is_leaf)
    }


def save_params(
    path: str | PathLike[str],
    params: Any,
    method: str | Method,
    *,
    record: Mapping[str, Any] | None = None,
) -> None:
    """Write a parameter file, which appears whole or not at all.

    Args:
        path: The file to write. One that exists is replaced.
        params: The method's parameters, a pytree of finite numbers.
        method: The method that they are for, as a name or a `Method`.
        record: Anything that JSON can hold, to say how the parameters were made.
    """
    arrays = {name: np.asarray(leaf, np.float32) for name, leaf in named_leaves(params).items()}
    _check_finite(Path(path), arrays)
    parts = named_leaves(params, _is_network).items()
    models = {name: asdict(part.config) for name, part in parts if _is_network(part)}
    metadata = {"method": find_method(method).name, "record": dict(record or {}), "models": models}
    save_arrays(Path(path), arrays, kind=KIND, version=VERSION, metadata=metadata)


def load_params(path: str | PathLike[str], method: str | Method | None = None) -> Any:
    """Read a parameter file. A parameter that the file lacks keeps its shipped value.

    Args:
        path: A file from `save_params` or `wmjax tune`.
        method: The method that the file must be for. None is the built-in method that it names.

    Returns:
        The method's parameters, a pytree of float32 arrays.
    """
    found = find_method(method) if method else own_method(path)
    return _load(Path(path), found.name, found.params())


def stored_method(path: str | PathLike[str]) -> str:
    """The name of the method that a parameter file is for."""
    return str(load_arrays(Path(path), kind=KIND, version=VERSION).metadata.get("method"))


def own_method(path: str | PathLike[str]) -> Method:
    """The built-in method that a parameter file is for."""
    if (name := stored_method(path)) not in ALL_NAMES:
        raise InputError(
            f"{path}: holds parameters of {name!r}, which is no method of wmjax; "
            "name your own with --method module:ATTRIBUTE"
        )
    return find_method(name)


def shipped_params(name: str, like: Tree) -> Tree:
    """Read the package's parameters for the method `name` into the structure of `like`."""
    return _load(SHIPPED / f"{name}.safetensors", name, like)


def _load(path: Path, method: str, like: Tree) -> Tree:
    arrays, metadata, version = load_arrays(path, kind=KIND, version=VERSION)
    if metadata.get("method") != method:
        raise InputError(
            f"{path}: holds parameters of the method {metadata.get('method')!r}, not {method!r}"
        )
    _check_finite(path, arrays)
    models = metadata.get("models", {})
    if version == 1 and method == "learned":
        arrays, models = _migrate_learned(arrays), {"network": {}}
    like = _with_models(path, like, models, arrays)
    leaves = named_leaves(like)
    for name, array in arrays.items():
        if name not in leaves:
            raise InputError(f"{path}: {method} has no parameter called {name!r}")
        if array.shape != np.shape(leaves[name]):
            raise InputError(
                f"{path}: {name} has the shape {array.shape}, not {np.shape(leaves[name])}"
            )
        leaves[name] = array
    values = jax.device_put([np.array(leaf, np.float32) for leaf in leaves.values()])
    return jax.tree.unflatten(jax.tree.structure(like), values)


def _is_network(node: Any) -> bool:
    return isinstance(node, Network)


def _with_models(path: Path, like: Tree, models: Mapping[str, Any], names: Collection[str]) -> Tree:
    """Give each network in `like` its stored configuration. The file must hold all its weights."""
    parts = named_leaves(like, _is_network)
    for part in parts.keys() & models:
        try:
            parts[part] = init(ModelConfig(**_FIRST_MODEL | models[part]))
        except (InputError, TypeError) as error:
            raise InputError(f"{path}: this release cannot build its {part}: {error}") from error
        for name in named_leaves({part: parts[part]} if part else parts[part]):
            if name not in names:
                raise InputError(f"{path}: {name} is missing")
    return jax.tree.unflatten(jax.tree.structure(like, _is_network), list(parts.values()))


def _migrate_learned(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Rename version 1's weights. What fed that network hints is of no more use."""
    words = {"memory": "gru", "whole": "fullband", "news": "candidate"}
    return {
        re.sub("|".join(words), lambda word: words[word[0]], name): array
        for name, array in arrays.items()
        if name.startswith("network.")
    }


def _check_finite(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise InputError(f"{path}: {name} is NaN or infinite")
