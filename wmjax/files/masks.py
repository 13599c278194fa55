"""Masks as an `.npz` file and as a picture."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wmjax.files.atomic import writing
from wmjax.files.figures import RANGE_DB, Picture, spectrogram_levels, stacked_figure
from wmjax.signal.stft import RATE, Grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_masks(path: Path, pieces: Iterable[tuple[np.ndarray, np.ndarray]], grid: Grid) -> None:
    """Write the `.npz` file of `wmjax mask`, which appears whole or not at all.

    An array's header needs its length, so the pieces wait on the output's disk until the last.

    Args:
        path: The file to write.
        pieces: Pairs of a soft and a binary mask, each of shape `[frames, bins]`.
        grid: The masks' frames, which give the arrays `seconds` and `hertz`.
    """
    with (
        writing(path) as draft,
        tempfile.TemporaryFile(dir=draft.parent) as soft,
        tempfile.TemporaryFile(dir=draft.parent) as binary,
    ):
        spools, frames = {"soft": (soft, "<f4"), "binary": (binary, "|b1")}, 0
        for piece in pieces:
            frames += len(piece[0])
            for (spool, kind), mask in zip(spools.values(), piece, strict=True):
                spool.write(mask.astype(kind).tobytes())
        with draft.open("wb") as file:
            seconds = np.arange(frames) * grid.hop / RATE
            np.savez(file, seconds=seconds, hertz=grid.hertz())
        with zipfile.ZipFile(draft, "a") as archive:
            for name, (spool, kind) in spools.items():
                header = {"descr": kind, "fortran_order": False, "shape": (frames, grid.bins)}
                spool.seek(0)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    shutil.copyfileobj(spool, member)


def mask_figure(title: str, audio: np.ndarray, masks: Mapping[str, np.ndarray]) -> Figure:
    """Draw a spectrogram above its masks, which run from white for 0 to black for 1.

    Args:
        title: The spectrogram's title.
        audio: 16 kHz mono, of shape `[samples]`.
        masks: Masks of shape `[frames, bins]`, by their titles.

    Returns:
        A matplotlib figure.
    """
    shades = {title: 1 + spectrogram_levels(audio)[0].T / RANGE_DB, **masks}
    pictures = [
        Picture(name, np.asarray(values, np.float32).T, len(audio) / RATE)
        for name, values in shades.items()
    ]
    return stacked_figure(pictures, RATE, cmap="Greys", vmin=0, vmax=1)
