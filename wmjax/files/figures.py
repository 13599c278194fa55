"""Spectrograms, and figures as PNG. Nothing here needs a screen or compiles a JAX program.

librosa and matplotlib are slow to import, so they are imported when a picture is drawn.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wmjax.files.atomic import writing
from wmjax.signal.stft import GRID, RATE, Grid, stft

if TYPE_CHECKING:
    from jaxtyping import Float
    from matplotlib.figure import Figure

SHOWN_SECONDS = 30
"""How much of a recording a picture shows."""
RANGE_DB = 70
COLOURS = "magma"


class Picture(NamedTuple):
    """One panel of a figure.

    Attributes:
        title: The text above the panel.
        values: What is drawn, of shape `[bins, frames]`.
        seconds: The time that the frames span.
    """

    title: str
    values: Float[np.ndarray, "bins frames"]
    seconds: float


def spectrogram_levels(
    *signals: np.ndarray, rate: int = RATE
) -> list[Float[np.ndarray, "bins _frames"]]:
    """Compute spectrograms on one scale, on which the strongest bin of them all is 0 dB.

    Args:
        *signals: Mono audio, each of shape `[samples]`.
        rate: Their sample rate in Hz.

    Returns:
        For each signal, levels from -70 to 0 dB, of shape `[bins, frames]`.
    """
    grid = _picture_grid(rate)
    magnitudes = [np.abs(stft(np.asarray(audio, float), grid, xp=np)).T for audio in signals]
    peak = max(picture.max() for picture in magnitudes) or 1.0
    floor = 10 ** (-RANGE_DB / 20)
    return [20 * np.log10(np.maximum(picture / peak, floor)) for picture in magnitudes]


def spectrogram_figure(panels: Mapping[str, np.ndarray], rate: int = RATE) -> Figure:
    """Draw spectrograms one above another, on one scale.

    Args:
        panels: Mono audio of shape `[samples]`, by the title of its panel.
        rate: The sample rate in Hz. The panels reach up to half of it.

    Returns:
        A matplotlib figure.
    """
    levels = spectrogram_levels(*panels.values(), rate=rate)
    pictures = [
        Picture(title, values, len(panels[title]) / rate)
        for title, values in zip(panels, levels, strict=True)
    ]
    figure = stacked_figure(pictures, rate, cmap=COLOURS, vmin=-RANGE_DB, vmax=0)
    column = list(figure.axes)
    figure.colorbar(
        column[0].collections[0], ax=column, label="dB", pad=0.015, aspect=12 * len(panels)
    )
    return figure


def stacked_figure(pictures: Sequence[Picture], rate: int, **colouring: Any) -> Figure:
    """Draw pictures one above another, with time across and frequency upwards.

    Args:
        pictures: The panels, from the top down.
        rate: The sample rate in Hz. The panels reach up to half of it.
        **colouring: Options for librosa's `specshow`, such as `cmap`, `vmin` and `vmax`.

    Returns:
        A matplotlib figure.
    """
    from librosa.display import specshow
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 0.5 + 1.9 * len(pictures)), dpi=110, layout="constrained")
    column = figure.subplots(len(pictures), sharex=True, squeeze=False)[:, 0]
    for axes, (title, values, seconds) in zip(column, pictures, strict=True):
        times = np.linspace(0, seconds, values.shape[1])
        specshow(values, x_coords=times, sr=rate, x_axis="s", y_axis="hz", ax=axes, **colouring)
        axes.set_title(title, loc="left", parse_math=False)
        axes.label_outer()
    return figure


def save_figure(path: Path, figure: Figure, overwrite: bool = True) -> None:
    """Write a figure as a PNG, which appears whole or not at all.

    Args:
        path: The file to write.
        figure: A matplotlib figure.
        overwrite: Whether a file that exists may be replaced.
    """
    with writing(path, overwrite) as draft:
        figure.savefig(draft, format="png")


def _picture_grid(rate: int) -> Grid:
    """`GRID`'s durations at any rate, but with no more bins than a picture can show."""
    window = min(GRID.window * rate // RATE, 2 * GRID.size)
    size = GRID.size if window <= GRID.size else 2 * GRID.size
    return Grid(window, min(GRID.hop * rate // RATE, window), size)
