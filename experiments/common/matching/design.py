"""The paper's design: every sentence in every noise at every SNR."""

from __future__ import annotations

import math
import zlib
from pathlib import Path

import numpy as np
from absl import flags

from experiments.common.options import define_numbers
from experiments.common.variants import define_methods
from experiments.lab import Lab
from wmjax import RATE, InputError
from wmjax.datasets.databases import Utterance
from wmjax.datasets.suites import Mixture, cross
from wmjax.files.audio import read_mono


def define_design(options: flags.FlagValues) -> None:
    flags.DEFINE_list("noises", None, "The files of --noise to use, by name. Empty: all.", options)
    define_numbers(options, "seconds", None, "LEAST,MOST: use only sentences of that length.")


def define_variants(options: flags.FlagValues) -> None:
    """The design's flags, and the methods to compare in it."""
    define_methods(options)
    define_design(options)


def sentences(lab: Lab, speech: list[Utterance]) -> list[Utterance]:
    """Those within `--seconds`. One padded length means one compilation."""
    if not lab.flags.seconds:
        return speech
    if len(lab.flags.seconds) != 2:
        raise InputError("--seconds: expected two numbers, such as 3.1,6.1")
    least, most = lab.flags.seconds
    if kept := [one for one in speech if least <= len(read_mono(one.path)) / RATE <= most]:
        return kept
    raise InputError(f"{lab.flags.speech}: has no sentence of {least:g} to {most:g} s")


def mixtures(lab: Lab, speech: list[Utterance] | None = None) -> list[Mixture]:
    """The design's first `--limit` mixtures, in an order that takes noises and SNRs in turn.

    A condition's mixtures depend on neither the limit nor the other conditions, so a larger run,
    or one at a single SNR, reuses what is cached.
    """
    speech, noises, snrs = sentences(lab, speech or lab.speech()), _noises(lab), lab.snrs
    if not snrs:
        raise InputError("--snrs: expected at least one")
    conditions, period = len(noises) * len(snrs), math.lcm(len(noises), len(snrs))
    count = min(lab.flags.limit or conditions * len(speech), conditions * len(speech))
    queues = []
    for turn in range(min(conditions, count)):
        noise, snr = noises[turn % len(noises)], snrs[(turn + turn // period) % len(snrs)]
        seed = zlib.crc32(f"{lab.flags.seed} {noise.stem!a} {snr:g}".encode())
        order = np.random.default_rng(seed).permutation(len(speech))
        chosen = [speech[index] for index in order[: len(range(turn, count, conditions))]]
        queues.append(cross(chosen, [noise], [snr], seed))
    return [queues[turn % conditions][turn // conditions] for turn in range(count)]


def _noises(lab: Lab) -> list[Path]:
    found = lab.noises()
    if missing := set(lab.flags.noises or ()) - {path.stem for path in found}:
        raise InputError(f"{lab.flags.noise}: lacks {min(missing)!r}; --noises '' uses all it has")
    return [path for path in found if not lab.flags.noises or path.stem in lab.flags.noises]
