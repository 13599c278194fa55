"""Clean speech and its noisy version: mixed by a fixed recipe, or recorded as a pair."""

from __future__ import annotations

import csv
import functools
import itertools
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wmjax.datasets.databases import Utterance
from wmjax.datasets.names import on_disk
from wmjax.errors import InputError
from wmjax.files.audio import find_audio, read_mono
from wmjax.files.samples import resample
from wmjax.files.tables import DELIMITERS, read_text, split_rows, write_csv
from wmjax.signal.stft import RATE

SPEECH_RMS = 0.05
_COLUMNS = ("id", "clean", "noise", "offset", "snr_db", "noisy")


class Mixture(NamedTuple):
    """A clean file with a noise to add from the sample `offset` on, a noisy file, or neither.

    In a `room`, the reference is the direct sound and the first 50 ms of reflections. `voice`
    holds other sentences by the same talker.
    """

    id: str
    clean: Path
    noise: Path | None = None
    offset: int = 0
    snr_db: float | None = None
    noisy: Path | None = None
    room: Path | None = None
    rate: int = RATE
    voice: tuple[Path, ...] = ()

    def label(self) -> dict[str, Any]:
        """The start of this mixture's row of scores."""
        return {"id": self.id, "noise": self.noise and self.noise.stem, "snr_db": self.snr_db}

    def signals(self, rate: int = RATE) -> tuple[np.ndarray, np.ndarray]:
        """The clean and the noisy signal, mixed at the mixture's rate, as float64 at `rate`."""
        clean, noisy = (resample(audio, self.rate, rate) for audio in self._mixed())
        return clean, noisy

    def sample(self) -> np.ndarray:
        """The sentences of `voice` end to end, each at the standard level."""
        return np.concatenate([mix(read_mono(path), None, 0)[0] for path in self.voice])

    def _mixed(self) -> tuple[np.ndarray, np.ndarray]:
        clean = read_mono(self.clean, rate=self.rate).astype(float)
        if self.noisy is not None:
            noisy = read_mono(self.noisy, rate=self.rate).astype(float)
            if len(noisy) != len(clean):
                raise InputError(f"{self.noisy}: not as long as {self.clean}")
            return clean, noisy
        noise = None if self.noise is None else read_noise(self.noise, self.rate)
        early = None
        if self.room is not None:
            early, clean = _reverberate(clean, self.room, self.rate)
        try:
            return mix(clean, noise, self.snr_db or 0, self.offset, early)
        except InputError as error:
            raise InputError(f"{self.id}: {error}") from error


