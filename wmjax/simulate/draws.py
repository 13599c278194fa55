"""Many small random draws from one key."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_KNOTS = 64


class Draws:
    """Deals out one block of uniform numbers in the order that a traced function asks for them.

    Every call of `jax.random` compiles its own hash, and a noise takes dozens of draws.
    """

    def __init__(self, key: Array, size: int = 4096) -> None:
        self._left = jax.random.uniform(key, (size,))

    def uniform(self, low: ArrayLike = 0, high: ArrayLike = 1, *shape: int) -> Array:
        count = math.prod(shape)
        drawn, self._left = self._left[:count], self._left[count:]
        return (jnp.asarray(high) - low) * drawn.reshape(shape) + low

    def log_uniform(self, low: float, high: float, *shape: int) -> Array:
        return jnp.exp(self.uniform(math.log(low), math.log(high), *shape))

    def chance(self, probability: ArrayLike, *shape: int) -> Array:
        return self.uniform(0, 1, *shape) < probability

    def curve(self, position: Float[Array, "..."]) -> Float[Array, "..."]:
        """A smooth random function within [-1, 1] that turns about once per unit of position."""
        return interpolate(self.uniform(-1, 1, _KNOTS), position + self.uniform(), smooth=True)


def interpolate(
    table: Float[Array, " entries"], position: Float[Array, "..."], *, smooth: bool = False
) -> Float[Array, "..."]:
    """Read a circular table between its entries."""
    whole = jnp.floor(position)
    part, index = position - whole, whole.astype(jnp.int32)
    part = part * part * (3 - 2 * part) if smooth else part
    before, after = (table[(index + step) % table.shape[0]] for step in (0, 1))
    return before + part * (after - before)
