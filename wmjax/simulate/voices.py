"""Read speech made to sing, hold a vowel, shout, laugh or whisper, by a source-filter vocoder."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.signal import safe
from wmjax.signal.stft import Grid, istft, power, stft
from wmjax.simulate.acoustics import amplitude, hertz, low_pass, seconds, unit
from wmjax.simulate.draws import Draws, interpolate
from wmjax.simulate.instruments import buzz, melody, rhythm

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_GRID = Grid(512, 128, 512)


class Delivery(NamedTuple):
    """How the words are voiced.

    Attributes:
        pitch: In Hz, at each sample.
        hold: How many times longer the vowels last.
        breath: The share of noise in a vowel at 4 kHz, in amplitude. It falls towards 0 Hz.
        loudness: A gain at each sample.
        tilt: In dB for each octave.
        unsteady: A factor on the natural wavering of pitch and loudness.
    """

    pitch: Float[Array, " samples"]
    hold: ArrayLike
    breath: ArrayLike
    loudness: ArrayLike = 1.0
    tilt: ArrayLike = 0.0
    unsteady: ArrayLike = 1.0


def song(rng: Draws, samples: int, beat: ArrayLike | None = None) -> Delivery:
    """Notes of a scale, with glides between them and vibrato."""
    time = seconds(samples)
    beat = rng.log_uniform(0.15, 0.6) if beat is None else beat
    event, age = rhythm(rng, samples, beat, rng.uniform(0.3, 0.9))
    notes = jnp.log(melody(rng))
    notes -= notes.mean()
    glide = (notes[event - 1] - notes[event]) * jnp.exp(-age * rng.log_uniform(12, 60))
    swell = jnp.minimum(age * rng.log_uniform(1.5, 10), 1)
    vibrato = 0.06 * rng.uniform() ** 2 * swell * jnp.sin(time * rng.uniform(28, 42))
    pitch = rng.log_uniform(110, 600) * jnp.exp(notes[event] + glide + vibrato)
    return Delivery(pitch, rng.log_uniform(3, 50), rng.log_uniform(0.03, 0.7), 1.0, 0.0)


def _held(rng: Draws, samples: int) -> Delivery:
    """One vowel on one note, as in a hum, a hesitation or a voice clinic."""
    time = seconds(samples)
    vibrato = 0.04 * rng.uniform() ** 3 * jnp.sin(time * rng.uniform(28, 42))
    centre, drift = rng.log_uniform(80, 500), rng.uniform(0, 0.03) * rng.curve(time)
    # A tuned voice is dead steady. At the pitch of the mains, that would be buzz.
    unsteady = jnp.where(rng.chance(0.4) & (centre > 130), 0.0, 1.0)
    pitch = centre * jnp.exp(unsteady * (vibrato + drift))
    breath, tilt = rng.log_uniform(0.02, 0.6) * (0.2 + 0.8 * unsteady), rng.uniform(-5, 2)
    return Delivery(
        pitch, rng.log_uniform(60, 3000) / (unsteady + 0.01), breath, 1.0, tilt, unsteady
    )


def _shout(rng: Draws, samples: int) -> Delivery:
    """High, bright, drawn out and rough."""
    time = seconds(samples)
    arch = rng.uniform(0.1, 0.4) * rng.curve(time * rng.log_uniform(0.8, 5))
    arch += rng.log_uniform(0.002, 0.08) * rng.curve(time * rng.uniform(20, 150))
    pitch = rng.log_uniform(170, 1000) * jnp.exp(arch)
    growl = 1 + 0.7 * rng.uniform() ** 2 * jnp.sin(time * rng.uniform(200, 900))
    breath, tilt = rng.log_uniform(0.1, 5), rng.uniform(1, 8)
    return Delivery(pitch, rng.log_uniform(1.5, 100), breath, growl, tilt)


def _laugh(rng: Draws, samples: int) -> Delivery:
    """Breathy pulses of one vowel, about five a second, each falling in pitch."""
    beat = rng.uniform(0.14, 0.28)
    event, age = rhythm(rng, samples, beat, rng.uniform(0.75, 1), 0.2)
    fall = rng.uniform(0, 0.35) * jnp.minimum(age / beat, 1)
    pitch = rng.log_uniform(150, 550) * jnp.exp(0.3 * rng.curve(seconds(samples)) - fall)
    pulses = jnp.sin(np.pi * jnp.minimum(age / (beat * rng.uniform(0.4, 0.9)), 1) ** 0.7) + 0.04
    loudness = pulses * amplitude(rng.uniform(-8, 0, 64))[event]
    breath, tilt = rng.log_uniform(0.3, 6), rng.uniform(0, 3)
    return Delivery(pitch, rng.log_uniform(10, 200), breath, loudness, tilt)


def _whisper(rng: Draws, samples: int) -> Delivery:
    return Delivery(jnp.full(samples, 100.0), rng.uniform(1, 1.5), 1e3, 1.0, rng.uniform(2, 7))


_STYLES = {
    "song": (song, 0.43),
    "held": (_held, 0.2),
    "shout": (_shout, 0.16),
    "laugh": (_laugh, 0.1),
    "whisper": (_whisper, 0.11),
}
STYLES = tuple(_STYLES)
STYLE_SHARES = np.array([share for _, share in _STYLES.values()])


@jax.jit
def restyle(key: Array, speech: Float[Array, " samples"], style: ArrayLike) -> Array:
    """Voice speech anew in `STYLES[style]`, with an RMS of one."""
    rng = Draws(key)

    def deliver(draw: Callable[[Draws, int], Delivery]) -> Delivery:
        delivery = draw(copy(rng), len(speech))
        return delivery._replace(loudness=delivery.loudness * jnp.ones_like(speech))

    delivery = jax.lax.switch(style, [partial(deliver, draw) for draw, _ in _STYLES.values()])
    return vocode(Draws(jax.random.fold_in(key, 1)), speech, delivery)


def vocode(rng: Draws, speech: Float[Array, " samples"], delivery: Delivery) -> Array:
    """Drive the speech's spectral envelope, slowed in its vowels, with a new source."""
    samples, frequency = len(speech), hertz(_GRID.bins)
    time = seconds(samples)
    nearness = jnp.exp(-(((frequency[:, None] - frequency) / rng.uniform(90, 190)) ** 2))
    envelope = power(stft(speech, _GRID)) @ nearness + 1e-9
    low, total = (envelope @ (frequency < top) for top in (2500, 8001))
    voiced = jnp.clip((low / total - 0.5) / 0.3, 0, 1)
    peak = jax.lax.reduce_window(low, 0.0, jax.lax.max, (25,), (1,), "SAME")
    vowel = voiced * (low / jnp.maximum(peak, low.mean())) ** 2

    frames = jnp.arange(len(envelope), dtype=jnp.float32)
    clock = jnp.cumsum(1 + (delivery.hold - 1) * vowel)
    position = jnp.interp(frames + rng.uniform() * (clock[-1] - len(frames)), clock, frames)
    slowed = jax.vmap(interpolate, (1, None), 1)(0.5 * jnp.log(envelope), position)
    slowed += np.log(10) / 20 * delivery.tilt * jnp.log2(jnp.clip(frequency, 200, 3000))
    unvoiced = 1 - interpolate(voiced, position)[:, None]
    breath = jnp.minimum(delivery.breath * (frequency / 4000 + 0.03) + unvoiced, 1)

    white = jax.random.normal(jax.random.key(rng.uniform(0, 2**24).astype(jnp.int32)), (samples,))
    waver = rng.log_uniform(0.002, 0.02) * rng.curve(time * rng.uniform(5, 14))
    jitter = rng.log_uniform(0.001, 0.012) * interpolate(white, time * 120)
    pitch = delivery.pitch * jnp.exp(delivery.unsteady * (waver + jitter))
    source = safe.root(1 - breath**2) * stft(buzz(pitch), _GRID) + breath * stft(white, _GRID)
    source *= low_pass(_GRID.bins, 0.7 * pitch.min(), -4)
    voice = istft(source * _minimum_phase(slowed), samples, _GRID)
    shimmer = rng.uniform(0, 0.8) * interpolate(white[::-1], time * 60)
    dynamics = rng.uniform(0, 5) * rng.curve(time * rng.uniform(1, 4))
    return unit(voice * delivery.loudness * amplitude(delivery.unsteady * (shimmer + dynamics)))


def _minimum_phase(log_magnitude: Float[Array, "frames bins"]) -> Array:
    """The response that rings after each pulse and not before it, as a vocal tract does."""
    fold = np.r_[1, np.full(_GRID.size // 2 - 1, 2), 1].astype(np.float32)
    cepstrum = jnp.fft.irfft(log_magnitude)[:, : _GRID.bins] * fold
    return jnp.exp(jnp.fft.rfft(cepstrum, _GRID.size))
