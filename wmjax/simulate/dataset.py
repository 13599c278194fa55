"""Endless, seeded series of mixtures: what goes into a bank, and which scene is drawn from it."""

from __future__ import annotations

import functools
import itertools
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.errors import InputError
from wmjax.simulate import scenes
from wmjax.simulate.bank import Stock
from wmjax.simulate.cuts import RECORDED, Shelves
from wmjax.simulate.mixing import DRY, MixtureConfig
from wmjax.simulate.noise import SHARES, generate_noises
from wmjax.simulate.rooms import from_onset, generate_rooms
from wmjax.simulate.speech import ROW, SAMPLES, TRAINING, VALIDATION, Recording, Speakers, excerpt
from wmjax.simulate.voices import STYLE_SHARES, restyle

if TYPE_CHECKING:
    from jax.sharding import Mesh
    from jaxtyping import Array

    from wmjax.simulate.speech import Audio, Speech

# The rows of one top-up. Noises are made in batches of one kind.
_SPEECH, _STYLED, _ROOMS, _BATCHES, _BATCH = 20, 6, 8, 8, 2
_EXAMPLES_A_TOP_UP = 100


class Example(NamedTuple):
    """`mixture` has `clean` and `noisy`: a `Mixture`, or an `Extraction`."""

    mixture: Any
    speaker: str


class _Order(NamedTuple):
    """The host's part of a top-up. `recorded` noises and `rooms` may be empty."""

    key: Any
    speech: Speech
    crowd: Any
    styles: Any
    kinds: Any
    recorded: Any
    rooms: Any


