"""Scenes of one or two talkers, each with an enrolment of the voice to keep."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.errors import InputError
from wmjax.signal.stft import RATE
from wmjax.simulate import cuts
from wmjax.simulate.acoustics import amplitude
from wmjax.simulate.dataset import MixtureDataset
from wmjax.simulate.draws import Draws
from wmjax.simulate.faults import with_faults
from wmjax.simulate.mixing import Mixture, MixtureConfig, Sources, mix
from wmjax.simulate.speech import SAMPLES, TRAINING, VALIDATION, Recording, Speakers

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float, Int

    from wmjax.simulate.bank import Bank
    from wmjax.simulate.speech import Audio

# The dB by which the SNR rises behind an enrolment, and behind two talkers.
_ENROLMENT_LIFT, _PAIR_LIFT = 13.0, 7.0
_CANDIDATES = 6
_ENROLLABLE = 2 * SAMPLES * 7 // 6


class Extraction(NamedTuple):
    """A mixture whose `clean` is the talker of `enrolment`, and silent if that talker is absent."""

    clean: Float[ArrayLike, "*mixtures samples"]
    noisy: Float[ArrayLike, "*mixtures samples"]
    enrolment: Float[ArrayLike, "*mixtures piece"]
    overlapped: Bool[ArrayLike, "*mixtures"]


class TalkerDataset(MixtureDataset):
    """Mixtures for target speaker extraction, each with an enrolment of the talker to keep.

    Args:
        sentences: Clean 16 kHz mono of shape `[samples]`, each with its speaker. At least three
            speakers must have 7.2 s of speech, and those with less are passed over.
        recorded: Recorded noises, as for `MixtureDataset`.
        seed: Chooses the mixtures and the held-out speakers.
        rooms: Impulse responses, as for `MixtureDataset`.
    """

    def __init__(
        self,
        sentences: Iterable[tuple[Audio, str]],
        recorded: Sequence[np.ndarray] = (),
        seed: int = 0,
        rooms: Sequence[np.ndarray] = (),
    ) -> None:
        super().__init__(sentences, recorded, seed, rooms=rooms)
        self.scene = one_voice

    def _split(self, recordings: list[Recording], seed: int) -> Speakers:
        totals: dict[str, int] = {}
        for audio, speaker in recordings:
            totals[speaker] = totals.get(speaker, 0) + len(audio)
        enough = {speaker for speaker, total in totals.items() if total >= _ENROLLABLE}
        if len(enough) < 3:
            seconds = _ENROLLABLE / RATE
            raise InputError(f"needs three speakers or more, with {seconds:.1f} s of speech each")
        # By duration, a few long readers would be most of the voices.
        speakers = Speakers((x for x in recordings if x.speaker in enough), seed, balanced=True)
        if len(speakers.parts[VALIDATION]) < 2:  # A held-out speaker needs an interferer.
            speakers.parts[VALIDATION] += speakers.parts[TRAINING]
        return speakers


def one_voice(
    bank: Bank, key: Array, number: ArrayLike, config: MixtureConfig, pieces: int
) -> tuple[Extraction, Array]:
    """A talker to keep, with an enrolment that has its own channel, room and noise.

    Two numbers in a row share a scene of two talkers, once with each as the target, so that
    the two examples differ in nothing but the enrolment.
    """
    scene, own = jnp.divmod(number, 2)
    choices, acoustics, elsewhere, faults = jax.random.split(jax.random.fold_in(key, scene), 4)
    shared, samples = Draws(choices, 256), pieces * SAMPLES
    rows = _pair(shared, bank, shared.chance(config.alike))
    talkers, enrolments = map(
        jnp.stack, zip(*(cuts.spoken(shared, bank, row, samples) for row in rows), strict=True)
    )
    overlapped = shared.chance(config.rivals)
    bare = overlapped & shared.chance(config.bare)
    both = talkers * jnp.where(shared.chance(config.turns), cuts.turns(shared, samples), 1)
    both *= amplitude(shared.uniform(-3, 3, 2).sum() * np.array([[1], [-1]]))

    # A lone talker's two examples have nothing in common.
    choices, acoustics = (jax.random.fold_in(x, ~overlapped * own) for x in (choices, acoustics))
    rng = Draws(choices, 256)
    absent, styled, faint = (
        ~overlapped & rng.chance(x) for x in (config.absent, config.styles, config.faint)
    )
    lone = cuts.in_style(rng, bank, talkers[own], styled) * (jnp.arange(2) == own)[:, None]
    lone *= jnp.where(rng.chance(1 - (1 - config.pauses) ** pieces), cuts.pause(rng, samples), 1)
    lone *= ~rng.chance(config.speechless)
    snr = (
        cuts.snr(rng, config)
        + _PAIR_LIFT * overlapped
        + cuts.STYLE_LIFT * styled
        + faint * rng.uniform(12, 28)
    )
    sources = Sources(
        jnp.where(overlapped, both, lone),
        cuts.noise_layers(rng, bank, pieces),
        cuts.room(rng, bank),
        snr,
    )
    here: dict[str, Any] = {
        "rooms": ~bare * config.rooms,
        "noiseless": jnp.maximum(bare, config.quiet),
    }
    clean, noisy = mix(acoustics, sources, dataclasses.replace(config, **here))
    level = amplitude(-(rng.chance(config.distant) * rng.uniform(4, 26)))
    mixture = Mixture(level * clean[own] * ~absent, level * noisy)
    mixture = with_faults(faults, mixture, config, ~overlapped & rng.chance(config.clipping))

    there = dataclasses.replace(
        config,
        rooms=config.sample_rooms,
        microphones=config.sample_microphones,
        noiseless=0.4,
    )
    snr = rng.uniform(-5, 30) + _ENROLMENT_LIFT
    sources = Sources(
        enrolments[own ^ absent][None],
        cuts.noise_layers(rng, bank, 1),
        cuts.room(rng, bank)[:1],
        snr,
    )
    enrolment = mix(jax.random.fold_in(elsewhere, own), sources, there).noisy
    return Extraction(*mixture, enrolment, overlapped), bank.shelves.speech.speaker[rows[own]]


def _pair(rng: Draws, bank: Bank, alike: Array) -> Int[Array, " 2"]:
    """The rows of two speakers. If they are `alike`, the second is the nearest in pitch of six."""
    audio, _, speaker, octave = bank.shelves.speech
    first = bank.choose(rng, audio)
    others = bank.choose(rng, audio, _CANDIDATES, allowed=speaker != speaker[first])
    return jnp.stack([first, others[alike * jnp.argmin(abs(octave[others] - octave[first]))]])
