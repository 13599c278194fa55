"""Mixing speech with noise, through random rooms and channels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.signal import safe
from wmjax.signal.stft import power
from wmjax.simulate.acoustics import (
    POINTS,
    amplitude,
    colour,
    low_pass,
    poor_microphone,
    seconds,
    spread,
)
from wmjax.simulate.draws import Draws
from wmjax.simulate.rooms import EARLY, draw_room, impulse_response

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

LAYERS = 3
"""A mixture's noise is a scene of this many sources: one in front, the others behind it."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class MixtureConfig:
    """What training hears. Each number is a share of the mixtures.

    Attributes:
        rooms: The speech is in a room, whose late reverberation counts as noise.
        styles: It is sung, held, shouted, laughed or whispered.
        turns: A second talker takes over, up to 25 dB louder or quieter. Both are kept.
        low_snr: The SNR is drawn from -5 to 10 dB, and otherwise from -5 to 30.
        noiseless: There is no noise. In a room that is twice as likely.
        speechless: There is no speech.
        infrasound: Rumble below the voice is added, up to 10 dB stronger than it.
        steps: The whole recording's gain jumps, by up to 40 dB.
        microphones: It is heard through a `poor_microphone`.
        rivals: For a network that keeps one voice: there is a second talker, to be removed.
        bare: Of those with a second talker, there is nothing else: no noise and no room.
        quiet: Its `noiseless`. If this is low, it takes a lone talker in quiet for half of a pair,
            and may erase them.
        absent: Of those with one talker, the sample is of somebody else.
        sample_rooms: The sample is in a room.
        sample_microphones: It has a poor microphone.
        alike: The second talker is the nearest in pitch of six.
    """

    rooms: float = 0.35
    styles: float = 0.12
    turns: float = 0.15
    low_snr: float = 0.4
    noiseless: float = 0.08
    speechless: float = 0.015
    infrasound: float = 0.15
    steps: float = 0.0
    microphones: float = 0.0
    rivals: float = 0.76
    bare: float = 0.6
    quiet: float = 0.55
    absent: float = 0.06
    sample_rooms: float = 0.5
    sample_microphones: float = 0.25
    alike: float = 0.3


DRY = MixtureConfig(rooms=0.0, styles=0.0, turns=0.0, low_snr=0.6, speechless=0.0, infrasound=0.0)
"""One talker, close to the microphone: all that the matching methods are meant for."""


class Mixture(NamedTuple):
    clean: Float[Array, "... samples"]
    noisy: Float[Array, "*mixtures samples"]


@jax.jit
def mix(
    key: Array,
    speech: Float[Array, "*talkers samples"],
    noises: Float[Array, "layers samples"],
    config: MixtureConfig = DRY,
    lift: ArrayLike = 0.0,
    response: Float[Array, " taps"] | None = None,
) -> Mixture:
    """Mix at an SNR of -5 to 30 dB, plus `lift`, and 3 dB more in a room.

    `response` stands in for a generated room. The noisy signal's RMS is within 4 dB of one.
    Each source gets its own colouring, and some mixtures lose their high or low frequencies.
    Two talkers are up to 12 dB apart and stand at different places; `clean` then holds each.
    """
    details, reflections, rumble = jax.random.split(key, 3)
    rng, samples = Draws(details, 2048), speech.shape[-1]
    bins = samples // 2 + 1
    top = low_pass(POINTS, rng.uniform(3400, 7800), 24)
    bottom = low_pass(POINTS, rng.log_uniform(60, 350), -3)
    channel = jnp.where(rng.chance(0.1), top, 1) * jnp.where(rng.chance(0.12), bottom, 1)
    device = Draws(jax.random.fold_in(details, 1), 256)
    channel = jnp.where(device.chance(config.microphones), poor_microphone(device), channel)
    dry = jnp.stack([_coloured(rng, talker, channel, 7) for talker in jnp.atleast_2d(speech)])
    room, reverberant = draw_room(rng), rng.chance(config.rooms)

    def in_room(talker: Array, key: Array) -> tuple[Array, Array]:
        taps = impulse_response(key, room) if response is None else response
        early, whole = (talker * jnp.fft.rfft(h, samples) for h in (taps[:EARLY], taps))
        return early * _inverse_rms(whole), whole * _inverse_rms(whole)

    places = jnp.stack([reflections, jax.random.fold_in(reflections, 1)])[: len(dry)]
    clean, heard = jax.lax.cond(reverberant, jax.vmap(in_room), lambda x, _: (x, x), dry, places)
    if speech.ndim > 1:
        gains = amplitude(rng.uniform(-3, 3, 2).sum() * np.array([[1], [-1]]))
        clean, heard = gains * clean, (gains * heard).sum(0)
    else:
        clean, heard = clean[0], heard[0]
    snr = jnp.where(rng.chance(config.low_snr), rng.uniform(-5, 10), rng.uniform(-5, 30))
    noiseless = rng.chance(config.noiseless * (1 + reverberant)) & speech.any()
    noise = _scene(rng, noises, channel, 7) * amplitude(-snr - lift - 3 * reverberant)
    deep = jax.random.normal(rumble, (bins,), jnp.complex64)
    deep *= low_pass(bins, rng.log_uniform(6, 40), rng.uniform(2, 4))
    deep *= _inverse_rms(deep) * rng.chance(config.infrasound) * amplitude(rng.uniform(-15, 10))
    return _levelled(rng, clean, heard + ~noiseless * (noise + deep), samples)


