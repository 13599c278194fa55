"""Find where the speech is in a recording, in time and frequency.

OUTPUT holds `soft`, the probability of speech, and `binary`, both frames by
bins, with each frame's time in `seconds` and each bin's frequency in `hertz`.
All channels share one mask, which covers 0 to 8 kHz.

Example:
  wmjax mask noisy.wav mask.npz --plot
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from absl import flags
from tqdm import tqdm

from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.enhancer.level import sounding
from wmjax.errors import InputError
from wmjax.files.audio import read_mono, reading
from wmjax.files.figures import SHOWN_SECONDS, save_figure
from wmjax.files.masks import mask_figure, save_masks
from wmjax.files.samples import resample_blocks
from wmjax.methods.table import find_method
from wmjax.presence.masks import MASKS, Tracker
from wmjax.presence.stream import PIECE, Masks, stream_masks
from wmjax.signal.stft import RATE

ARGUMENTS = ("INPUT", "OUTPUT.npz")


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("method", "mask2d", f"{', '.join(MASKS)}, or module:ATTRIBUTE.", options)
    flags.DEFINE_bool(
        "plot", False, f"Draw the first {SHOWN_SECONDS} s in a PNG beside the output.", options
    )
    define_overwrite(options)


def run(arguments: list[str], options: flags.FlagValues) -> None:
    source, target = map(Path, arguments)
    if options.method not in MASKS and ":" not in options.method:
        raise InputError(f"no mask is called {options.method!r}; choose from {', '.join(MASKS)}")
    method = find_method(options.method)
    if not isinstance(method.settings, Tracker):
        raise InputError(f"{options.method}: gives no mask, since its settings are not a Tracker")
    if target.suffix.lower() != ".npz":
        raise InputError(f"{target}: the output's name must end in .npz")
    plot = target.with_suffix(".png")
    for output in (target, plot) if options.plot else (target,):
        check_output(output, options.overwrite, source)

    tracker, params = method.settings, method.params()
    grid, recording = tracker.settings.grid, _Recording(source)
    bin_mask = grid.hertz() <= recording.header.rate / 2
    shown: list[Masks] = []

    def pieces() -> Iterator[Masks]:
        count = grid.frames(recording.header.length * RATE // recording.header.rate) // PIECE + 1
        every = stream_masks(tracker, params, recording.blocks)
        for soft, binary in tqdm(every, total=count, delay=1, leave=False, disable=None):
            piece = Masks(soft * bin_mask, binary & bin_mask)
            if len(shown) * PIECE * grid.hop <= SHOWN_SECONDS * RATE:
                shown.append(piece)
            yield piece

    save_masks(target, pieces(), grid)
    if options.plot:
        audio = read_mono(source, SHOWN_SECONDS)
        soft, binary = (
            np.vstack(mask)[: grid.frames(len(audio))] for mask in zip(*shown, strict=True)
        )
        save_figure(plot, mask_figure("Input", audio, {"Soft mask": soft, "Binary mask": binary}))


class _Recording:
    """A file that has been read through once, to check it and to find its offset and level."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with reading(path) as (self.header, blocks):
            moments = np.zeros((3, self.header.channels))
            for block in blocks:
                sound = self._sound(block)
                kept = block.astype(float) * sound
                moments += [sound.sum(0), kept.sum(0), (kept**2).sum(0)]
        self._offset, squares = moments[1:] / np.maximum(moments[0], 1)
        self._level = np.sqrt(max(np.mean(squares - self._offset**2), 0)) or 1.0

    def blocks(self) -> Iterator[np.ndarray]:
        """The samples at 16 kHz, with no offset and an RMS of one. Digital silence is zero."""
        with reading(self._path) as (header, blocks):
            standard = (
                ((block - self._offset) * self._sound(block) / self._level).astype(np.float32)
                for block in blocks
            )
            yield from resample_blocks(standard, header.rate, RATE, header.channels)

    def _sound(self, block: np.ndarray) -> np.ndarray:
        return np.stack([sounding(channel, self.header.rate) for channel in block.T], axis=1)
