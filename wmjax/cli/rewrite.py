"""One recording through the enhancer, with its progress bar and its picture."""

from __future__ import annotations

import functools
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmjax.cli.choices import untouched_tracks, verdict
from wmjax.cli.voices import Voices
from wmjax.enhancer import Enhancer
from wmjax.enhancer.keep import beside_input, put_back
from wmjax.enhancer.speech import speech_energy
from wmjax.errors import InputError
from wmjax.files.atomic import writing
from wmjax.files.audio import read_audio, read_mono
from wmjax.files.figures import SHOWN_SECONDS, save_figure, spectrogram_figure
from wmjax.files.samples import downmix
from wmjax.files.segments import Segment
from wmjax.media.output import write_media, write_pipe
from wmjax.media.plan import Plan
from wmjax.media.remux import Sound
from wmjax.media.source import Media, Track

WORKERS = min(os.cpu_count() or 1, 4)
# With `--voice`, a talker of whom less than this share of the energy is left was not found.
_FOUND = 0.01

Advance = Callable[[float], object]
"""Told of each share of a file that is done."""


class Rewriter(NamedTuple):
    """What the options of `wmjax enhance` ask of each recording. Tracks count from 0."""

    enhancer: Enhancer
    strength: float
    voices: Voices | None
    tracks: frozenset[int] | None
    keep: Sequence[Segment]
    overwrite: bool

    def sample(self, name: Path) -> Path | None:
        """The voice sample for the recording of this name, if one talker is to be kept."""
        return self.voices.sample(name) if self.voices else None

    def keeping(self, sample: Path | None) -> Rewriter:
        if self.voices is None or sample is None:
            return self
        return self._replace(enhancer=self.voices.enhancer(sample))

    def notes(self) -> list[str]:
        """What the user should know of the samples that were read."""
        return sorted(self.voices.notes.values()) if self.voices else []

    def write(
        self,
        media: Media,
        planned: Callable[..., Plan],
        advance: Advance,
        workers: int,
        pipe: int | None = None,
    ) -> list[str]:
        """Stream `media` into a file or a descriptor, and return notes for the user.

        `planned` is `plan_output` with all of its arguments but the tracks that stay `untouched`.
        """

        def heard(track: Track) -> Iterator[np.ndarray]:
            return counted(media.blocks(track), 0, lambda _: advance(0))  # It may stop the run.

        untouched, lost = untouched_tracks(media, self.tracks, heard), []
        plan = planned(untouched=untouched)
        if len(media.tracks) > 1 and not self.tracks:
            media.note(verdict(plan, untouched))

        def sound(track: Track) -> Iterator[np.ndarray]:
            blocks: Iterable[np.ndarray] = media.blocks(track)
            if track.number not in untouched:
                blocks = self._enhanced(media, track, blocks, workers)
            return counted(blocks, track.header.length, lambda done: advance(done / len(sounds)))

        sounds = [Sound(sound(track), track.header, how, track) for track, how in plan.tracks]
        try:
            if pipe is None:
                with writing(plan.path, self.overwrite) as draft:
                    lost = write_media(plan, draft, sounds, media)
            else:
                write_pipe(pipe, sounds[0], media)
        except FloatingPointError as error:
            raise InputError(f"{media.name}: {error}") from error
        return [*media.notes, *plan.notes, *lost]

    def _enhanced(
        self, media: Media, track: Track, blocks: Iterable[np.ndarray], workers: int
    ) -> Iterator[np.ndarray]:
        rate, strength = track.header.rate, self.strength
        stream = functools.partial(
            self.enhancer.stream, sample_rate=rate, strength=strength, workers=workers
        )
        count, heard, left = 0, 0.0, 0.0
        for noisy, enhanced in beside_input(stream, blocks):
            if self.voices and strength:
                heard += speech_energy(strength * noisy, rate)
                left += speech_energy(enhanced - (1 - strength) * noisy, rate)
            start = max(track.start - media.origin, 0) + count / rate
            yield put_back(noisy, enhanced, rate, start, self.keep)
            count += len(enhanced)
        if left < _FOUND * heard:
            where = f"audio track {track.number + 1}" if len(media.tracks) > 1 else "it"
            media.note(f"the talker was not found in {where}: next to none of its speech was kept")


def counted(blocks: Iterable[np.ndarray], length: int, advance: Advance) -> Iterator[np.ndarray]:
    """Pass on blocks of about `length` samples in all, with shares that add up to one."""
    left = 1.0
    for block in blocks:
        share = min(len(block) / length, left) if length else 0
        left -= share
        advance(share)
        yield block
    advance(left)


def draw(source: Path, target: Path, picture: Path, overwrite: bool) -> None:
    """Draw a recording before and after, over its whole band."""
    with warnings.catch_warnings(action="ignore"):  # The command has said what a cut file lacks.
        samples, rate = read_audio(source, SHOWN_SECONDS)
    panels = {"Input": downmix(samples), "Enhanced": read_mono(target, SHOWN_SECONDS, rate)}
    save_figure(picture, spectrogram_figure(panels, rate), overwrite)


@contextmanager
def progress(files: int) -> Iterator[Advance]:
    """Show a bar on a terminal. Threads may share it."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda share: None
        return
    from tqdm import tqdm

    def advance(share: float) -> None:
        with counting:
            bar.update(share)

    counting = threading.Lock()
    layout = "{percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} files [{elapsed}<{remaining}]"
    # Rounding may take the sum of the shares a hair past the count, which tqdm warns of.
    with tqdm(total=files + 1e-6, bar_format=layout, delay=1, leave=False) as bar:
        yield advance
