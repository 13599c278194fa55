"""What goes wrong in a recorder: clipping, a knock on the microphone, and a jump in gain."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp

from wmjax.signal.stft import RATE
from wmjax.simulate.acoustics import POINTS, amplitude, filtered, low_pass, seconds, unit
from wmjax.simulate.draws import Draws
from wmjax.simulate.mixing import Mixture

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float

    from wmjax.simulate.mixing import MixtureConfig


def with_faults(
    key: Array, mixture: Mixture, config: MixtureConfig, clipped: Bool[Array, ""]
) -> Mixture:
    """Spoil the noisy signal. Only a jump in gain reaches the clean one too."""
    details, white = jax.random.split(key)
    rng, (clean, noisy) = Draws(details, 32), mixture
    samples = len(noisy)
    ceiling = jnp.quantile(abs(noisy[::31]), 1 - rng.log_uniform(0.004, 0.14))
    noisy = jnp.where(clipped, jnp.clip(noisy, -ceiling, ceiling), noisy)
    thump = _thump(rng, jax.random.uniform(white, (samples,), minval=-1))
    noisy += rng.chance(config.thumps) * amplitude(rng.uniform(-10, 12)) * thump
    gain = jnp.where(rng.chance(config.steps), _step(rng, samples), 1)
    return Mixture(gain * clean, gain * noisy)


def _thump(rng: Draws, white: Float[Array, " samples"]) -> Float[Array, " samples"]:
    """One dull knock or sharp bang, with an RMS of one over the whole mixture."""
    age = seconds(len(white)) - rng.uniform(0, 0.9) * len(white) / RATE
    envelope = (age > 0) * jnp.exp(-abs(age) / rng.log_uniform(0.008, 0.12))
    response = low_pass(POINTS, rng.log_uniform(50, 5000), rng.uniform(0.7, 2))
    return unit(filtered(white, response) * envelope)


def _step(rng: Draws, samples: int) -> Float[Array, " samples"]:
    """Turn the start down, or less far the end, where a loss could not see a greater fall."""
    early, start = jnp.arange(samples) < samples * rng.uniform(0.15, 0.5), rng.chance(0.5)
    return amplitude(-rng.uniform(8, jnp.where(start, 40, 30)) * (early == start))
