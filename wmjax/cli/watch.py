"""What `wmjax tune` shows and saves while it runs."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tqdm import tqdm

from wmjax.errors import InputError
from wmjax.files.tables import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wmjax.training.loop import Point, Progress, Stage

_FORMS = {
    "loss": "loss {:.4f}",
    "stoi": "STOI {:.3f}",
    "si_sdr": "SI-SDR {:.1f} dB",
    "erased": "erased {:.1f}%",
}


class Outputs(NamedTuple):
    """The parameter file, and the files that are named after it."""

    params: Path
    png: Path
    csv: Path
    best: Path
    checkpoint: Path

    @classmethod
    def beside(cls, params: Path) -> Outputs:
        return cls(params, *(params.with_name(f"{params.name}.{end}") for end in cls._fields[1:]))


def resume(
    checkpoint: Path, stages: Sequence[Stage], params: Any, identity: dict[str, Any], discard: bool
) -> Progress:
    """The progress in the checkpoint, if it is this run's, and otherwise none."""
    from wmjax.training.checkpoint import load_checkpoint
    from wmjax.training.loop import Progress

    if checkpoint.exists():
        try:
            progress = load_checkpoint(checkpoint, stages, params, identity)
        except InputError as error:
            if not discard:
                raise InputError(f"{error}; pass --overwrite to start again") from error
        else:
            print(f"Going on from round {progress.curve[-1].round} of {checkpoint}")
            return progress
    return Progress(params)


def follow(
    stages: Sequence[Stage],
    start: Progress,
    outputs: Outputs,
    identity: dict[str, Any],
    save: Callable[[Path, Progress], None],
    board: Callable[[Sequence[Stage], Point], None],
    minutes: float | None,
) -> Progress:
    """Train, and save after every round, until the stages end or `minutes` have passed."""
    from wmjax.training.checkpoint import save_checkpoint
    from wmjax.training.loop import train_loop

    progress, total = start, sum(stage.rounds + 1 for stage in stages)
    rounds, began = train_loop(stages, start), time.monotonic()
    for progress in tqdm(rounds, total=total, initial=len(start.curve), leave=False, disable=None):
        point = progress.curve[-1]
        if point.validation and point is best(progress.curve):
            save(outputs.best, progress)
        save_checkpoint(outputs.checkpoint, progress, identity)
        write_csv(outputs.csv, [_row(stages, each) for each in progress.curve])
        board(stages, point)
        if point.validation:
            stage = stages[point.stage]
            scores = point.validation.items()
            found = ", ".join(_FORMS[name].format(value) for name, value in scores)
            where = f"{stage.name}, round {point.round} of {stage.rounds}"
            with tqdm.external_write_mode():
                print(f"{where}: held-out {found}", flush=True)
        if minutes is not None and time.monotonic() - began > 60 * minutes:
            break
    return progress


def checks(curve: Sequence[Point], stage: int) -> list[tuple[Point, float]]:
    """A stage's validated points, each with its held-out loss."""
    return [(p, p.validation["loss"]) for p in curve if p.stage == stage and p.validation]


def best(curve: Sequence[Point]) -> Point:
    """The latest stage's point with the lowest held-out loss. Other stages have other losses."""
    return min(checks(curve, curve[-1].stage), key=lambda check: check[1])[0]


@contextmanager
def tensorboard(folder: str | None) -> Iterator[Callable[[Sequence[Stage], Point], None]]:
    """A function that logs a point to `folder`, or does nothing without one."""
    if folder is None:
        yield lambda stages, point: None
        return
    try:
        from tensorboardX import SummaryWriter
    except ImportError as error:
        raise InputError('--tensorboard needs an extra: pip install ".[tensorboard]"') from error

    def log(stages: Sequence[Stage], point: Point) -> None:
        for name, value in _losses(point).items():
            writer.add_scalar(f"{stages[point.stage].name}/{name}", value, point.round)
        writer.flush()

    with SummaryWriter(folder) as writer:
        yield log


def loss_curve(stages: Sequence[Stage], curve: Sequence[Point]) -> Figure:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 + 3 * len(stages), 3.5), dpi=110, layout="constrained")
    for index, axes in enumerate(figure.subplots(1, len(stages), squeeze=False)[0]):
        points = [point for point in curve if point.stage == index]
        checked, losses = zip(*checks(curve, index), strict=True)
        axes.plot([p.round for p in points[1:]], [p.training for p in points[1:]], alpha=0.5)
        axes.plot([p.round for p in checked], losses, "o-")
        axes.set(title=stages[index].name, xlabel="round", ylabel="loss")
        axes.legend(["training", "held-out speakers"])
    return figure


def _losses(point: Point) -> dict[str, float]:
    training = {} if point.training is None else {"training_loss": point.training}
    return training | {f"validation_{n}": value for n, value in (point.validation or {}).items()}


def _row(stages: Sequence[Stage], point: Point) -> dict[str, Any]:
    place = {"stage": stages[point.stage].name, "round": point.round, "training_loss": None}
    return place | _losses(point)
