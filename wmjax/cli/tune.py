"""Fit a method's parameters on clean speech and generated noise.

Example:
  wmjax tune LibriSpeech/train-clean-5 mine.safetensors --method wide
  wmjax enhance noisy.wav clean.wav --method wide --params mine.safetensors

It also draws the loss curve, as a PNG beside PARAMS_FILE. After an
interruption, the same command goes on from where it stopped.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from wmjax.cli.main import complain
from wmjax.cli.material import Material, read_dataset
from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wmjax.training.loop import Point, Progress, Stage

ARGUMENTS = ("CLEAN_DIR", "PARAMS_FILE")
_SCHEDULE = ("rounds", "batch", "rate")


def define(options: flags.FlagValues) -> None:
    text = functools.partial(flags.DEFINE_string, flag_values=options)
    count = functools.partial(flags.DEFINE_integer, flag_values=options, lower_bound=1)
    text("method", "wide", "wide or fused; or a network: learned, live or voice.")
    text("corpus", None, "A file from `wmjax corpus`, in place of the starter corpus.")
    text("noise", None, "A folder of noise recordings, to use beside the generated noise.")
    text("rooms", None, "For a network: a folder of impulse responses, beside the generated rooms.")
    text("noisy", None, "A folder of noisy versions of CLEAN_DIR, to use in place of mixing.")
    text("params", None, "A parameter file to start from, or `shipped`.")
    text("config", None, "For a network: a TOML file of stages, each a model and its training.")
    words = functools.partial(flags.DEFINE_list, flag_values=options)
    words("set", [], "Values, such as lam=0.002; for a network, such as model.blocks=2.")
    words("only", [], "Fit only these parameters or groups of them; for a network, these stages.")
    count("rounds", None, "How long to fit. Each method has its own default, as for the next two.")
    count("batch", None, "Mixtures of 3 s in each step.")
    flags.DEFINE_float("rate", None, "The first step's size.", 0, 1, options)
    count("seed", 0, "Chooses the mixtures and the held-out speakers.", lower_bound=0)
    define_overwrite(options)


def run(arguments: Sequence[str], options: flags.FlagValues) -> None:
    import numpy as np

    from wmjax.corpus.store import load_corpus
    from wmjax.files.figures import save_figure
    from wmjax.methods.overrides import assignments
    from wmjax.methods.params import load_params, named_leaves, save_params
    from wmjax.methods.table import find_method
    from wmjax.training.plan import plan

    folder, output = map(Path, arguments)
    material = Material(folder, options.noise, options.rooms, options.noisy)
    if options.noisy and (options.noise or options.rooms):
        raise flags.Error("--noisy takes the place of mixing, so --noise and --rooms are of no use")
    picture, checkpoint = (output.with_name(output.name + end) for end in (".png", ".checkpoint"))
    inputs = [Path(name) for name in (options.corpus, options.params, options.config) if name]
    inputs += _recordings(*material)
    for path in (output, picture):
        check_output(path, options.overwrite, *inputs)
    method = find_method(options.method)
    schedule = {name: options[name].value for name in _SCHEDULE if options[name].value is not None}
    start = method.params() if options.params == "shipped" else None
    if options.params and start is None:
        start = load_params(options.params, method)
    try:
        values = dict(assignments(options.set))
    except InputError as error:
        raise flags.Error(error) from error
    params, rates, make_stages, record = plan(
        method,
        start,
        only=options.only,
        values=values,
        config=Path(options.config) if options.config else None,
        seed=options.seed,
        **schedule,
    )
    if options.rooms and method.tuning:
        raise flags.Error(f"{method.name} is tuned on dry speech, and takes no --rooms")
    if options.corpus and not method.prepare:
        complain(f"{options.corpus}: not read; only the matching methods use a corpus")
    corpus = load_corpus(options.corpus) if method.prepare else None
    talkers = method.enrol is not None
    datasets = {rate: read_dataset(material, options.seed, rate, talkers) for rate in rates}
    stages = make_stages(corpus, datasets)

    record |= {
        "only": options.only,
        "seed": options.seed,
        "recorded noise": bool(options.noise or options.noisy),
        "measured rooms": bool(options.rooms),
    }
    identity = record | {
        "method": method.name,
        "audio": [datasets[rate].checksum() for rate in sorted(rates)],
        "corpus": corpus and zlib.crc32(corpus.level.tobytes()),
        "starting values": zlib.crc32(
            b"".join(np.float32(leaf).tobytes() for leaf in named_leaves(params).values())
        ),
    }
    progress = _follow(stages, _resume(checkpoint, stages, params, identity, options.overwrite),
                       checkpoint, identity)  # fmt: skip
    checks = [point for point in progress.curve if point.validation is not None]
    save_params(
        output, progress.params, method, record=record | {"validation loss": checks[-1].validation}
    )
    save_figure(picture, _loss_curve(stages, progress.curve))
    checkpoint.unlink()
    print(f"Wrote {output} and {picture}")
    for index, stage in enumerate(stages):
        first, *_, last = (point.validation or 0 for point in checks if point.stage == index)
        print(f"{stage.name}: held-out loss {first:.4f} -> {last:.4f}")
        if last > first:
            complain(f"{stage.name}: the starting parameters did better on the held-out speakers")


def _recordings(*folders: Path | str | None) -> list[Path]:
    from wmjax.files.audio import find_audio

    return [path for folder in folders if folder for path in find_audio(Path(folder))]


def _resume(
    checkpoint: Path, stages: Sequence[Stage], params: Any, identity: dict[str, Any], discard: bool
) -> Progress:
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


def _follow(
    stages: Sequence[Stage], start: Progress, checkpoint: Path, identity: dict[str, Any]
) -> Progress:
    from tqdm import tqdm

    from wmjax.training.checkpoint import save_checkpoint
    from wmjax.training.loop import train_loop

    progress, total = start, sum(stage.rounds + 1 for stage in stages)
    rounds = train_loop(stages, start)
    for progress in tqdm(rounds, total=total, initial=len(start.curve), leave=False, disable=None):
        save_checkpoint(checkpoint, progress, identity)
        if (point := progress.curve[-1]).validation is not None:
            stage = stages[point.stage]
            where = f"{stage.name}, round {point.round} of {stage.rounds}"
            with tqdm.external_write_mode():
                print(f"{where}: held-out loss {point.validation:.4f}", flush=True)
    return progress


def _loss_curve(stages: Sequence[Stage], curve: Sequence[Point]) -> Figure:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 + 3 * len(stages), 3.5), dpi=110, layout="constrained")
    for index, axes in enumerate(figure.subplots(1, len(stages), squeeze=False)[0]):
        points = [point for point in curve if point.stage == index]
        checked = [point for point in points if point.validation is not None]
        axes.plot([p.round for p in points[1:]], [p.training for p in points[1:]], alpha=0.5)
        axes.plot([p.round for p in checked], [p.validation for p in checked], "o-")
        axes.set(title=stages[index].name, xlabel="round", ylabel="loss")
        axes.legend(["training", "held-out speakers"])
    return figure
