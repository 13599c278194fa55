"""The seeded noise generator. Nothing in it comes from a recording of noise."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.errors import InputError
from wmjax.signal.stft import HALF_OVERLAP, RATE, istft, stft
from wmjax.simulate.acoustics import (
    POINTS,
    amplitude,
    colour,
    echo,
    filtered,
    hertz,
    low_pass,
    seconds,
    spread,
    unit,
)
from wmjax.simulate.draws import Draws, interpolate
from wmjax.simulate.instruments import buzz, knock, melody, note, play, rhythm
from wmjax.simulate.voices import song, vocode

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

CROWD = 20
"""The most talkers that babble holds."""


def _texture(rng: Draws, white: Array, talkers: Array) -> Array:
    """Coloured, resonant noise: steady, or swelling like traffic, or fluttering like machines."""
    spectrum = stft(white, HALF_OVERLAP)
    time = seconds(spectrum.shape[0]) * HALF_OVERLAP.hop
    tilt = low_pass(HALF_OVERLAP.bins, rng.log_uniform(60, 3000), rng.uniform(0, 1.6))
    ripple = 9 * rng.uniform() ** 2 * rng.curve(hertz(HALF_OVERLAP.bins) / rng.log_uniform(50, 400))
    shape = tilt * colour(rng, HALF_OVERLAP.bins, rng.uniform(0, 12)) * amplitude(ripple)
    octaves = jnp.log2(hertz(HALF_OVERLAP.bins) + 100)
    swells = sum(
        depth
        * rng.uniform() ** 2
        * rng.curve(time * rng.log_uniform(slowest, 5 * slowest))[:, None]
        * (rng.uniform() + rng.curve(octaves * rng.uniform(0.2, 1.5)))
        for slowest, depth in ((0.2, 12), (0.8, 9), (4, 7))
    )
    flutter = rng.chance(0.15) * jnp.sin(time * rng.log_uniform(6, 120))[:, None]
    moving = rng.chance(0.65) * (swells + rng.uniform(0, 8) * flutter)
    return istft(spectrum * shape * amplitude(moving), white.shape[0], HALF_OVERLAP)


def _rumble(rng: Draws, white: Array, talkers: Array) -> Array:
    """Engines, ventilation and wind: most of the power lies below the voice."""
    corner, order = rng.log_uniform(20, 300), rng.uniform(0.9, 3)
    hiss = amplitude(rng.uniform(-70, -30))
    deep = filtered(white, (low_pass(POINTS, corner, order) + hiss) * colour(rng, POINTS, 5))
    gusts = rng.curve(seconds(white.shape[0]) * rng.log_uniform(0.3, 6))
    return deep * amplitude(10 * rng.uniform() ** 2 * gusts)


def _hum(rng: Draws, white: Array, talkers: Array) -> Array:
    """Mains, fans and motors: uneven harmonics of a pitch that holds or drifts, over hiss."""
    drift = rng.chance(0.5) * rng.log_uniform(0.003, 0.2)
    pitch = rng.log_uniform(25, 450) * jnp.exp(drift * rng.curve(0.5 * seconds(white.shape[0])))
    corner, order = rng.log_uniform(100, 3000), rng.uniform(0.5, 2.5)
    uneven = amplitude(12 * rng.curve(hertz(POINTS) / 130))
    response = low_pass(POINTS, corner, order) * colour(rng, POINTS, 8) * uneven
    hiss = filtered(white, low_pass(POINTS, corner, 0.7) * colour(rng, POINTS, 6))
    return filtered(buzz(pitch), response) + amplitude(rng.uniform(-30, 8)) * hiss


def _buzz(rng: Draws, white: Array, talkers: Array) -> Array:
    """Ground loops and dimmers: every harmonic of the mains or of twice it, at any phases."""
    samples = white.shape[0]
    mains = jnp.array([50.0, 60, 100, 120])[rng.uniform(0, 4).astype(jnp.int32)]
    drift = rng.log_uniform(1e-4, 0.015) * rng.curve(seconds(samples) * rng.log_uniform(0.05, 0.5))
    number = hertz(samples // 2 + 1) / mains
    nearest = jnp.round(number).astype(jnp.int32)
    uneven = amplitude(10 * rng.uniform() ** 2 * white[nearest + 200])
    hollow = jnp.where(rng.chance(0.25) & (nearest % 2 == 0), 0.15, 1)
    turn = jnp.exp(1j * np.pi * rng.chance(0.7) * white[nearest])
    response = jnp.maximum(number, 1) ** -rng.uniform(0.1, 1.4) * uneven * hollow * turn
    response *= low_pass(len(number), rng.log_uniform(600, 16_000), 8)
    return jnp.fft.irfft(jnp.fft.rfft(buzz(mains * jnp.exp(drift))) * response, samples)


def _whistle(rng: Draws, white: Array, talkers: Array) -> Array:
    """Sirens, brakes and alarms: high tones that glide or beep."""
    samples = white.shape[0]
    event, age = rhythm(rng, samples, rng.log_uniform(0.06, 1), rng.uniform(0.4, 1))
    glide = rng.chance(0.7) * rng.curve(seconds(samples) * rng.log_uniform(0.4, 20))
    pitch = rng.log_uniform(450, 4500) * jnp.exp(rng.uniform(0, 0.4) * glide)
    gate = jnp.clip(200 * jnp.minimum(age, rng.log_uniform(0.04, 1.5) - age), 0, 1)
    tone = filtered(buzz(pitch), low_pass(POINTS, pitch[0], rng.uniform(0.5, 4)))
    return echo(rng, tone * gate * amplitude(rng.uniform(-6, 0, 64))[event], white, 0.7)


def _clatter(rng: Draws, white: Array, talkers: Array) -> Array:
    """Dishes, steps, keys and clicks: a few objects struck at random times."""
    samples = white.shape[0]
    total = jnp.zeros(samples)
    for index in range(3):
        sound = knock(rng, jnp.roll(white, 5000 * index))
        event, age = rhythm(rng, samples, rng.log_uniform(0.05, 0.4), rng.uniform(0.1, 0.8), 1)
        speed = jnp.exp(rng.uniform(0, 0.5) * rng.uniform(-1, 0, 64))
        force = amplitude(rng.uniform(-22, 0, 64) + rng.uniform(-10, 0))
        total += force[event] * play(sound, age * speed[event])
    return echo(rng, total, white, 0.7)


def _part(rng: Draws, samples: int, beat: Array, voices: int) -> Array:
    """One instrument playing a melody or chords, plucked or swelling, with vibrato."""
    sound, attack, hold = note(rng), rng.log_uniform(0.002, 0.08), rng.log_uniform(0.08, 4)
    wobble = jnp.sin(seconds(samples) * rng.uniform(25, 45))
    vibrato = rng.chance(0.35) * rng.uniform(0, 6e-4) * wobble
    total = jnp.zeros(samples)
    for voice in range(voices):
        event, age = rhythm(rng, samples, beat, rng.uniform(0.15, 1))
        envelope = jnp.clip(jnp.minimum(age / attack, 30 * (hold - age)), 0, 1)
        force = amplitude(rng.uniform(-8, 0, 64)) * rng.chance(0.7 if voice else 1)
        total += force[event] * envelope * play(sound, melody(rng)[event] * (age + vibrato))
    return unit(total)


def _tune(rng: Draws, white: Array, talkers: Array) -> Array:
    """A ringtone or a solo instrument."""
    return echo(rng, _part(rng, white.shape[0], rng.log_uniform(0.07, 0.5), 4), white, 0.6)


def _band(rng: Draws, white: Array, talkers: Array) -> Array:
    """Chords, a second part, two drums and a singer, on one beat."""
    samples, beat = white.shape[0], rng.log_uniform(0.11, 0.35)
    parts = [_part(rng, samples, 2 * beat, 3), _part(rng, samples, beat, 2)]
    for index in range(2):
        _, age = rhythm(rng, samples, beat, rng.uniform(0.25, 1))
        drum = unit(play(knock(rng, jnp.roll(white, 5000 * index)), age))
        parts.append(0.6 * rng.chance(0.65) * drum)
    talker = talkers[rng.uniform(0, talkers.shape[0]).astype(jnp.int32)]
    parts.append(1.5 * rng.chance(0.65) * vocode(rng, talker, song(rng, samples, beat)))
    return echo(rng, amplitude(rng.uniform(-10, 0, 5)) @ jnp.stack(parts), white, 0.6)


def _babble(rng: Draws, white: Array, talkers: Array) -> Array:
    """Three talkers or dozens, some nearer than others; at times pitched up, like children."""
    samples, rank = white.shape[0], jnp.arange(1, CROWD + 1)
    count = rng.log_uniform(3, 1.4 * CROWD)
    weights = (rank <= count) * rank ** -rng.uniform(0, 0.6)
    shifts = rng.uniform(0, samples, CROWD).astype(jnp.int32)

    def join(index: Array, crowd: Array) -> Array:
        return crowd + weights[index] * jnp.roll(talkers[index % talkers.shape[0]], shifts[index])

    crowd = jax.lax.fori_loop(0, CROWD, join, jnp.zeros(samples))
    raised = interpolate(crowd, jnp.arange(samples) * rng.uniform(1.1, 1.6))
    crowd = jnp.where(rng.chance(0.15), raised, crowd + rng.chance(0.2) * raised)
    crowd = echo(rng, crowd, white, 0.6 + 2 / count)
    # From afar: more echoes, and less treble.
    far = echo(rng, jnp.roll(crowd, samples // 3) + crowd, white[::-1], 1)
    far = filtered(far, low_pass(POINTS, rng.log_uniform(600, 4000), rng.uniform(0.3, 1.5)))
    return jnp.where(rng.chance(0.4), far, crowd)


def _hiss(rng: Draws, white: Array, talkers: Array) -> Array:
    """Amplifiers, steam and insects: most of the power lies above the voice, with a few tones."""
    time = seconds(white.shape[0])
    response = low_pass(POINTS, rng.log_uniform(500, 7000), -rng.uniform(0, 2.5))
    hiss = filtered(white, response * colour(rng, POINTS, rng.uniform(0, 10)))
    drift = rng.log_uniform(1e-3, 30) * rng.curve(time * rng.log_uniform(0.3, 3))
    phases = 2 * np.pi * ((rng.uniform(1000, 7900, 3, 1) * time + drift) % 1)
    tones = (rng.chance(0.3, 3) * amplitude(rng.uniform(-20, 20, 3))) @ jnp.sin(phases)
    pulse = rng.chance(0.15) * rng.uniform(3, 15) * jnp.sin(time * rng.log_uniform(20, 300))
    return (hiss + tones) * amplitude(pulse)


def _crackle(rng: Draws, white: Array, talkers: Array) -> Array:
    """Rain, fire, paper and old records: pops of very uneven size, from a few to a shower."""
    samples = white.shape[0]
    surge = amplitude(rng.uniform(0, 20) * rng.curve(seconds(samples) * rng.log_uniform(0.5, 10)))
    total = amplitude(rng.uniform(-35, 0)) * filtered(white, colour(rng, POINTS, 12))
    for index in range(1, 3):
        chances, sizes, signs = (jnp.roll(white, 997 * index * k) for k in (1, 3, 7))
        struck = jnp.abs(chances) < surge * rng.log_uniform(2, 1500) / RATE
        pops = struck * jnp.sign(signs) * (jnp.abs(sizes) + 0.003) ** -rng.uniform(0.3, 0.9)
        ring = jnp.fft.rfft(signs * jnp.exp(-seconds(samples) * rng.log_uniform(150, 6000)))
        shape = colour(rng, POINTS, 14) * low_pass(POINTS, rng.log_uniform(60, 3000), -1)
        heard = jnp.fft.rfft(pops) * ring * spread(shape, len(ring))
        total += amplitude(rng.uniform(-12, 0)) * unit(jnp.fft.irfft(heard, samples))
    return total


def _chirps(rng: Draws, white: Array, talkers: Array) -> Array:
    """Birds and squeaks: short, steep sweeps that repeat in phrases."""
    samples = white.shape[0]
    time, total = seconds(samples), jnp.zeros(samples)
    for _ in range(2):
        beat = rng.log_uniform(0.04, 0.5)
        event, age = rhythm(rng, samples, beat, rng.uniform(0.5, 1), rng.uniform(0, 0.5))
        through = jnp.minimum(age / (beat * rng.uniform(0.3, 0.95)), 1)
        sweep = rng.uniform(0.03, 0.45) * rng.curve(through * rng.uniform(0.7, 3))
        trill = rng.chance(0.3) * rng.uniform(0, 0.1) * jnp.sin(time * rng.log_uniform(150, 900))
        steps = rng.uniform(0, 0.25) * rng.uniform(-1, 1, 64)[event]
        pitch = rng.log_uniform(1500, 6500) * jnp.exp(sweep + trill + steps)
        phase = 2 * np.pi * (jnp.cumsum(pitch / RATE) % 1)
        overtone = amplitude(rng.uniform(-40, -5)) * (pitch < RATE / 4) * jnp.sin(2 * phase)
        phrase = amplitude(rng.uniform(0, 25) * (rng.curve(time * rng.log_uniform(0.6, 3)) - 0.5))
        total += phrase * jnp.sin(np.pi * through) * (jnp.sin(phase) + overtone)
    air = amplitude(rng.uniform(-45, -10)) * filtered(white, colour(rng, POINTS, 12))
    return unit(echo(rng, total, white, 0.8)) + air


def _bursts(rng: Draws, white: Array, talkers: Array) -> Array:
    """Doors, cloth, scraping and gusts on the microphone: puffs of noise, each its own colour."""
    samples, total = white.shape[0], jnp.zeros_like(white)
    for index in range(3):
        beat = rng.log_uniform(0.1, 0.8)
        event, age = rhythm(rng, samples, beat, rng.uniform(0.15, 0.7), 1)
        attack, decay = rng.log_uniform(0.002, 0.2), rng.log_uniform(0.02, 0.6)
        envelope = jnp.minimum(age / attack, 1) * jnp.exp(-age / decay)
        rough = rng.uniform(0, 8) * rng.curve(seconds(samples) * rng.log_uniform(8, 60))
        tilt = low_pass(POINTS, rng.log_uniform(80, 6000), rng.uniform(-0.7, 1.8))
        puff = filtered(jnp.roll(white, 5000 * index), tilt * colour(rng, POINTS, 16))
        total += puff * envelope * amplitude(rng.uniform(-18, 0, 64)[event] + rough)
    return echo(rng, total, white, 0.5)


_SOURCES = {
    "texture": (_texture, 0.16),
    "rumble": (_rumble, 0.055),
    "hum": (_hum, 0.03),
    "buzz": (_buzz, 0.05),
    "whistle": (_whistle, 0.02),
    "clatter": (_clatter, 0.085),
    "hiss": (_hiss, 0.04),
    "crackle": (_crackle, 0.045),
    "chirps": (_chirps, 0.035),
    "bursts": (_bursts, 0.045),
    "tune": (_tune, 0.08),
    "band": (_band, 0.105),
    "babble": (_babble, 0.25),
}
SHARES = np.array([share for _, share in _SOURCES.values()])
VOCAL = ("band", "babble")
KINDS = tuple(_SOURCES)


def generate_noise(
    key: Array, talkers: Float[ArrayLike, "talkers samples"], *, kind: str | None = None
) -> Float[Array, " samples"]:
    """Generate one noise of the kind that training hears.

    Args:
        key: A JAX random key.
        talkers: Clean speech at 16 kHz, of shape `[talkers, samples]`. It sets the noise's length,
            and supplies the voices of babble.
        kind: A kind from the training reference, such as "babble", or None to draw one. Under
            `jax.vmap` name a kind, since a drawn one would compute every kind for each noise.

    Returns:
        A noise with an RMS of one, of shape `[samples]`.
    """
    if kind not in (None, *KINDS):
        raise InputError(f"no noise is called {kind!r}; choose from {', '.join(KINDS)}")
    return _generate(key, talkers, -1 if kind is None else KINDS.index(kind))


def generate_noises(
    keys: Array, talkers: Float[Array, "talkers samples"], kind: Array
) -> Float[Array, "keys samples"]:
    """A batch of noises of `KINDS[kind]`. Only that kind is computed."""
    return jax.lax.map(lambda key: _generate(key, talkers, kind), keys)


@jax.jit
def _generate(key: Array, talkers: Array, kind: Array) -> Array:
    choice, details, hiss = jax.random.split(key, 3)
    white = jax.random.uniform(hiss, talkers.shape[1:], minval=-1)
    drawn = jax.random.choice(choice, len(KINDS), p=SHARES.astype(np.float32))
    rng = Draws(details, 6144)
    branches = [partial(source, copy(rng), white, talkers) for source, _ in _SOURCES.values()]
    return unit(jax.lax.switch(jnp.where(kind < 0, drawn, kind), branches))