@jax.jit
def mix_treble(
    key: Array, speech: Float[Array, " samples"], noises: Float[Array, "layers samples"]
) -> Mixture:
    """Speech at 48 kHz as the treble network meets it: enhanced below 8 kHz, and noisy above.

    The noises are played three times as fast as they were made. The SNR above 8 kHz is -32 to
    20 dB, or there is no noise.
    """
    details, steady = jax.random.split(key)
    rng, samples = Draws(details, 2048), speech.shape[0]
    # These responses are drawn for 16 kHz, so each frequency stands for three times itself.
    channel = jnp.where(rng.chance(0.25), low_pass(POINTS, rng.uniform(3400, 7400), 30), 1)
    high = spread(low_pass(POINTS, 2550, -40), samples // 2 + 1)
    shelf = 1 + low_pass(POINTS, rng.uniform(1500, 4000), -3) * (rng.log_uniform(0.4, 4) - 1)
    clean = _coloured(rng, speech, channel * shelf, 8)
    coded = jnp.where(rng.chance(0.3), low_pass(POINTS, rng.uniform(4000, 7400), 60), 1)
    noise = _scene(rng, noises, channel * coded, 14)
    noise *= _inverse_rms(high * noise)
    # Steady hiss, and the whine of coils and screens, are the usual noises up here.
    hiss = _coloured(rng, jax.random.normal(steady, (samples,)), channel * coded, 10)
    tones = jnp.sin(2 * np.pi * (rng.uniform(2600, 7000, 4, 1) * seconds(samples) % 1))
    whine = jnp.fft.rfft((rng.chance(0.55, 4) * amplitude(rng.uniform(-15, 0, 4))) @ tones)
    for source, share in ((hiss, 0.4), (whine, 0.25)):
        noise += source * _inverse_rms(source) * rng.chance(share) * amplitude(rng.uniform(-5, 25))
    ratio = _inverse_rms(high * noise) * safe.root(power(high * clean).mean() + 1e-5)
    noise *= ratio * amplitude(rng.uniform(-20, 32)) * rng.chance(0.9)
    left = rng.chance(0.7) * jnp.minimum(_inverse_rms(noise) * amplitude(rng.uniform(-45, -20)), 1)
    # At low SNRs, enhancement dulls the speech below 8 kHz.
    dulled = 1 - rng.chance(0.3) * rng.uniform(0, 0.7) * low_pass(len(high), 1200, -2)
    noisy = high * (clean + noise) + (1 - high) * (dulled * clean + left * noise)
    return _levelled(rng, clean, noisy, samples)


def _coloured(rng: Draws, source: Array, channel: Array, depth: float) -> Array:
    """A source's spectrum through the channel and a colouring of its own, with an RMS of one."""
    spectrum = jnp.fft.rfft(source)
    spectrum *= spread(channel * colour(rng, POINTS, rng.uniform(0, depth)), len(spectrum))
    return spectrum * _inverse_rms(spectrum)


def _scene(rng: Draws, noises: Array, channel: Array, depth: float) -> Array:
    layers = len(noises) - 1
    weights = jnp.append(1, rng.chance(0.55, layers) * amplitude(rng.uniform(-22, 0, layers)))
    scene = weights @ jnp.stack([_coloured(rng, noise, channel, depth) for noise in noises])
    return scene * _inverse_rms(scene)


def _levelled(rng: Draws, clean: Array, noisy: Array, samples: int) -> Mixture:
    clean, noisy = jnp.fft.irfft(clean, samples), jnp.fft.irfft(noisy, samples)
    level = safe.divide(amplitude(rng.uniform(-4, 4)), safe.root(jnp.mean(noisy**2)))
    return Mixture(level * clean, level * noisy)


def _inverse_rms(spectrum: Array) -> Array:
    return safe.divide(1.0, safe.root(power(spectrum).mean()))
