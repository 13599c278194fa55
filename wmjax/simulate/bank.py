"""What mixtures are made of, held on the devices and topped up by the host ahead of need."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

if TYPE_CHECKING:
    from jax.sharding import Mesh
    from jaxtyping import Array, ArrayLike, Bool, Int

    from wmjax.simulate.draws import Draws

CAPACITY = 16
"""The top-ups that a bank holds. Each new one then replaces the oldest."""
_HEAD_START = 2


class Bank(NamedTuple):
    """`shelves` is a pytree of rows, and `filled` counts the top-ups that are in them."""

    shelves: Any
    filled: Int[ArrayLike, ""]

    def choose(
        self, rng: Draws, shelf: Array, *shape: int, allowed: Bool[ArrayLike, "*rows"] = np.True_
    ) -> Int[Array, "..."]:
        """The indices of random rows of `shelf`: `allowed` ones, if there are any."""
        present = jnp.arange(len(shelf)) < self.filled * (len(shelf) // CAPACITY)
        wanted = present & allowed
        counts = jnp.cumsum(jnp.where(wanted.any(), wanted, present))
        ranks = jnp.floor(rng.uniform(0, counts[-1], *shape)).astype(jnp.int32)
        return jnp.searchsorted(counts, ranks, "right", method="compare_all")


class Stock:
    """Keeps a `Bank`, whose content depends on nothing but the number that is asked for.

    Args:
        read: `read(number)` does the host's part of a top-up, always the same for one number.
        generate: A pure function from what was read to a pytree of rows. It runs on the devices.
        mesh: Each of its devices gets a copy of the bank. None is the default device.
    """

    def __init__(
        self, read: Callable[[int], Any], generate: Callable[[Any], Any], mesh: Mesh | None = None
    ) -> None:
        self._read, self._generate, self._mesh = read, generate, mesh
        self._shelves: Any = None
        self._held: dict[int, int] = {}
        self._coming: dict[int, Future[Any]] = {}
        self._pool = ThreadPoolExecutor(os.cpu_count())

    def at(self, number: int) -> Bank:
        """The bank after `number` top-ups beyond the first few. It spends any earlier bank."""
        for each in self._missing(number):
            coming = self._coming.pop(each, None)
            read, slot = coming.result() if coming else self._fetched(each)
            rows = self._generate(read)
            if self._shelves is None:
                self._shelves = _empty(rows)
            self._shelves = _put(self._shelves, rows, slot)
            self._held[each % CAPACITY] = each
        filled = np.int32(min(number + _HEAD_START, CAPACITY))
        return Bank(self._shelves, replicated(filled, self._mesh))

    def prepare(self, number: int) -> None:
        """Start to read, in the background, what `at(number)` will need."""
        for each in self._missing(number):
            if each not in self._coming:
                self._coming[each] = self._pool.submit(self._fetched, each)

    def _missing(self, number: int) -> list[int]:
        wanted = range(number + _HEAD_START)[-CAPACITY:]
        return [each for each in wanted if self._held.get(each % CAPACITY) != each]

    def _fetched(self, number: int) -> tuple[Any, Array]:
        return replicated((self._read(number), np.int32(number % CAPACITY)), self._mesh)


def replicated(tree: Any, mesh: Mesh | None) -> Any:
    """Put a pytree on every device of a mesh. Each host must bring the same values."""
    if mesh is None:
        return jax.device_put(tree)
    sharding = NamedSharding(mesh, PartitionSpec())

    def place(leaf: Any) -> Array:
        if getattr(leaf, "sharding", None) == sharding:
            return leaf
        return jax.make_array_from_process_local_data(sharding, np.asarray(leaf))

    return jax.tree.map(place, tree)


@jax.jit
def _empty(rows: Any) -> Any:
    """Copies of the first rows, which keep their place on the devices."""
    return jax.tree.map(lambda each: jnp.concatenate([each] * CAPACITY), rows)


@functools.partial(jax.jit, donate_argnums=0)
def _put(shelves: Any, rows: Any, slot: Array) -> Any:
    return jax.tree.map(
        lambda shelf, new: jax.lax.dynamic_update_slice_in_dim(shelf, new, slot * len(new), 0),
        shelves,
        rows,
    )
