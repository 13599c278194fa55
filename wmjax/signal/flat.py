"""A pytree of real and complex arrays as one real vector, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, Float


def flatten(tree: Any) -> Float[Array, " values"]:
    """The leaves of `tree` end to end. A complex leaf gives its real part, then its imaginary."""
    return jax.lax.concatenate([part.ravel() for part in _parts(tree)], 0)


def unflatten(flat: Float[Array, " values"], layout: Any) -> Any:
    """Undo `flatten`. `layout` is a pytree of the same shapes and dtypes."""
    parts = jax.eval_shape(_parts, layout)
    pieces = iter(jax.lax.split(flat, [part.size for part in parts]))

    def take(leaf: Array) -> Array:
        real = next(pieces).reshape(leaf.shape)
        if jnp.iscomplexobj(leaf):
            return jax.lax.complex(real, next(pieces).reshape(leaf.shape))
        return real

    return jax.tree.map(take, layout)


def _parts(tree: Any) -> list[Array]:
    parts = []
    for leaf in jax.tree.leaves(tree):
        parts += [leaf.real, leaf.imag] if jnp.iscomplexobj(leaf) else [leaf]
    return parts
