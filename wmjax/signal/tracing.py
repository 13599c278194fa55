"""Telling arrays that hold values from those that `jit`, `vmap` or `grad` is tracing."""

from __future__ import annotations

from typing import Any, TypeVar

import jax

Tree = TypeVar("Tree")


def traced(tree: Any) -> bool:
    """Whether any leaf lacks a value that Python could branch on."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def detached(tree: Tree) -> Tree:
    """`stop_gradient`, but leaves that hold values keep them, even under `jit`."""
    return jax.tree.map(lambda leaf: jax.lax.stop_gradient(leaf) if traced(leaf) else leaf, tree)
