"""Fine-tune the default network on one pair of recordings, through a loss of your own.

Example:
  python examples/fine_tune.py clean.wav noisy.wav mine.safetensors
  wmjax enhance other.wav out.wav --params mine.safetensors
"""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax

import wmjax
from wmjax.files.audio import read_mono
from wmjax.methods.learned import LearnedParams


def loss(params: LearnedParams, clean: jax.Array, noisy: jax.Array) -> jax.Array:
    """Put your own loss here. This one is the absolute error, relative to the input's level."""
    return jnp.mean(abs(wmjax.denoise(params, noisy) - clean)) / (noisy.std() + 1e-9)


def fine_tune(
    params: LearnedParams, clean: np.ndarray, noisy: np.ndarray, steps: int = 50
) -> LearnedParams:
    """Take Adam steps, each on a random 3 s of the pair."""
    optimiser, rng = optax.adam(1e-4), np.random.default_rng(0)

    @jax.jit
    def step(params: LearnedParams, state: optax.OptState, *pair: jax.Array) -> tuple:
        value, gradient = jax.value_and_grad(loss)(params, *pair)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(params, updates), state, value

    state, length = optimiser.init(params), min(len(clean), len(noisy))
    size = min(3 * wmjax.RATE, length)
    for number in range(steps):
        cut = slice(start := rng.integers(length - size + 1), start + size)
        params, state, value = step(params, state, clean[cut], noisy[cut])
        print(f"step {number}: loss {value:.4f}")
    return params


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    clean, noisy, output = map(Path, sys.argv[1:])
    if output.exists():
        sys.exit(f"{output}: exists; name another output")
    tuned = fine_tune(wmjax.find_method("learned").params(), read_mono(clean), read_mono(noisy))
    wmjax.save_params(output, tuned, "learned")
