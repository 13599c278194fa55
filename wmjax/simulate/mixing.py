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
from wmjax.simulate.rooms import EARLY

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
        styles: The speech is sung, held, shouted, laughed or whispered.
        turns: A second talker takes over, up to 25 dB louder or quieter. Both are kept.
        overlap: A second talker speaks throughout, up to 15 dB quieter. Both are kept.
        pauses: The speech stops for up to three quarters of the time. Like `turns`, this is
            the share for 3 s, and is larger in a long mixture.
        distant: The whole mixture lies 4 to 26 dB below the level of the recording's speech.
        low_snr: The SNR is drawn from -5 to 10 dB, and otherwise from -5 to 30.
        faint: The SNR rises by 12 to 28 dB.
        noiseless: There is no noise. In a room that is twice as likely.
        speechless: There is no speech.
        crowds: A mixture without speech has a crowd, below the level of the recording's speech.
        infrasound: Rumble below the voice is added, up to 10 dB stronger than it.
        clipping: Up to 14% of the samples are clipped.
        thumps: There is one knock or bang, with up to 12 dB more energy than all the rest.
        steps: The whole recording's gain jumps, by up to 40 dB.
        microphones: The mixture is heard through a poor microphone or a telephone.
        rivals: For a network that keeps one voice: there is an interferer, to be removed.
        bare: A mixture with an interferer has no noise and no room.
        quiet: Takes the place of `noiseless` for a network that keeps one voice. If it is low,
            the network takes a lone talker in quiet for one of a pair, and may erase them.
        absent: A mixture with one talker comes with the enrolment of somebody else.
        sample_rooms: The enrolment is in a room.
        sample_microphones: The enrolment has a poor microphone.
        alike: The interferer is chosen among six as the one nearest to the target in pitch.
    """

    rooms: float = 0.3
    styles: float = 0.11
    turns: float = 0.08
    overlap: float = 0.12
    pauses: float = 0.15
    distant: float = 0.12
    low_snr: float = 0.55
    faint: float = 0.12
    noiseless: float = 0.05
    speechless: float = 0.06
    crowds: float = 0.6
    infrasound: float = 0.15
    clipping: float = 0.07
    thumps: float = 0.03
    steps: float = 0.03
    microphones: float = 0.0
    rivals: float = 0.76
    bare: float = 0.6
    quiet: float = 0.55
    absent: float = 0.06
    sample_rooms: float = 0.5
    sample_microphones: float = 0.25
    alike: float = 0.3


DRY = MixtureConfig(
    **dict.fromkeys(vars(MixtureConfig()), 0.0) | {"low_snr": 0.6, "noiseless": 0.08}
)
"""One talker, close to the microphone: all that the matching methods are meant for."""


class Mixture(NamedTuple):
    clean: Float[Array, "... samples"]
    noisy: Float[Array, "*mixtures samples"]


class Sources(NamedTuple):
    """What a mixture is made of.

    Attributes:
        speech: At the level of the recording's speech, a talker has an RMS of one.
        responses: Each talker's place in one room, which `MixtureConfig.rooms` may leave unused.
        snr: In dB, against that level. In a room it is 3 dB more.
        alone: The mixture is a whole recording. Otherwise it may be a quiet part of one.
    """

    speech: Float[Array, "talkers samples"]
    noises: Float[Array, "layers samples"]
    responses: Float[Array, "talkers taps"]
    snr: ArrayLike
    alone: ArrayLike = np.True_


@jax.jit
def mix(key: Array, sources: Sources, config: MixtureConfig = DRY) -> Mixture:
    """Return each talker's target, and the noisy signal. The recording's RMS is within 4 dB of one.

    Each source gets its own colouring, and some mixtures lose their high or low frequencies.
    """
    details, rumble = jax.random.split(key)
    rng, (speech, noises, responses, snr, alone) = Draws(details, 2048), sources
    samples = speech.shape[1]
    bins = samples // 2 + 1
    top = low_pass(POINTS, rng.uniform(3400, 7800), 24)
    bottom = low_pass(POINTS, rng.log_uniform(60, 350), -3)
    channel = jnp.where(rng.chance(0.1), top, 1) * jnp.where(rng.chance(0.12), bottom, 1)
    channel = jnp.where(rng.chance(config.microphones), poor_microphone(rng), channel)

    dry = jnp.stack([_coloured(rng, talker, channel, 7) for talker in speech])
    reverberant = rng.chance(config.rooms)
    clean, heard = (
        jnp.where(reverberant, dry * jnp.fft.rfft(taps, samples), dry)
        for taps in (responses[:, :EARLY], responses)
    )
    levels = safe.root(jnp.mean(speech**2, 1))
    gains = (levels * jax.vmap(_inverse_rms)(heard))[:, None]
    clean, heard = gains * clean, (gains * heard).sum(0)

    noiseless = rng.chance(config.noiseless * (1 + reverberant)) & speech.any()
    noise = _scene(rng, noises, channel, 7) * amplitude(-3 * reverberant - snr)
    deep = jax.random.normal(rumble, (bins,), jnp.complex64)
    deep *= low_pass(bins, rng.log_uniform(6, 40), rng.uniform(2, 4))
    deep *= _inverse_rms(deep) * rng.chance(config.infrasound) * amplitude(rng.uniform(-15, 10))
    elsewhere = ~jnp.asarray(alone) * jnp.maximum(1 - jnp.sum(levels**2), 0)
    return _levelled(rng, clean, heard + ~noiseless * (noise + deep), samples, elsewhere)


@jax.jit
def mix_high_band(
    key: Array, speech: Float[Array, " samples"], noises: Float[Array, "layers samples"]
) -> Mixture:
    """Speech at 48 kHz as the high band's network meets it: enhanced below 8 kHz, noisy above.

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


def _levelled(
    rng: Draws, clean: Array, noisy: Array, samples: int, elsewhere: ArrayLike = 0.0
) -> Mixture:
    """`elsewhere` is the power by which the rest of the recording exceeds this mixture."""
    rms = safe.root((power(noisy).mean() + elsewhere) / samples)
    level = safe.divide(amplitude(rng.uniform(-4, 4)), rms)
    return Mixture(*(level * jnp.fft.irfft(each, samples) for each in (clean, noisy)))


def _inverse_rms(spectrum: Array) -> Array:
    return safe.divide(1.0, safe.root(power(spectrum).mean()))
