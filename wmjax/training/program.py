"""A round of training as one program: a scan of steps that each mix, differentiate and update.

The batch is sharded over a mesh. Every mixture is drawn from its own number, so the result does
not depend on the count of devices, beyond rounding.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, PartitionSpec

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

STEPS = 25
"""The steps in a round."""

_AXES = ("groups", "mixtures")


def batch_mesh(groups: int, mesh: Mesh | None = None) -> Mesh:
    """Arrange the devices of `mesh`, or all devices: across the groups first, then within each."""
    devices = np.array(jax.devices()) if mesh is None else mesh.devices
    return Mesh(devices.reshape(math.gcd(groups, devices.size), -1), _AXES)


def round_program(
    draw: Callable[[Any, Array], Any],
    losses: Callable[[Any, Any], Float[Array, " mixtures"]],
    optimiser: optax.GradientTransformation,
    mesh: Mesh,
    *,
    batch: int,
    groups: int,
    clip: float,
) -> Callable[[Any, Any, Any, Array], tuple[Any, Any, Float[Array, " steps"]]]:
    """Compile `run(weights, state, bank, first)`, which returns the first two anew, and the losses.

    Args:
        draw: `draw(bank, number)` makes one mixture. A round's numbers count up from `first`.
        losses: `losses(weights, mixtures)` gives each mixture's loss.
        mesh: From `batch_mesh`.
        groups: A step follows the sum of so many groups' gradients, each clipped to `clip`.
    """
    offsets, shares = _layout(batch, groups, mesh.shape["mixtures"])
    clipping = optax.clip_by_global_norm(clip)

    def gradient(weights: Any, bank: Any, numbers: Array, shares: Array) -> tuple[Array, Any]:
        def add_group(total: Any, group: tuple[Array, Array]) -> tuple[Any, Array]:
            mixtures = jax.vmap(draw, (None, 0))(bank, group[0])
            own = jax.value_and_grad(lambda w: jnp.sum(losses(w, mixtures) * group[1]))(weights)
            loss, grads = jax.lax.psum(own, "mixtures")
            return optax.tree.add(total, clipping.update(grads, optax.EmptyState())[0]), loss

        total, each = jax.lax.scan(add_group, optax.tree.zeros_like(weights), (numbers, shares))
        return jax.lax.psum((each.sum() / min(groups, batch), total), "groups")

    def run(
        weights: Any, state: Any, bank: Any, first: Array, offsets: Array, shares: Array
    ) -> Any:
        def step(carry: tuple[Any, Any], start: Array) -> tuple[tuple[Any, Any], Array]:
            weights, state = carry
            loss, grads = gradient(weights, bank, start + offsets, shares)
            updates, state = optimiser.update(grads, state, weights)
            return (optax.apply_updates(weights, updates), state), loss

        carry, each = jax.lax.scan(step, (weights, state), first + batch * jnp.arange(STEPS))
        return *carry, each

    whole, split = PartitionSpec(), PartitionSpec(*_AXES)
    sharded: Callable[..., Any] = jax.shard_map(
        run, mesh=mesh, in_specs=(whole,) * 4 + (split,) * 2, out_specs=whole, check_vma=False
    )
    return jax.jit(lambda *arguments: sharded(*arguments, offsets, shares))


def _layout(
    batch: int, groups: int, devices: int
) -> tuple[Int[np.ndarray, "groups width"], Float[np.ndarray, "groups width"]]:
    """Each group's mixtures within a step, and their shares of its loss. Padding has no share."""
    members = np.array_split(np.arange(batch), groups)
    width = devices * math.ceil(len(members[0]) / devices)
    offsets, shares = np.zeros((groups, width), np.int32), np.zeros((groups, width), np.float32)
    for row, group in enumerate(members):
        offsets[row, : len(group)], shares[row, : len(group)] = group, 1 / max(len(group), 1)
    return offsets, shares
