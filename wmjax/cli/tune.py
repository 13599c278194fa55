"""Fit a method's parameters on clean speech and generated noise.

Example:
  wmjax tune LibriSpeech/train-clean-5 mine.safetensors --method wide
  wmjax enhance noisy.wav clean.wav --method wide --params mine.safetensors

Beside PARAMS_FILE it writes the losses as they come (.csv), their curve (.png)
and the parameters that did best on held-out speakers (.best). After an
interruption, the same command goes on from where it stopped.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from wmjax.cli import watch
from wmjax.cli.main import complain
from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.errors import InputError

if TYPE_CHECKING:
    from wmjax.methods.method import Method
    from wmjax.training.loop import Progress, Stage

ARGUMENTS = ("CLEAN_DIR", "PARAMS_FILE")
_SCHEDULE = ("rounds", "batch", "rate")


def define(options: flags.FlagValues) -> None:
    text = functools.partial(flags.DEFINE_string, flag_values=options)
    count = functools.partial(flags.DEFINE_integer, flag_values=options, lower_bound=1)
    text("method", "wide", "wide or fused; a network: learned, live or voice; or module:ATTRIBUTE.")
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
    flags.DEFINE_float("minutes", None, "Stop after so long; a new run goes on.", 0, None, options)
    text("tensorboard", None, "A folder to log the losses to, for TensorBoard.")
    flags.DEFINE_bool("distributed", False, "Share each batch with a cluster's hosts.", options)
    define_overwrite(options)


def run(arguments: Sequence[str], options: flags.FlagValues) -> None:
    if options.noisy and (options.noise or options.rooms):
        raise flags.Error("--noisy takes the place of mixing, so --noise and --rooms are of no use")
    if options.distributed and options.minutes is not None:
        raise flags.Error("--minutes would stop the hosts of --distributed at different rounds")
    import jax

    from wmjax.methods.params import save_params
    from wmjax.methods.table import find_method
    from wmjax.training.loop import train_loop

    if options.distributed:
        try:
            jax.distributed.initialize()
        except (ValueError, RuntimeError) as error:
            raise InputError(f"--distributed found no cluster: {error}") from error
    clean, outputs = Path(arguments[0]), watch.Outputs.beside(Path(arguments[1]))
    inputs, going_on = _inputs(clean, options), outputs.checkpoint.exists()
    for path in outputs[:-1]:
        ours = going_on and path in (outputs.csv, outputs.best)
        check_output(path, options.overwrite or ours, *inputs)
    method = find_method(options.method)

    def save(path: Path, progress: Progress) -> None:
        loss = watch.checks(progress.curve, progress.curve[-1].stage)[-1][1]
        save_params(path, progress.params, method, record=record | {"validation loss": loss})

    with watch.tensorboard(None if jax.process_index() else options.tensorboard) as board:
        params, stages, record, identity = _prepare(method, clean, options)
        start = watch.resume(outputs.checkpoint, stages, params, identity, options.overwrite)
        if jax.process_index():  # The first host alone writes.
            for _ in train_loop(stages, start):
                pass
            return
        progress = watch.follow(stages, start, outputs, identity, save, board, options.minutes)
    if progress.curve[-1][:2] < (len(stages) - 1, stages[-1].rounds):
        print(f"Wrote {outputs.checkpoint}; the same command goes on from there")
        return
    save(outputs.params, progress)
    outputs.checkpoint.unlink()
    _report(stages, progress, outputs)


def _inputs(clean: Path, options: flags.FlagValues) -> list[Path]:
    """The files that no output may replace."""
    names = options.corpus, options.params, options.config, options.noise, options.rooms
    paths = [Path(name) for name in (clean, *names, options.noisy) if name]
    if folders := [path for path in paths if path.is_dir()]:
        from wmjax.files.audio import find_audio

        paths += [path for folder in folders for path in find_audio(folder)]
    return paths


def _prepare(
    method: Method, clean: Path, options: flags.FlagValues
) -> tuple[Any, list[Stage], dict[str, Any], dict[str, Any]]:
    """The first parameters, the stages, the result's record, and what identifies this run."""
    import numpy as np

    from wmjax.corpus.store import load_corpus
    from wmjax.methods.overrides import assignments
    from wmjax.methods.params import load_params, named_leaves
    from wmjax.training.material import Material, read_dataset
    from wmjax.training.plan import plan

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
    material, talkers = (
        Material(clean, options.noise, options.rooms, options.noisy),
        method.enrol is not None,
    )
    datasets = {r: read_dataset(material, options.seed, r, talkers, complain) for r in rates}

    record = record | {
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
    return params, make_stages(corpus, datasets), record, identity


def _report(stages: Sequence[Stage], progress: Progress, outputs: watch.Outputs) -> None:
    from wmjax.files.figures import save_figure

    save_figure(outputs.png, watch.loss_curve(stages, progress.curve))
    print(f"Wrote {outputs.params} and {outputs.png}")
    for index, stage in enumerate(stages):
        first, *_, last = (loss for _, loss in watch.checks(progress.curve, index))
        print(f"{stage.name}: held-out loss {first:.4f} -> {last:.4f}")
        if last > first:
            complain(f"{stage.name}: the starting parameters did better on the held-out speakers")
    print(
        f"The best parameters, of round {watch.best(progress.curve).round}, are in {outputs.best}"
    )
