"""A method with changes, written as one word, such as `wide+deltas+lam=0.01`.

A change is a key of `_SETTINGS`, `bands=N`, `minutes=N` of the corpus, or `PARAMETER=NUMBER`.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np
from absl import flags

import wmjax
from experiments.common.matching.design import define_design
from experiments.lab import UNPROCESSED, Lab, System
from wmjax.search.recognition import posterior_scoring, viterbi_scoring

_SETTINGS: dict[str, dict[str, Any]] = {
    "deltas": {"deltas": True},
    "power_features": {"magnitude_features": False},
    "power_filter": {"magnitude_filter": False},
    "density": {"scoring": viterbi_scoring},
    "posterior": {"scoring": posterior_scoring},
}
_SETTINGS["literal"] = (
    _SETTINGS["power_features"] | _SETTINGS["power_filter"] | _SETTINGS["density"]
)


class Variant(NamedTuple):
    """The arguments of `Lab.system`. A corpus of None is `--corpus`."""

    method: wmjax.Method
    params: Any
    corpus: wmjax.Corpus | None


def define_variants(options: flags.FlagValues) -> None:
    """`--methods`, and the design's flags."""
    flags.DEFINE_list("methods", None, "Names, with any +deltas, +bands=80, +lam=0.2.", options)
    define_design(options)


def variant(lab: Lab, word: str) -> Variant:
    name, *changes = word.split("+")
    method = wmjax.find_method(name)
    params, corpus = lab.params(method), None
    for change in changes:
        key, _, text = change.partition("=")
        if change in _SETTINGS and all(hasattr(method.settings, f) for f in _SETTINGS[change]):
            settings = dataclasses.replace(method.settings, **_SETTINGS[change])
            method = dataclasses.replace(method, settings=settings)
        elif key in ("bands", "minutes") and method.prepare:
            corpus = _changed(corpus or lab.corpus, key, number(word, text), lab.flags.seed)
        elif key in getattr(params, "_fields", ()) and np.isscalar(getattr(params, key)):
            params = params._replace(**{key: number(word, text)})
        else:
            raise wmjax.InputError(f"{word}: {name} has no {key!r} to change")
    return Variant(method, params, corpus)


def system(lab: Lab, word: str) -> System:
    return lab.system(word) if word == UNPROCESSED else lab.system(*variant(lab, word))


def number(word: str, text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise wmjax.InputError(f"{word}: expected a number, not {text!r}")


@functools.lru_cache(maxsize=2)
def _changed(corpus: wmjax.Corpus, key: str, value: float, seed: int) -> wmjax.Corpus:
    """Other bands, or sentences drawn at random. A smaller draw is part of a larger one."""
    if key == "bands":
        if value not in range(2, 258):
            raise wmjax.InputError(f"bands={value:g}: expected a whole number from 2 to 257")
        return corpus.with_bands(int(value))
    order = np.random.default_rng(seed).permutation(len(corpus.names))
    minutes = np.cumsum(np.diff(corpus.sample_bounds)[order]) / (60 * wmjax.RATE)
    if not 0 < value <= minutes[-1]:
        raise wmjax.InputError(f"minutes={value:g}: the corpus lasts {minutes[-1]:.1f} minutes")
    return corpus.subset(sorted(order[: np.searchsorted(minutes, value) + 1]))
