"""Time wmjax beside what it should approach, both sides in the same run, on a quiet machine.

Each time is the least of --tries, and the first run, which compiles, is shown apart. Finished
parts are kept, so name a new --out to measure again.

Example:
  python -m experiments.benchmark --core
  python -m experiments.benchmark --data DATA --corpus large.safetensors
"""

from __future__ import annotations

from importlib import import_module

import jax
from absl import flags

from experiments.common import runner
from experiments.common.options import define_names
from experiments.lab import Lab

_PARTS = {
    "core": ("matching", "batched", "mask", "scaling"),
    "training": ("training", "tuning", "learning"),
    "streams": ("live",),
    "recordings": (
        "product",
        "sweep",
        "published_large",
        "starter",
        "default",
        "voice",
        "one_file",
        "script",
        "long",
    ),
}
_HOMES = {part: home for home, parts in _PARTS.items() for part in parts}


def define(options: flags.FlagValues) -> None:
    def count(name: str, description: str) -> None:
        flags.DEFINE_integer(name, None, description, 1, flag_values=options)

    flags.DEFINE_bool("core", False, "Only generated arrays, with no audio library.", options)
    define_names(options, "parts", list(_HOMES), "The parts to run.", _HOMES)
    flags.DEFINE_string("baseline", None, "Another checkout to train beside.", options)
    count("batch", "The mixtures in a step of training, and the inputs in a batched search.")
    count("tries", "The runs of each side, of which the quickest counts.")
    count("segments", "The size of the generated corpus.")
    count("sentences", "The sentences that the paper's sweep is timed on.")
    flags.DEFINE_float("minutes", None, "The length of the long recording.", flag_values=options)


def run(lab: Lab) -> None:
    if not lab.flags.quick:
        jax.config.update("jax_enable_compilation_cache", False)  # Or first runs would not compile.
    rows = []
    for part in lab.flags.parts:
        if _HOMES[part] == "core" or part == "training" or not lab.flags.core:
            measure = getattr(import_module(f"experiments.common.speed.{_HOMES[part]}"), part)
            key = measure, lab.flags.limit, jax.devices()[0].device_kind
            rows += lab.cached(key, lambda measure=measure: list(measure(lab)))  # type: ignore[misc]
    lab.table("benchmark", rows)


if __name__ == "__main__":
    runner.main()
