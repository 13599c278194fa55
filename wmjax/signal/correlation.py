"""The zero-mean normalised correlation coefficient."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp

from wmjax.signal import safe

if TYPE_CHECKING:
    from jaxtyping import Array, Float


def zncc(x: Float[Array, "frames bands"], s: Float[Array, "frames bands"]) -> Float[Array, ""]:
    """Compute the zero-mean normalised correlation of two segments (Ming and Crookes, eq. 1).

    Args:
        x: One segment's features, of shape `[frames, bands]`. Its mean frame is subtracted.
        s: The other segment's features, of the same shape and treated in the same way.

    Returns:
        A scalar from -1 to 1. It is zero if either segment is constant in time.
    """
    x, s = x - x.mean(0), s - s.mean(0)
    return safe.divide(jnp.sum(x * s), safe.root(jnp.sum(x * x)) * safe.root(jnp.sum(s * s)))
