"""The seeded noise generator. Nothing in it comes from a recording of noise."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.errors import InputError
from wmjax.signal import mel, safe
from wmjax.signal.stft import Grid, istft, power, stft
from wmjax.simulate.acoustics import (
    POINTS,
    amplitude,
    colour,
    hertz,
    low_pass,
    room,
    seconds,
    spread,
    unit,
)
from wmjax.simulate.dice import Dice, interpolate
from wmjax.simulate.instruments import buzz, knock, melody, note, play, rhythm

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

_GRID = Grid(512, 256, 512)
CROWD = 20
"""The most talkers that babble holds."""


def _filter(audio: Array, response: Float[Array, " points"]) -> Array:
    spectrum = jnp.fft.rfft(audio)
    return unit(jnp.fft.irfft(spectrum * spread(response, spectrum.shape[0]), audio.shape[0]))


def _texture(dice: Dice, white: Array, talkers: Array) -> Array:
    """Coloured, resonant noise: steady, or swelling like traffic, or fluttering like machines."""
    spectrum = stft(white, _GRID)
    time = seconds(spectrum.shape[0]) * _GRID.hop
    tilt = low_pass(_GRID.bins, dice.log_uniform(60, 3000), dice.uniform(0, 1.6))
    ripple = 9 * dice.uniform() ** 2 * dice.curve(hertz(_GRID.bins) / dice.log_uniform(50, 400))
    shape = tilt * colour(dice, _GRID.bins, dice.uniform(0, 12)) * amplitude(ripple)
    octaves = jnp.log2(hertz(_GRID.bins) + 100)
    swells = sum(
        depth
        * dice.uniform() ** 2
        * dice.curve(time * dice.log_uniform(slowest, 5 * slowest))[:, None]
        * (dice.uniform() + dice.curve(octaves * dice.uniform(0.2, 1.5)))
        for slowest, depth in ((0.2, 12), (0.8, 9), (4, 7))
    )
    flutter = dice.chance(0.15) * jnp.sin(time * dice.log_uniform(6, 120))[:, None]
    moving = dice.chance(0.65) * (swells + dice.uniform(0, 8) * flutter)
    return istft(spectrum * shape * amplitude(moving), white.shape[0], _GRID)


def _rumble(dice: Dice, white: Array, talkers: Array) -> Array:
    """Engines, ventilation and wind: most of the power lies below the voice."""
    corner, order = dice.log_uniform(20, 300), dice.uniform(0.9, 3)
    hiss = amplitude(dice.uniform(-70, -30))
    deep = _filter(white, (low_pass(POINTS, corner, order) + hiss) * colour(dice, POINTS, 5))
    gusts = dice.curve(seconds(white.shape[0]) * dice.log_uniform(0.3, 6))
    return deep * amplitude(10 * dice.uniform() ** 2 * gusts)


def _hum(dice: Dice, white: Array, talkers: Array) -> Array:
    """Mains, fans and motors: uneven harmonics of a pitch that holds or drifts, over hiss."""
    drift = dice.chance(0.5) * dice.log_uniform(0.003, 0.2)
    pitch = dice.log_uniform(25, 450) * jnp.exp(drift * dice.curve(0.5 * seconds(white.shape[0])))
    corner, order = dice.log_uniform(100, 3000), dice.uniform(0.5, 2.5)
    uneven = amplitude(12 * dice.curve(hertz(POINTS) / 130))
    response = low_pass(POINTS, corner, order) * colour(dice, POINTS, 8) * uneven
    hiss = _filter(white, low_pass(POINTS, corner, 0.7) * colour(dice, POINTS, 6))
    return _filter(buzz(pitch), response) + amplitude(dice.uniform(-30, 8)) * hiss


def _whistle(dice: Dice, white: Array, talkers: Array) -> Array:
    """Birds, sirens, brakes and alarms: high tones that glide or beep."""
    samples = white.shape[0]
    event, age = rhythm(dice, samples, dice.log_uniform(0.06, 1), dice.uniform(0.4, 1))
    glide = dice.chance(0.7) * dice.curve(seconds(samples) * dice.log_uniform(0.4, 20))
    pitch = dice.log_uniform(450, 4500) * jnp.exp(dice.uniform(0, 0.4) * glide)
    gate = jnp.clip(200 * jnp.minimum(age, dice.log_uniform(0.04, 1.5) - age), 0, 1)
    tone = _filter(buzz(pitch), low_pass(POINTS, pitch[0], dice.uniform(0.5, 4)))
    return room(dice, tone * gate * amplitude(dice.uniform(-6, 0, 64))[event], white, 0.7)


def _clatter(dice: Dice, white: Array, talkers: Array) -> Array:
    """Dishes, steps, keys and clicks: a few objects struck at random times."""
    samples = white.shape[0]
    total = jnp.zeros(samples)
    for index in range(3):
        sound = knock(dice, jnp.roll(white, 5000 * index))
        event, age = rhythm(dice, samples, dice.log_uniform(0.05, 0.4), dice.uniform(0.1, 0.8), 1)
        speed = jnp.exp(dice.uniform(0, 0.5) * dice.uniform(-1, 0, 64))
        force = amplitude(dice.uniform(-22, 0, 64) + dice.uniform(-10, 0))
        total += force[event] * play(sound, age * speed[event])
    return room(dice, total, white, 0.7)


def _part(dice: Dice, samples: int, beat: Array, voices: int) -> Array:
    """One instrument playing a melody or chords, plucked or swelling, with vibrato."""
    sound, attack, hold = note(dice), dice.log_uniform(0.002, 0.08), dice.log_uniform(0.08, 4)
    wobble = jnp.sin(seconds(samples) * dice.uniform(25, 45))
    vibrato = dice.chance(0.35) * dice.uniform(0, 6e-4) * wobble
    total = jnp.zeros(samples)
    for voice in range(voices):
        event, age = rhythm(dice, samples, beat, dice.uniform(0.15, 1))
        envelope = jnp.clip(jnp.minimum(age / attack, 30 * (hold - age)), 0, 1)
        force = amplitude(dice.uniform(-8, 0, 64)) * dice.chance(0.7 if voice else 1)
        total += force[event] * envelope * play(sound, melody(dice)[event] * (age + vibrato))
    return unit(total)


def _tune(dice: Dice, white: Array, talkers: Array) -> Array:
    """A ringtone or a solo instrument."""
    return room(dice, _part(dice, white.shape[0], dice.log_uniform(0.07, 0.5), 4), white, 0.6)


def _singer(dice: Dice, talker: Array, beat: Array) -> Array:
    """Held notes with glides and vibrato, through the drawn-out vowels of a talker."""
    samples = talker.shape[0]
    time = seconds(samples)
    event, age = rhythm(dice, samples, beat, dice.uniform(0.3, 0.8))
    scoop = dice.uniform(-0.15, 0.08, 64)[event] * jnp.exp(-25 * age)
    vibrato = dice.uniform(0, 0.035) * jnp.sin(time * dice.uniform(28, 42))
    waver = 0.012 * dice.curve(12 * time)
    pitch = dice.log_uniform(400, 1100) * melody(dice)[event] * jnp.exp(scoop + vibrato + waver)
    bands = mel.mel_power(power(stft(talker, _GRID)), 24, _GRID) / mel.filterbank(24, _GRID).sum(1)
    slowed = jnp.arange(bands.shape[0]) * dice.uniform(0.1, 0.5) + bands.shape[0] / 3
    vowels = jax.vmap(interpolate, (1, None), 1)(safe.root(bands, 0.4), slowed)
    shaped = stft(buzz(pitch), _GRID) * (vowels @ mel.interpolation(24, _GRID))
    return unit(istft(shaped, samples, _GRID))


def _band(dice: Dice, white: Array, talkers: Array) -> Array:
    """Chords, a second part, two drums and a singer, on one beat."""
    samples, beat = white.shape[0], dice.log_uniform(0.11, 0.35)
    parts = [_part(dice, samples, 2 * beat, 3), _part(dice, samples, beat, 2)]
    for index in range(2):
        _, age = rhythm(dice, samples, beat, dice.uniform(0.25, 1))
        drum = unit(play(knock(dice, jnp.roll(white, 5000 * index)), age))
        parts.append(0.6 * dice.chance(0.65) * drum)
    talker = talkers[dice.uniform(0, talkers.shape[0]).astype(jnp.int32)]
    parts.append(1.5 * dice.chance(0.65) * _singer(dice, talker, beat))
    return room(dice, amplitude(dice.uniform(-10, 0, 5)) @ jnp.stack(parts), white, 0.6)


def _babble(dice: Dice, white: Array, talkers: Array) -> Array:
    """Three talkers or dozens, some nearer than others; at times pitched up, like children."""
    samples, rank = white.shape[0], jnp.arange(1, CROWD + 1)
    count = dice.log_uniform(3, 1.4 * CROWD)
    weights = (rank <= count) * rank ** -dice.uniform(0, 0.6)
    shifts = dice.uniform(0, samples, CROWD).astype(jnp.int32)

    def join(index: Array, crowd: Array) -> Array:
        return crowd + weights[index] * jnp.roll(talkers[index % talkers.shape[0]], shifts[index])

    crowd = jax.lax.fori_loop(0, CROWD, join, jnp.zeros(samples))
    raised = interpolate(crowd, jnp.arange(samples) * dice.uniform(1.1, 1.6))
    crowd = jnp.where(dice.chance(0.15), raised, crowd + dice.chance(0.2) * raised)
    crowd = room(dice, crowd, white, 0.6 + 2 / count)
    # From afar: more echoes, and less treble.
    far = room(dice, jnp.roll(crowd, samples // 3) + crowd, white[::-1], 1)
    far = _filter(far, low_pass(POINTS, dice.log_uniform(600, 4000), dice.uniform(0.3, 1.5)))
    return jnp.where(dice.chance(0.4), far, crowd)


_SOURCES = {
    "texture": (_texture, 0.2),
    "rumble": (_rumble, 0.07),
    "hum": (_hum, 0.05),
    "whistle": (_whistle, 0.03),
    "clatter": (_clatter, 0.13),
    "tune": (_tune, 0.11),
    "band": (_band, 0.13),
    "babble": (_babble, 0.28),
}
KINDS = tuple(_SOURCES)


def generate_noise(
    key: Array, talkers: Float[ArrayLike, "talkers samples"], *, kind: str | None = None
) -> Float[Array, " samples"]:
    """Make one noise with an RMS of one, as long as the clean `talkers` that babble is made of.

    `kind` is one of `KINDS`, or None to draw one. For many noises prefer `jax.lax.map` to
    `jax.vmap`, which would compute every kind for each.
    """
    if kind not in (None, *KINDS):
        raise InputError(f"no noise is called {kind!r}; choose from {', '.join(KINDS)}")
    return _generate(key, talkers, -1 if kind is None else KINDS.index(kind))


@jax.jit
def _generate(key: Array, talkers: Array, kind: Array) -> Array:
    choice, details, hiss = jax.random.split(key, 3)
    white = jax.random.uniform(hiss, talkers.shape[1:], minval=-1)
    sources, shares = zip(*_SOURCES.values(), strict=True)
    drawn = jax.random.choice(choice, len(sources), p=np.array(shares, np.float32))
    dice = Dice(details)
    branches = [partial(source, copy(dice), white, talkers) for source in sources]
    return unit(jax.lax.switch(jnp.where(kind < 0, drawn, kind), branches))
