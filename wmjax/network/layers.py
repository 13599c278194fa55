"""The network's layers. Each maps frames x batch x bands x channels to the same."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.network.recurrence import shifted

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from wmjax.network.config import ModelConfig
    from wmjax.network.timeline import Timeline

Weights = jax.Array | np.ndarray

EPSILON = 1e-3
"""What `rms_norm` adds to the mean square."""
_REVERSE = False, True


# `product` and `rms_norm` are jitted so that a trace names them, and ONNX's own can stand in.
@jax.jit
def product(x: Float[Array, "*rest inputs"], matrix: Weights) -> Array:
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], -1)


class Dense(NamedTuple):
    matrix: Weights
    bias: Weights

    def __call__(self, x: Array) -> Array:
        return product(x, self.matrix) + self.bias


class MinGRU(NamedTuple):
    """One direction of a recurrence."""

    gate: Dense
    candidate: Weights


class Block(NamedTuple):
    """Three residual layers: along time in each band, across all bands, and among neighbours.

    Each tuple holds a recurrence's forward direction, and then its backward one.
    """

    band_gru: tuple[MinGRU, ...]
    band_gate: Weights
    band_out: Weights
    gather: Weights
    fullband_gru: tuple[MinGRU, ...]
    fullband_out: tuple[Weights, ...]
    scatter: Weights
    own: Dense
    beside: Weights
    local_out: Weights


def matrix(rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0) -> Weights:
    return np.float32(gain / inputs**0.5) * rng.standard_normal((inputs, outputs), np.float32)


def dense(rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0) -> Dense:
    return Dense(matrix(rng, inputs, outputs, gain), np.zeros(outputs, np.float32))


def init_block(rng: np.random.Generator, config: ModelConfig) -> Block:
    def gru(inputs: int, states: int, slowest: float) -> MinGRU:
        # The biases spread the states' time constants from one frame upwards.
        bias = np.linspace(slowest, slowest + 5, states, dtype=np.float32)
        return MinGRU(Dense(matrix(rng, inputs, states), bias), matrix(rng, inputs, states))

    channels, gathered, states = config.channels, config.bands * config.shared, config.states // 2
    band, fullband, back = (channels, channels // 2, -3), (gathered, states, -2), (states, gathered)
    return Block(
        band_gru=(gru(*band), gru(*band)),
        band_gate=matrix(rng, channels, channels),
        band_out=matrix(rng, channels, channels, 0.3),
        gather=matrix(rng, channels, config.shared),
        fullband_gru=(gru(*fullband), gru(*fullband)),
        fullband_out=(matrix(rng, *back, 0.7), matrix(rng, *back, 0.7)),
        scatter=matrix(rng, config.shared, channels, 0.3),
        own=dense(rng, channels, config.hidden, 0.7),
        beside=matrix(rng, channels, config.hidden, 0.7),
        local_out=matrix(rng, config.hidden, channels, 0.3),
    )


def merge_directions(block: Block) -> Block:
    """An equal block for a causal network, where both directions run forwards and so can be one."""

    def merged(pair: tuple[Any, ...], axis: int) -> tuple[Any]:
        return (jax.tree.map(lambda *both: np.concatenate(both, axis), *pair),)

    return block._replace(
        band_gru=merged(block.band_gru, -1),
        fullband_gru=merged(block.fullband_gru, -1),
        fullband_out=merged(block.fullband_out, -2),
    )


@jax.jit
def rms_norm(x: Array) -> Array:
    return x / jnp.sqrt(jnp.mean(x * x, -1, keepdims=True) + EPSILON)


def apply_block(time: Timeline, block: Block, x: Array) -> Array:
    x += _along_time(time, block, rms_norm(x))
    x += _across_bands(time, block, rms_norm(x))
    return x + _among_neighbours(time, block, time.masked(rms_norm(x)))


def _along_time(time: Timeline, block: Block, x: Array) -> Array:
    states = [
        time.recur(jax.nn.sigmoid(gru.gate(x)), product(x, gru.candidate), reverse)
        for gru, reverse in zip(block.band_gru, _REVERSE, strict=False)
    ]
    gated = jnp.concatenate(states, -1) * jax.nn.relu(product(x, block.band_gate))
    return product(gated, block.band_out)


def _across_bands(time: Timeline, block: Block, x: Array) -> Array:
    """A few channels of every band meet in one recurrence, which can follow a pitch."""
    gathered = product(x, block.gather).reshape(*x.shape[:2], -1)
    parts = []
    for gru, out, reverse in zip(block.fullband_gru, block.fullband_out, _REVERSE, strict=False):
        candidate = jax.nn.relu(product(gathered, gru.candidate))
        states = time.recur(jax.nn.sigmoid(gru.gate(gathered)), candidate, reverse)
        parts.append(product(states, out))
    return product(sum(parts[1:], parts[0]).reshape(*x.shape[:3], -1), block.scatter)


def _among_neighbours(time: Timeline, block: Block, x: Array) -> Array:
    """A perceptron that also sees a quarter of the channels of two frames and of two bands."""
    first, second, below, above = jnp.split(x, 4, -1)
    frames = map(time.delay, (first, second), time.config.neighbours)
    beside = jnp.concatenate([*frames, shifted(below, 1, 2), shifted(above, -1, 2)], -1)
    return product(jax.nn.relu(block.own(x) + product(beside, block.beside)), block.local_out)
