"""The impulse responses of generated rooms, from a booth to a hall."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.signal.stft import RATE
from wmjax.simulate.acoustics import POINTS, amplitude, colour, low_pass, seconds, spread, unit
from wmjax.simulate.draws import Draws

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

EARLY = RATE // 20
"""Reflections within 50 ms of the direct sound add to the speech, and are kept."""
_LENGTH = 2 * RATE


class Room(NamedTuple):
    """What an impulse response is made from.

    Attributes:
        rt60: The seconds in which the low frequencies fall by 60 dB.
        treble: How many times faster the high ones do.
        drr: The direct sound over all the rest, in dB.
    """

    rt60: ArrayLike
    treble: ArrayLike
    drr: ArrayLike


def draw_room(rng: Draws) -> Room:
    drr = jnp.where(rng.chance(0.8), rng.uniform(-14, 8), rng.uniform(5, 20))
    return Room(rng.log_uniform(0.15, 1.8), rng.log_uniform(1, 2.5), drr)


def generate_rooms(keys: Array) -> Float[Array, "keys 2 samples"]:
    """Rooms, each heard from two places. Every response has a peak of one."""

    def places(key: Array) -> Array:
        details, *others = jax.random.split(key, 3)
        room = draw_room(Draws(details, 8))
        responses = jax.vmap(impulse_response, (0, None))(jnp.stack(others), room)
        return responses / abs(responses).max(1, keepdims=True)

    return jax.lax.map(places, keys)


def impulse_response(key: Array, room: Room) -> Float[Array, " samples"]:
    """An impulse, a gap, a few strong reflections, and a tail that grows dense as it decays."""
    details, noise, chances = jax.random.split(key, 3)
    rng, time = Draws(details, 512), seconds(_LENGTH)
    gap = rng.log_uniform(0.0005, 0.012)
    # In a box, the number of reflections a second grows with the square of the time.
    density = jnp.minimum((time / rng.log_uniform(0.015, 0.1)) ** 2 + 0.01, 1)
    struck = (jax.random.uniform(chances, time.shape) < density) & (time > gap)
    reflections = struck * jax.random.normal(noise, time.shape) / jnp.sqrt(density)
    reflections *= amplitude(rng.uniform(0, 5) * rng.curve(jnp.minimum(time, 0.3) * 40))

    def decayed(rt60: ArrayLike) -> Array:
        # Some rooms first decay faster than their tails do.
        return jnp.fft.rfft(reflections * (amplitude(-60 * time / rt60) + knee))

    knee = rng.chance(0.3) * rng.uniform(0, 3) * jnp.exp(-time / rng.uniform(0.005, 0.03))
    bins = _LENGTH // 2 + 1
    low = spread(low_pass(POINTS, rng.log_uniform(500, 3000), 1) ** 2, bins)
    tail = low * decayed(room.rt60) + (1 - low) * decayed(jnp.divide(room.rt60, room.treble))
    walls = colour(rng, POINTS, rng.uniform(0, 6)) * low_pass(POINTS, rng.uniform(2500, 12000), 1)
    tail = unit(jnp.fft.irfft(tail * spread(walls, bins)) * (time < 1.9)) / np.sqrt(_LENGTH)
    return tail.at[0].add(amplitude(room.drr))


def from_onset(response: Float[np.ndarray, " any"]) -> Float[np.ndarray, " samples"]:
    """A user's response in the form of the generated ones: from just before its peak, for 2 s."""
    cut = response[max(int(abs(response).argmax()) - 16, 0) :][:_LENGTH]
    return np.pad(cut / abs(cut).max(), (0, _LENGTH - len(cut))).astype(np.float32)