def _reverberate(speech: np.ndarray, room: Path, rate: int) -> list[np.ndarray]:
    from scipy.signal import oaconvolve

    if not (response := read_mono(room, rate=rate)).any():
        raise InputError(f"{room}: is silent")
    early = response[: abs(response).argmax() + rate // 20]
    return [oaconvolve(speech, each)[: len(speech)] for each in (early, response)]


def mix(
    speech: np.ndarray,
    noise: np.ndarray | None,
    snr_db: float,
    offset: int = 0,
    reference: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the speech at a standard level, and its sum with the noise, both below clipping.

    The SNR is that of the whole signals. A noise that runs out starts again. A `reference` is
    scaled as the speech is, and returned in its place.
    """
    if not len(speech) or not speech.std():
        raise InputError("the speech is silent")
    level = SPEECH_RMS / speech.std()
    clean = speech * level
    added = np.zeros_like(clean)
    if noise is not None:
        if len(noise):
            added = noise.take(offset + np.arange(len(clean)), mode="wrap").astype(float)
        if not added.any():
            raise InputError("the noise is silent")
        added *= np.linalg.norm(clean) / np.linalg.norm(added) * 10 ** (-snr_db / 20)
    scale = 0.99 / max(np.abs(clean + added).max(), 0.99)
    return scale * (clean if reference is None else level * reference), scale * (clean + added)


@functools.lru_cache(maxsize=8)
def read_noise(path: Path, rate: int = RATE) -> np.ndarray:
    return read_mono(path, rate=rate)


def read_suite(path: Path, root: Path) -> list[Mixture]:
    """Read a CSV of mixtures, whose paths start from `root`."""
    text, mixtures = read_text(path), []
    first, delimiter, header = _header(path, text)
    try:
        rows = split_rows(text, delimiter)
    except csv.Error as error:
        raise InputError(f"{path}: damaged table: {error}") from error
    for line, row in rows:
        cells = dict(zip(header, map(str.strip, row), strict=False))
        try:
            if line > first:
                if any(map(str.strip, row[len(header) :])):
                    raise ValueError("more cells than the header has")
                mixtures.append(_mixture(root, *(cells.get(name, "") for name in Mixture._fields)))
        except ValueError as error:
            raise InputError(f"{path}: line {line}: {error}") from error
    if not mixtures:
        raise InputError(f"{path}: lists no mixtures")
    return mixtures


def _header(path: Path, text: str) -> tuple[int, str, list[str]]:
    """The number of the line that names all columns, its delimiter, and the names."""
    for number, line in enumerate(text.split("\n"), 1):
        for delimiter in DELIMITERS:
            cells = (cell.strip().strip('"').strip() for cell in line.lower().split(delimiter))
            header = [re.sub(r"[\s-]+", "_", cell) for cell in cells]
            if all(header.count(name) == 1 for name in _COLUMNS):
                return number, delimiter, header
    raise InputError(f"{path}: needs the columns {', '.join(_COLUMNS)}, once each")


def _mixture(root: Path, *cells: str) -> Mixture:
    name, clean, noise, offset, snr_db, noisy, room, rate, voice = cells
    if "\0" in "".join(cells):
        raise ValueError("a cell holds a NUL character")
    # No SNR is in the thousands, so its comma is a decimal one.
    snr = float(snr_db.replace(",", ".").replace("\u2212", "-")) if snr_db else None
    if not clean or (noise and snr is None) or not math.isfinite(snr or 0):
        raise ValueError("a row needs a clean file, and a noise needs a finite snr_db")
    if not (whole := re.fullmatch(r"([-+]?\d*)(?:[.,]00?)?", offset)):
        raise ValueError(f"the offset {offset!r} is not a count of samples in plain digits")
    if rate and not (rate.isdecimal() and 4000 <= int(rate) <= 384_000):
        raise ValueError(f"the rate {rate!r} is not 4000 to 384000, in plain digits")

    def place(path: str) -> Path:
        return on_disk(root / path.replace("\\", "/"))

    added, recorded, response = (place(path) if path else None for path in (noise, noisy, room))
    start = int(whole[1] or 0)
    mixture = Mixture(name, place(clean), added, start, snr, recorded, response, int(rate or RATE))
    return mixture._replace(voice=tuple(place(each.strip()) for each in voice.split(";") if each))


def write_suite(path: Path, mixtures: Sequence[Mixture]) -> None:
    """Write a CSV of mixtures, whose paths start from its own folder."""

    def cell(value: Any) -> Any:
        if isinstance(value, tuple):
            return ";".join(map(cell, value))
        if not isinstance(value, Path):
            return value
        return f"./{Path(os.path.relpath(value.resolve(), path.parent.resolve())).as_posix()}"

    write_csv(path, [{k: cell(v) for k, v in each._asdict().items()} for each in mixtures])


def read_voicebank(folder: Path) -> list[Mixture]:
    """The test pairs of VoiceBank+DEMAND, or any pairs in the subfolders `clean` and `noisy`."""
    ending = "_testset_wav" if (folder / "clean_testset_wav").is_dir() else ""
    clean, noisy = folder / f"clean{ending}", folder / f"noisy{ending}"
    return [
        Mixture(path.stem, path, noisy=on_disk(noisy / path.relative_to(clean)))
        for path in find_audio(clean)
    ]


def cross(
    speech: Sequence[Utterance], noises: Sequence[Path], snrs: Sequence[float], seed: int
) -> list[Mixture]:
    """Every sentence in every noise at every SNR, each from a seeded place in the noise."""
    random = np.random.default_rng(seed)
    lengths = {utterance: len(read_mono(utterance.path)) for utterance in speech}
    return [
        Mixture(
            f"{noise.stem}_{snr:g}dB_{utterance.speaker}_{utterance.path.stem}",
            utterance.path,
            noise,
            int(random.integers(max(len(read_noise(noise)) - lengths[utterance], 0) + 1)),
            snr,
        )
        for noise, snr, utterance in itertools.product(noises, snrs, speech)
    ]


def draw_suite(
    speech: Sequence[Utterance],
    noises: Sequence[Path],
    rooms: Sequence[Path],
    snrs: Sequence[float],
    count: int,
    seed: int,
) -> list[Mixture]:
    """Shuffled sentences, which take the noises and SNRs in turn, each in a room drawn for it."""
    random = np.random.default_rng(seed)
    sentences = itertools.cycle(random.permutation(len(speech)))
    conditions = itertools.cycle(itertools.product(snrs, noises))
    mixtures = []
    for number in range(count):
        utterance = speech[next(sentences)]
        mixture = Mixture(f"{utterance.speaker}_{utterance.path.stem}", utterance.path)
        if noises:
            snr, noise = next(conditions)
            (mixture,) = cross([utterance], [noise], [snr], int(random.integers(2**31)))
        room = rooms[int(random.integers(len(rooms)))] if rooms else None
        mixtures.append(mixture._replace(id=f"{number:04}_{mixture.id}", room=room))
    return mixtures
