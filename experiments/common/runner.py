"""What all experiments share: flags, data, resumable work, outputs and their record.

An experiment is an absl program with `define(options)`, which adds its own flags, and `run(lab)`.
Their values come from `configs/NAME.toml`, then its `[quick]` table under `--quick`, then the
command line.
"""

from __future__ import annotations

import contextlib
import re
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from absl import app, flags, logging

from experiments.common import variants
from experiments.common.options import define_numbers
from experiments.lab import Lab
from wmjax.cli.main import guarded
from wmjax.errors import InputError
from wmjax.files.cache import cache_compilations

CONFIGS = Path(__file__).parents[2] / "configs"
_HELP = re.compile(r"--?(h|\?|help|helpshort|helpfull|helpxml)")


def main() -> None:
    """Hand the module that Python was started with to `app.run`, and exit."""
    experiment = sys.modules["__main__"]
    options = _options(experiment)
    # `options` holds what makes a run, without absl's own flags; `flags.FLAGS` holds both.
    at_module_level = flags.FLAGS.get_key_flags_for_module(experiment)
    for name in options:
        flags.DEFINE_flag(options[name], module_name=sys.argv[0])
    for flag in at_module_level:
        options[flag.name] = flag

    def parse(argv: list[str]) -> Lab:
        # absl shows help as soon as it meets the flag, which is before the config is read.
        asked = ["--help" if word == "-h" else word for word in argv if _HELP.fullmatch(word)]
        words = [word for word in argv[1:] if not _HELP.fullmatch(word)]
        # At absl's own verbosity, JAX would report each accelerator that the machine lacks.
        _parse(flags.FLAGS, [argv[0], f"--verbosity={logging.WARNING}", *words])
        if asked:
            with contextlib.suppress(SystemExit):  # Its status would be that of a failure.
                flags.FLAGS([argv[0], *asked])
            sys.exit(0)
        return _checked(experiment, options)

    sys.exit(guarded(lambda: app.run(lambda lab: _run(experiment, lab), flags_parser=parse)))


def launch(experiment: ModuleType, words: Sequence[str]) -> None:
    """Run an experiment in this process, leaving `flags.FLAGS` alone."""
    options = _options(experiment)
    _parse(options, [_name(experiment), *words])
    _run(experiment, _checked(experiment, options))


def _name(experiment: ModuleType) -> str:
    return Path(str(experiment.__file__)).stem


def _options(experiment: ModuleType) -> flags.FlagValues:
    options = flags.FlagValues()
    if hasattr(experiment, "define"):
        experiment.define(options)
    _define_shared(options, _name(experiment))
    return options


def _parse(options: flags.FlagValues, argv: Sequence[str]) -> None:
    try:
        stray = options(argv)[1:]
    except UnicodeDecodeError as error:
        raise flags.Error(f"--flagfile: is not text: {error}") from error
    if stray:
        raise flags.Error(f"expected only flags, not {stray[0]!r}")
    _configure(options, Path(options.config))


def _checked(experiment: ModuleType, options: flags.FlagValues) -> Lab:
    options.mark_as_parsed()
    cache_compilations(Path(options.out) / "cache")
    lab = Lab(_name(experiment), options, experiment.run)
    variants.check(lab)
    return lab


def _run(experiment: ModuleType, lab: Lab) -> None:
    experiment.run(lab)
    lab.write_record()


def _define_shared(options: flags.FlagValues, name: str) -> None:
    def text(flag: str, default: str | None, description: str) -> None:
        flags.DEFINE_string(flag, default, description, flag_values=options)

    flags.DEFINE_bool("quick", False, "Run small, on shipped and generated data.", options)
    text("out", "results", "Results go to OUT/NAME, and work that can be reused to OUT/cache.")
    text("config", str(CONFIGS / f"{name}.toml"), "The flags' defaults, as TOML.")
    text("data", "data", "The folder that holds `suites/NAME.csv`, and where its paths start.")
    text("speech", "speech/test", "Clean sentences: FOLDER or KIND:FOLDER, here or in --data.")
    text("noise", "noise/test", "A noise recording or a folder of them, here or in --data.")
    define_numbers(options, "snrs", "-5,0,5,10", "SNRs in dB at which to mix them.")
    text("training", "speech/untranscribed", "Clean sentences to fit on, as for --speech.")
    text("corpus", None, "A corpus file, or sentences as for --speech, in place of the starter.")
    text("params", None, "A parameter file, for the method that it was tuned for.")
    flags.DEFINE_integer(
        "limit",
        None,
        "Use at most this many items, spread over the conditions.",
        1,
        flag_values=options,
    )
    flags.DEFINE_integer("seed", 0, "The seed of all random choices.", 0, flag_values=options)


def _configure(options: flags.FlagValues, path: Path) -> None:
    """Make a file's values the defaults, which the command line overrides."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        quick = values.pop("quick", {})
        for flag, value in (values | (quick if options.quick else {})).items():
            options.set_default(flag, list(map(str, value)) if isinstance(value, list) else value)
    except (ValueError, TypeError, flags.Error) as error:
        raise InputError(f"{path}: {error}") from error
