"""The a posteriori SNR, and the decision-directed a priori SNR (Ephraim and Malah, 1984)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from wmjax.gain.rules import logmmse_gain

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float


def posterior_snr(power: Float[Array, "..."], noise: Float[Array, "..."]) -> Float[Array, "..."]:
    """Power over noise, at most 80 dB, and zero in digital silence."""
    return power / jnp.maximum(noise, 1e-8 * power + 1e-12)


def decision_directed(
    previous: Float[Array, "..."],
    posterior: Float[Array, "..."],
    smoothing: ArrayLike,
    floor: ArrayLike,
) -> Float[Array, "..."]:
    """One frame's a priori SNR. `previous` is the last frame's gain squared times its SNR."""
    measured = jnp.maximum(posterior - 1, 0)
    return jnp.maximum(measured + smoothing * (previous - measured), floor)


def track_prior_snr(
    posterior: Float[Array, "frames bins"], smoothing: ArrayLike, floor: ArrayLike
) -> Float[Array, "frames bins"]:
    """Every frame's decision-directed SNR, fed back through the log-MMSE gain."""

    def step(previous: Array, now: Array) -> tuple[Array, Array]:
        prior = decision_directed(previous, now, smoothing, floor)
        return logmmse_gain(prior, now) ** 2 * now, prior

    # For a gradient, computing a step again is quicker than storing its parts.
    recomputed = jax.checkpoint(step, prevent_cse=False)
    return jax.lax.scan(recomputed, jnp.ones_like(posterior[0]), posterior)[1]
