"""`NAME=NUMBER`: how `wmjax tune` and the experiments set a parameter by its dotted name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np

from wmjax.errors import InputError
from wmjax.methods.params import named_leaves
from wmjax.network.network import Network


def assignments(words: Iterable[str], where: str = "--set") -> list[tuple[str, float]]:
    """Each word's name and number. `where` tells the user which words were wrong."""
    pairs = []
    for word in words:
        name, _, text = word.partition("=")
        try:
            pairs.append((name.strip(), float(text)))
        except ValueError as error:
            raise InputError(f"{where} takes NAME=NUMBER, not {word!r}") from error
    return pairs


def settable(params: Any) -> list[str]:
    """The names of all parameters but a network's weights."""
    parts = named_leaves(params, lambda node: isinstance(node, Network))
    return [name for name, part in parts.items() if not isinstance(part, Network)]


def with_values(method: str, params: Any, values: Mapping[str, float]) -> Any:
    """Set parameters of the named method. An array is filled."""
    leaves, known = named_leaves(params), settable(params)
    for name, value in values.items():
        if name not in known:
            raise InputError(
                f"{method} has no {name!r} to set; it has {', '.join(known) or 'none'}"
            )
        shape = np.shape(leaves[name])
        leaves[name] = np.full(shape, value, np.float32) if shape else value
    return jax.tree.unflatten(jax.tree.structure(params), list(leaves.values()))
