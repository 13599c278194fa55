"""One recording through the enhancer, with its progress bar and its picture."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmjax.cli.voices import Voices
from wmjax.enhancer import Enhancer
from wmjax.errors import InputError
from wmjax.files.atomic import writing
from wmjax.files.audio import read_audio, read_mono
from wmjax.files.figures import SHOWN_SECONDS, save_figure, spectrogram_figure
from wmjax.files.samples import downmix
from wmjax.media.output import write_media, write_pipe
from wmjax.media.plan import Plan
from wmjax.media.remux import Sound
from wmjax.media.source import Media, Track

WORKERS = min(os.cpu_count() or 1, 4)

Advance = Callable[[float], object]
"""Told of each share of a file that is done."""


class Rewriter(NamedTuple):
    enhancer: Enhancer
    strength: float
    voices: Voices | None = None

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
        self, media: Media, plan: Plan, advance: Advance, workers: int, pipe: int | None = None
    ) -> list[str]:
        """Stream `media` into the planned file, or a descriptor, and return notes for the user."""

        def enhanced(track: Track) -> Iterator[np.ndarray]:
            header, left = track.header, 1.0
            blocks = media.blocks(track)
            for block in self.enhancer.stream(blocks, header.rate, self.strength, workers):
                share = min(len(block) / header.length, left) if header.length else 0
                left -= share
                advance(share / len(plan.tracks))
                yield block
            advance(left / len(plan.tracks))

        sounds = [
            Sound(enhanced(track), track.header, encoding, track) for track, encoding in plan.tracks
        ]
        try:
            if pipe is None:
                with writing(plan.path) as draft:
                    lost = write_media(plan.path, draft, plan.format, sounds, media, film=plan.film)
                return plan.notes + lost
            write_pipe(pipe, sounds[0], media)
        except FloatingPointError as error:
            raise InputError(f"{media.name}: {error}") from error
        return plan.notes


def draw(source: Path, target: Path, picture: Path) -> None:
    """Draw a recording before and after, over its whole band."""
    samples, rate = read_audio(source, SHOWN_SECONDS)
    panels = {"Input": downmix(samples), "Enhanced": read_mono(target, SHOWN_SECONDS, rate)}
    save_figure(picture, spectrogram_figure(panels, rate))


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