class Dataset(ABC):
    """Numbered mixtures: the same number gives the same one, whatever was asked for before.

    Attributes:
        scene: `scene(bank, key, number, config, pieces)` returns a mixture and its speaker's
            number. It is pure, so that a training step can draw its own batch.
    """

    scene: Callable[..., tuple[Any, Array]]

    def __init__(self, seed: int, speakers: Speakers, others: Sequence[np.ndarray] = ()) -> None:
        self._seed, self._speakers, self._others = seed, speakers, others
        self._stocks = [self.stock(part) for part in (TRAINING, VALIDATION)]

    def stock(self, part: int, mesh: Mesh | None = None, first: int = 0) -> Stock:
        """A new bank for `TRAINING` or `VALIDATION`, whose top-ups count from `first`."""

        def read(number: int) -> Any:
            rng = np.random.default_rng([self._seed, part, first + number])
            return self._read(rng, part, first + number)

        return Stock(read, self._generate, mesh)

    @abstractmethod
    def _read(self, rng: np.random.Generator, part: int, number: int) -> Any: ...

    def _generate(self, read: Any) -> Any:
        return read

    def key(self, part: int) -> Array:
        """The key that `scene` takes."""
        return jax.random.PRNGKey(2 * self._seed + part)

    def training(self, number: int, config: MixtureConfig = DRY, pieces: int = 1) -> Example:
        """Make one mixture for training.

        Args:
            number: The mixture's number. The same number always gives the same mixture.
            config: How often each thing happens to a mixture.
            pieces: The mixture's length, in pieces of 49,152 samples.

        Returns:
            The `mixture`, whose `clean` and `noisy` have the shape `[samples]`, and its `speaker`.
        """
        return self._example(TRAINING, number, config, pieces)

    def validation(self, number: int, config: MixtureConfig = DRY, pieces: int = 1) -> Example:
        """Make one mixture whose speaker and noise `training` never uses.

        Args:
            number: The mixture's number.
            config: How often each thing happens to a mixture.
            pieces: The mixture's length, in pieces of 49,152 samples.

        Returns:
            The `mixture` and its `speaker`, as for `training`.
        """
        return self._example(VALIDATION, number, config, pieces)

    def checksum(self) -> int:
        """A number that changes with the seed, any array, or any file's name or length."""
        total = self._seed
        for audio in [*(each.audio for each in self._speakers.recordings), *self._others]:
            known = audio.tobytes() if isinstance(audio, np.ndarray) else ascii(audio).encode()
            total = zlib.crc32(known, total)
        return total

    def _example(self, part: int, number: int, config: MixtureConfig, pieces: int) -> Example:
        bank = self._stocks[part].at(number // _EXAMPLES_A_TOP_UP)
        mixture, speaker = _draw(self.scene, bank, self.key(part), number, config, pieces)
        return Example(mixture, self._speakers.names[int(speaker)])


class PairDataset(Dataset):
    """Cuts of recorded pairs. Only their level is changed.

    Args:
        pairs: Each is audio of two channels, the clean and the noisy one, and its speaker.
    """

    def __init__(self, pairs: Iterable[tuple[Audio, str]], seed: int = 0) -> None:
        super().__init__(seed, Speakers(_sounding(pairs), seed))
        self.scene = scenes.recorded_pair

    def _read(self, rng: np.random.Generator, part: int, number: int) -> Any:
        firsts = (each[0] for each in self._speakers.draw(rng, part))
        cuts = ((excerpt(rng, np.asarray(audio), ROW), speaker) for audio, speaker in firsts)
        rows = (
            (np.resize(cut / cut[:, 1].std(), (ROW, 2)), self._speakers.names.index(speaker))
            for cut, speaker in cuts
            if cut.size and cut[:, 1].std()
        )
        pairs, speakers = zip(*itertools.islice(rows, _SPEECH), strict=True)
        return np.array(pairs, np.float16), np.array(speakers, np.int32)


class MixtureDataset(Dataset):
    """An endless, seeded series of mixtures of clean speech in generated noise and rooms.

    Args:
        sentences: Clean 16 kHz mono of shape `[samples]`, each paired with its speaker's name, such
            as `stream_speech` returns. Silent ones are passed over.
        recorded: Recorded noises at the same rate. If there are any, half of all noises are cut
            from them. Validation hears only the last tenth of each.
        seed: Chooses the mixtures and the held-out speakers.
        high_band: Whether the audio is at 48 kHz, and the mixtures are for the band above 8 kHz.
        rooms: Impulse responses. If there are any, half of all rooms are these.
    """

    def __init__(
        self,
        sentences: Iterable[tuple[Audio, str]],
        recorded: Sequence[np.ndarray] = (),
        seed: int = 0,
        high_band: bool = False,
        rooms: Sequence[np.ndarray] = (),
    ) -> None:
        recordings = _sounding(sentences)
        if high_band and len(recordings) < 2:
            raise InputError("the treble needs at least two recordings at 32 kHz or more")
        super().__init__(seed, self._split(recordings, seed), [*recorded, *rooms])
        self.scene = scenes.high_band_speech if high_band else scenes.noisy_speech
        self._recorded, self._rooms = recorded, [*map(from_onset, rooms)]

    def _split(self, recordings: list[Recording], seed: int) -> Speakers:
        return Speakers(recordings, seed)

    def _read(self, rng: np.random.Generator, part: int, number: int) -> _Order:
        speech = self._speakers.rows(rng, part, _SPEECH)
        # The few held-out speakers would be heard in their own babble.
        crowd = speech if part == TRAINING else self._speakers.rows(rng, TRAINING, _SPEECH)
        recorded = [self._recorded_noise(rng, part) for _ in range(_BATCHES) if self._recorded]
        rooms = [
            self._rooms[rng.integers(len(self._rooms))] for _ in range(_ROOMS // 2) if self._rooms
        ]
        return _Order(
            rng.integers(2**32, size=2, dtype=np.uint32),
            speech,
            crowd.audio[:, SAMPLES : 2 * SAMPLES],
            _evenly(number, _STYLED, STYLE_SHARES),
            _evenly(number, _BATCHES, SHARES),
            np.array(recorded, np.float32),
            np.array(rooms, np.float32),
        )

    def _generate(self, read: _Order) -> Shelves:
        return _with_own(
            _shelves(read._replace(recorded=None, rooms=None)), read.recorded, read.rooms
        )

    def _recorded_noise(self, rng: np.random.Generator, part: int) -> np.ndarray:
        whole = self._recorded[int(rng.integers(len(self._recorded)))]
        share = np.split(whole, [int(0.9 * len(whole))])[part]
        noise = np.resize(excerpt(rng, share if len(share) else whole, SAMPLES), SAMPLES)
        return noise / (np.abs(noise).max() or 1)


def _sounding(sentences: Iterable[tuple[Audio, str]]) -> list[Recording]:
    """Leave out silent arrays. Silent files are passed over when they are read."""
    return [
        Recording(audio, speaker)
        for audio, speaker in sentences
        if len(audio) and (not isinstance(audio, np.ndarray) or audio.max() > audio.min())
    ]


def _evenly(number: int, count: int, shares: np.ndarray) -> np.ndarray:
    """A top-up's choices. Steps of the golden ratio give even a short run of them the `shares`."""
    places = (number * count + np.arange(count)) * (5**0.5 - 1) / 2 % 1
    return np.searchsorted(np.cumsum(shares), places * shares.sum()).astype(np.int32)


@functools.partial(jax.jit, static_argnums=(0, 5))
def _draw(
    scene: Callable[..., Any], bank: Any, key: Array, number: Any, config: Any, pieces: int
) -> Any:
    return scene(bank, key, number, config, pieces)


@jax.jit
def _shelves(order: _Order) -> Shelves:
    """Restyle voices, and generate noises and rooms."""
    voice_keys, noise_keys, room_keys = map(
        jax.random.split, jax.random.split(order.key, 3), (_STYLED, _BATCHES, _ROOMS)
    )
    originals = jnp.float32(order.speech.audio[:_STYLED, : 2 * SAMPLES])
    styled = jax.lax.map(lambda each: restyle(*each), (voice_keys, originals, order.styles))

    def batch(key: Array, kind: Array) -> Array:
        shuffle, details = jax.random.split(key)
        talkers = jax.random.permutation(shuffle, jnp.float32(order.crowd))
        return generate_noises(jax.random.split(details, _BATCH), talkers, kind)

    noises = jax.lax.map(lambda each: batch(*each), (noise_keys, order.kinds)).reshape(-1, SAMPLES)
    styled, noises, rooms = map(jnp.float16, (styled, noises, generate_rooms(room_keys)))
    return Shelves(order.speech, styled, noises, order.kinds.repeat(_BATCH), rooms)


@jax.jit
def _with_own(shelves: Shelves, recorded: Array, rooms: Array) -> Shelves:
    """A user's own noises and rooms replace every second generated one."""
    if len(recorded):
        noises = shelves.noises.at[::2].set(jnp.float16(recorded))
        shelves = shelves._replace(noises=noises, kinds=shelves.kinds.at[::2].set(RECORDED))
    if len(rooms):
        shelves = shelves._replace(rooms=shelves.rooms.at[::2].set(jnp.float16(rooms[:, None])))
    return shelves
