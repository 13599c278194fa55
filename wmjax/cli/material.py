"""Reading the folders that `wmjax tune` learns from."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from wmjax.datasets.folders import read_sentences
from wmjax.datasets.pairs import SLACK_SECONDS, find_pairs
from wmjax.errors import InputError
from wmjax.files.audio import read_mono
from wmjax.signal.stft import RATE
from wmjax.simulate.dataset import Dataset, MixtureDataset, PairDataset
from wmjax.simulate.talkers import TalkerDataset


class Material(NamedTuple):
    """Clean speech, with noises and impulse responses to mix it with, or its noisy versions."""

    clean: Path
    noise: str | None
    rooms: str | None
    noisy: str | None


def _refuse(error: InputError) -> None:
    raise error


_track = functools.partial(tqdm, leave=False, disable=None, unit="file")
_read = functools.partial(read_sentences, track=_track, fault=_refuse, labels=False)


def read_dataset(material: Material, seed: int, rate: int, talkers: bool = False) -> Dataset:
    """With `talkers`, mixtures have a second talker, and a sample of the first."""
    clean, noise, rooms, noisy = material
    if noisy and (talkers or rate > RATE):
        what = "voice" if talkers else "the treble"
        raise InputError(f"{noisy}: {what} is trained on mixtures, not on pairs")
    try:
        if noisy:
            return PairDataset(_pairs(clean, Path(noisy)), seed)
        speech = ((each.audio, each.speaker) for each in _read(clean, rate=rate))
        if talkers:
            return TalkerDataset(speech, _sounds(noise, rate), seed, _sounds(rooms, rate))
        return MixtureDataset(speech, _sounds(noise, rate), seed, rate > RATE, _sounds(rooms, rate))
    except InputError as error:
        named = str(error).startswith(tuple(str(Path(each)) for each in material if each))
        raise error if named else InputError(f"{clean}: {error}") from None


def _sounds(folder: str | None, rate: int) -> list[np.ndarray]:
    sounds = [each.audio for each in _read(folder, rate=rate) if each.audio.any()] if folder else []
    if folder and not sounds and rate == RATE:
        raise InputError(f"{folder}: holds only silence")
    return sounds


def _pairs(clean: Path, noisy: Path) -> Iterator[tuple[np.ndarray, np.ndarray, str]]:
    pairs, alone = find_pairs(clean, noisy)
    if alone:
        raise InputError(f"{alone[0]}: has no partner")
    partners = {pair.clean: pair.enhanced for pair in pairs}
    for sentence in _read(clean):
        if partner := partners.get(path := clean / sentence.name):
            audio = read_mono(partner)
            if abs(len(audio) - len(sentence.audio)) > SLACK_SECONDS * RATE:
                raise InputError(f"{partner}: is not as long as {path}")
            yield sentence.audio[: len(audio)], audio[: len(sentence.audio)], sentence.speaker
