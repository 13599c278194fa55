"""A gate against mains buzz, which a network can take for a held note when nobody speaks.

It also erases a note with no vibrato. So `learned` applies it only to windows that are well below
the level of the recording's speech. `voice` applies it everywhere, and `live` needs none.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from wmjax.network.timeline import Timeline
from wmjax.signal.stft import istft, power, stft

if TYPE_CHECKING:
    from jaxtyping import Array, Complex, Float

    from wmjax.network.config import ModelConfig
    from wmjax.signal.clip import Clip

# A whole number of periods at 50 Hz and at 60 Hz.
_LAG_SECONDS = 0.4
_MEMORY_SECONDS = 4.0
# The coherence at which the gain starts to act, and acts fully: after 2 s of a tone, and 3 s.
_STEADY = (0.35, 0.5)
_TINY = 1e-30


def without_buzz(
    config: ModelConfig, clip: Clip, enhanced: Float[Array, " samples"]
) -> Float[Array, " samples"]:
    """Turn `enhanced` down where the noisy `clip` holds buzz."""
    time = Timeline(config, clip.live(config.grid)[:, None])
    gain = _gain(time, stft(clip.audio, config.grid)[:, None])[:, 0]
    return istft(stft(enhanced, config.grid) * gain, len(enhanced), config.grid)


def _gain(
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
    mean = sum(time.recur(gate, parts, reverse) for reverse in (False, True))
    coherence = jax.lax.complex(*jnp.unstack(mean, axis=2))

    change = power(spectrum - _unit(coherence) * earlier)
    change = jnp.minimum(change, power(_unit(coherence) * spectrum - time.delay(spectrum, -lag)))
    steady = jnp.clip((abs(coherence) - _STEADY[0]) / (_STEADY[1] - _STEADY[0]), 0, 1)
    return 1 - steady * jnp.maximum(1 - change / (power(spectrum) + _TINY), 0)


def _unit(values: Complex[Array, "..."]) -> Complex[Array, "..."]:
    return values * jax.lax.rsqrt(power(values) + _TINY)
