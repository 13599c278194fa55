"""Line plots."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from experiments.common.matching.tables import Scored
from experiments.common.summary import grouped, means

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Curves = Mapping[str, Mapping[float, float]]


def line_figure(across: str, panels: Mapping[str, Curves]) -> Figure:
    """Titled panels side by side, each with its labelled curves."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.6 * len(panels), 3.8), dpi=110, layout="constrained")
    for axes, title in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for name, points in panels[title].items():
            axes.plot(*zip(*sorted(points.items()), strict=True), marker="o", label=name)
        axes.set(title=title, xlabel=across)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return figure


def curves(scored: Scored, metric: str, across: str = "snr_db") -> Curves:
    """Each name's mean of `metric` at each value of the column `across`."""
    return {
        name: {at: means(group, [metric])[metric] for at, group in grouped(rows, across).items()}
        for name, rows in scored.items()
    }
