"""The search over a mesh of devices, which may belong to several processes.

The mesh's `corpus` axis splits the corpus, and its `sentences` axis a batch of problems. Each
pass gathers the shards' shortlists and ranks them as one device would, so the chain is the same.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from wmjax.search.chain import pick
from wmjax.search.engine import Result, search
from wmjax.search.scan import merge, shortlist

if TYPE_CHECKING:
    from wmjax.search.chain import Chain
    from wmjax.search.problem import Problem
    from wmjax.search.scan import Shortlist
    from wmjax.search.shard import Shard

_BY_CORPUS, _BY_SENTENCE = PartitionSpec("corpus"), PartitionSpec("sentences")


def make_mesh(sentences: int = 1) -> Mesh:
    """Arrange all devices of all processes for `Settings.mesh`.

    Args:
        sentences: The number of groups of devices. Each group holds the whole corpus, and can
            search a sentence of its own. It must divide the number of devices.

    Returns:
        A `jax.sharding.Mesh` with the axes `sentences` and `corpus`.
    """
    return Mesh(np.array(jax.devices()).reshape(sentences, -1), ("sentences", "corpus"))


class _Member(NamedTuple):
    """One device's view of the corpus, inside `shard_map`."""

    shards: Shard

    def shortlist(self, problem: Problem, chain: Chain | None) -> Shortlist:
        found = jax.lax.all_gather(shortlist(problem, chain, pick(self.shards, 0)), "corpus")
        return merge([pick(found, device) for device in range(len(found.score))])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sharded:
    """One shard for each place on the mesh's `corpus` axis, stacked along a leading axis."""

    shards: Shard
    mesh: Mesh = field(metadata={"static": True})

    @jax.jit
    def shortlist(self, problem: Problem, chain: Chain | None) -> Shortlist:
        return self._map(_Member.shortlist, PartitionSpec())(problem, chain)

    @jax.jit
    def search_batch(self, problems: Problem, chains: Chain) -> Result:
        """Search several inputs at once, shared among the mesh's groups of devices.

        Args:
            problems: Problems stacked on a leading axis, whose length is a multiple of the size of
                the mesh's `sentences` axis.
            chains: The chains to start from, stacked in the same way.

        Returns:
            The results of `search`, stacked in the same way.
        """

        def each(member: _Member, problems: Problem, chains: Chain) -> Result:
            return jax.lax.map(lambda one: search(one[0], member, one[1]), (problems, chains))

        return self._map(each, _BY_SENTENCE)(problems, chains)

    def _map(self, function: Callable, spec: PartitionSpec) -> Callable:
        mapped = jax.shard_map(
            function,
            mesh=self.mesh,
            in_specs=(_BY_CORPUS, spec, spec),
            out_specs=spec,
            check_vma=False,
        )
        return functools.partial(mapped, _Member(self.shards))


def spread_over(mesh: Mesh, read: Callable[[int], Shard]) -> Sharded:
    """Place shard i on column i of the mesh. Each process reads only its own devices' shards."""
    sharding, count = NamedSharding(mesh, _BY_CORPUS), mesh.shape["corpus"]
    places = sharding.addressable_devices_indices_map((count,))
    local = [
        jax.device_put(jax.tree.map(lambda leaf: leaf[jnp.newaxis], read(at[0].start or 0)), device)
        for device, at in places.items()
        if at is not None
    ]

    def assemble(*leaves: jax.Array) -> jax.Array:
        shape = (count, *leaves[0].shape[1:])
        return jax.make_array_from_single_device_arrays(shape, sharding, list(leaves))

    return Sharded(jax.tree.map(assemble, *local), mesh)
