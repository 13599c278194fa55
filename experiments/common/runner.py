"""What all experiments share: flags, data, resumable work, outputs and their record.

An experiment is a module with `define(options)`, which adds its own flags, and `run(lab)`. Their
values come from `configs/NAME.toml`, then its `[quick]` table under `--quick`, then the command
line.
"""

from __future__ import annotations

import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from absl import flags

from experiments.lab import Lab
from wmjax.cli.main import flags_help, guarded, wants_help
from wmjax.errors import InputError
from wmjax.files.cache import cache_compilations

CONFIGS = Path(__file__).parents[2] / "configs"


def main() -> None:
    """Run the module that Python was started with, and exit."""
    sys.exit(guarded(lambda: launch(sys.modules["__main__"], sys.argv[1:])))


def launch(experiment: ModuleType, words: Sequence[str]) -> None:
    """Run an experiment with a command line, in this process."""
    name = Path(str(experiment.__file__)).stem
    options = flags.FlagValues()
    if hasattr(experiment, "define"):
        experiment.define(options)
    _define_shared(options, name)
    helping = wants_help(words)
    if stray := options([name, *([] if helping else words)])[1:]:
        raise flags.Error(f"expected only flags, not {stray[0]!r}")
    _configure(options, Path(options.config))
    if helping:
        print(f"{experiment.__doc__}\n{flags_help(options)}")
        return
    cache_compilations(Path(options.out) / "cache")
    lab = Lab(name, options, experiment.run)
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
    flags.DEFINE_list("snrs", "-5,0,5,10", "SNRs in dB at which to mix them.", options)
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
