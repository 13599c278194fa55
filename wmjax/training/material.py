"""From the folders that `wmjax tune` is given to a dataset."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmjax.datasets.streamed import Streamed, packed_speech, stream_speech
from wmjax.errors import InputError
from wmjax.signal.stft import RATE
from wmjax.simulate.dataset import Dataset, MixtureDataset, PairDataset
from wmjax.simulate.talkers import TalkerDataset

Fault = Callable[[InputError], None]


class Material(NamedTuple):
    """Clean speech, with noises and impulse responses to mix it with, or its noisy versions.

    `clean` is a folder, or a file of `pack_speech`.
    """

    clean: Path
    noise: str | None
    rooms: str | None
    noisy: str | None


def read_dataset(
    material: Material, seed: int, rate: int, talkers: bool = False, fault: Fault | None = None
) -> Dataset:
    """With `talkers`, mixtures have an interferer and an enrolment."""
    clean, noise, rooms, noisy = material
    if noisy and (talkers or rate > RATE):
        what = "voice" if talkers else "the treble"
        raise InputError(f"{noisy}: {what} is trained on mixtures, not on pairs")
    if clean.is_file() and (noisy or rate > RATE):
        raise InputError(f"{clean}: pairs and the treble need a folder, not a packed file")
    try:
        if noisy:
            return PairDataset(_pairs(clean, Path(noisy), fault), seed)
        speech = (
            packed_speech(clean)
            if clean.is_file()
            else stream_speech(clean, rate=rate, fault=fault)
        )
        if talkers:
            return TalkerDataset(speech, _sounds(noise, rate), seed, _sounds(rooms, rate))
        return MixtureDataset(speech, _sounds(noise, rate), seed, rate > RATE, _sounds(rooms, rate))
    except InputError as error:
        named = str(error).startswith(tuple(str(Path(each)) for each in material if each))
        raise error if named else InputError(f"{clean}: {error}") from None


def _sounds(folder: str | None, rate: int) -> list[np.ndarray]:
    if not folder:
        return []
    from wmjax.datasets.folders import read_sentences

    def refuse(error: InputError) -> None:
        raise error

    read = read_sentences(folder, fault=refuse, labels=False, rate=rate)
    if not (sounds := [each.audio for each in read if each.audio.any()]) and rate == RATE:
        raise InputError(f"{folder}: holds only silence")
    return sounds


def _pairs(clean: Path, noisy: Path, fault: Fault | None) -> Iterator[tuple[Streamed, str]]:
    from wmjax.datasets.folders import warn
    from wmjax.datasets.pairs import SLACK_SECONDS, find_pairs
    from wmjax.files.audio import read_mono, reading

    damaged: set[tuple[Path, ...]] = set()

    @functools.lru_cache(maxsize=2)
    def read(*paths: Path) -> np.ndarray:
        try:
            both = [np.zeros(0) if paths in damaged else read_mono(path) for path in paths]
        except InputError as error:
            damaged.add(paths)
            (fault or warn)(error)
            return np.zeros((0, 2))
        return np.stack([audio[: min(map(len, both))] for audio in both], 1)

    def seconds(path: Path) -> float:
        with reading(path) as (header, _):
            return header.length / header.rate

    pairs, alone = find_pairs(clean, noisy)
    if alone:
        raise InputError(f"{alone[0]}: has no partner")
    partners = {pair.clean: pair.enhanced for pair in pairs}
    for audio, speaker in stream_speech(clean, fault=fault):
        if partner := partners.get(path := clean / audio.name):
            agree = abs(seconds(partner) - seconds(path)) <= SLACK_SECONDS
            # A header's length may be a guess.
            if (
                not agree
                and abs(len(read_mono(partner)) - len(read_mono(path))) > SLACK_SECONDS * RATE
            ):
                raise InputError(f"{partner}: is not as long as {path}")
            yield Streamed(audio.name, len(audio), functools.partial(read, path, partner)), speaker
