"""Mains buzz, which the network takes for a held note: no voice keeps its phase for seconds."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from wmjax.signal.stft import power

if TYPE_CHECKING:
    from jaxtyping import Array, Complex, Float

    from wmjax.network.timeline import Timeline

# A whole number of periods at 50 Hz and at 60 Hz.
_LAG_SECONDS = 0.4
_MEMORY_SECONDS = 4.0
# The coherence at which the gain starts to act, and acts fully: after 2 s of a tone, and 3 s.
_STEADY = (0.35, 0.5)
_TINY = 1e-30


def buzz_gain(
    time: Timeline, spectrum: Complex[Array, "frames batch bins"]
) -> Float[Array, "frames batch bins"]:
    """Turn down what repeats the frame 0.4 s away, in bins that have long done so."""
    config = time.config
    seconds = config.hop / config.rate
    lag = round(_LAG_SECONDS / seconds)
    earlier = time.delay(spectrum, lag)
    turn = _unit(spectrum) * jnp.conj(_unit(earlier))
    parts = jnp.stack([turn.real, turn.imag], 2)
    gate = jnp.full_like(parts, seconds / _MEMORY_SECONDS)
    mean = sum(time.recur(gate, parts, reverse) for reverse in (False, True)[: 2 - config.causal])
    coherence = jax.lax.complex(*jnp.unstack(mean, axis=2))

    change = power(spectrum - _unit(coherence) * earlier)
    if not config.causal:
        later = time.delay(spectrum, -lag)
        change = jnp.minimum(change, power(_unit(coherence) * spectrum - later))
    steady = jnp.clip((abs(coherence) - _STEADY[0]) / (_STEADY[1] - _STEADY[0]), 0, 1)
    return 1 - steady * jnp.maximum(1 - change / (power(spectrum) + _TINY), 0)


def _unit(values: Complex[Array, "..."]) -> Complex[Array, "..."]:
    return values * jax.lax.rsqrt(power(values) + _TINY)
