"""Methods with changes: `--set`, `--sweep`, and words such as `wide+deltas+filter.exponent=1`.

A change is a key of `_SETTINGS`, `bands=N` or `minutes=N` of the corpus, or a parameter as in
`wmjax tune --set`. Tuning's bounds do not apply: an experiment may ask what lies beyond them.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from absl import flags

import wmjax
from experiments.common.options import ListFlag
from experiments.common.sources import Sources
from wmjax.errors import InputError
from wmjax.methods.overrides import assignments, settable, with_values
from wmjax.methods.table import NAMES
from wmjax.search.recognition import posterior_scoring, viterbi_scoring

UNPROCESSED = "unprocessed"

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
_OF_THE_CORPUS = ("bands", "minutes")
_PLUS = re.compile(r"\+(?!\d)")  # The one in 1e+3 is part of a number.


class Variant(NamedTuple):
    """The arguments of `Lab.system`. A corpus of None is `--corpus`."""

    method: wmjax.Method
    params: Any
    corpus: wmjax.Corpus | None


class _SetFlag(ListFlag):
    """`--set`, with what it takes to check it."""

    def __init__(
        self,
        words: Callable[[flags.FlagValues], Iterable[str]],
        varied: Collection[str] = (),
        among: Collection[str] = NAMES,
    ) -> None:
        description = "NAME=NUMBER, as for `wmjax tune`, in each method that has the parameter."
        super().__init__("set", [], description, str)
        self.words, self.varied, self.among = words, varied, among


def define_methods(
    options: flags.FlagValues,
    description: str = "The methods.",
    *,
    among: Collection[str] = NAMES,
    own: Collection[str] = (UNPROCESSED,),
    also: Sequence[str] = (),
) -> None:
    """`--methods`, `--set` and `--sweep`, which `lab.methods` and `lab.system` put to use.

    `own` are further names, which take no changes. The flags in `also` each name one more method.
    """

    def words(values: flags.FlagValues) -> list[str]:
        if not values.methods:
            raise InputError("--methods: expected at least one")
        named = [*values.methods, *(getattr(values, name) for name in also)]
        return [word for word in named if word not in own]

    changes = "Each may have changes, as in NAME+PARAMETER=NUMBER."
    flags.DEFINE_list("methods", None, f"{description} {changes}", options)
    flags.DEFINE_flag(_SetFlag(words, among=among), options)
    sweep = "As --set, but a name comes once for each value. Every combination is run as well."
    flags.DEFINE_list("sweep", [], sweep, options)


def define_set(
    options: flags.FlagValues,
    method: str | Callable[[flags.FlagValues], str],
    varied: Collection[str] = (),
) -> None:
    """`--set` alone, for an experiment on one method. It sets the `varied` parameters itself."""
    flag = _SetFlag(lambda values: [method(values) if callable(method) else method], varied)
    flags.DEFINE_flag(flag, options)


def check(lab: Sources) -> None:
    """Refuse any method, change, `--set` or `--sweep` that could not be run or has no effect."""
    if (flag := _set_flag(lab.flags)) is None:
        return
    words = list(flag.words(lab.flags))
    for word in words:
        if method_name(word) not in flag.among:
            raise InputError(f"{method_name(word)!r} is none of {', '.join(flag.among)}")
    given = [name for name, _ in numbers(lab.flags.set, "--set")]
    if twice := [name for name in given if given.count(name) > 1]:
        raise InputError(f"--set: {twice[0]!r} is given twice")
    if varied := [name for name in given if name in flag.varied]:
        raise InputError(f"--set: this experiment sets {varied[0]!r} itself")
    parameters = [name for word in words for name in settable(overridden(lab, method_name(word)))]
    _require("--set", given, parameters)
    if "sweep" in lab.flags:
        _require("--sweep", _axes(lab), [name for word in words for name in _names(lab, word)])
        words += swept(lab)
    for word in words:
        if method_name(word) in flag.among:
            _parse(lab, word)


def method_name(word: str) -> str:
    return _PLUS.split(word)[0]


def numbers(words: Iterable[str], where: str) -> list[tuple[str, float]]:
    """The names and numbers of NAME=NUMBER, which must be finite in float32."""
    pairs = assignments(words, where)
    for name, value in pairs:
        if math.isnan(value) or abs(value) > float(np.finfo(np.float32).max):
            raise InputError(f"{where}: {name} must be finite, not {value:g}")
    return pairs


def overridden(lab: Sources, method: str | wmjax.Method) -> Any:
    """A method's stored parameters, with the values of `--set` that it has."""
    found = wmjax.find_method(method)
    params = lab.stored_params(found)
    if _set_flag(lab.flags) is None:
        return params
    pairs, known = numbers(lab.flags.set, "--set"), settable(params)
    values = {name: value for name, value in pairs if name in known}
    return with_values(found.name, params, values) if values else params


def swept(lab: Sources) -> list[str]:
    """`--methods`, each followed by its forms at every point of `--sweep`."""
    words, axes = [], _axes(lab)
    for word in lab.flags.methods:
        names = _names(lab, word) if axes and method_name(word) in NAMES else ()
        points = itertools.product(*(axis for name, axis in axes.items() if name in names))
        words += [word, *("+".join((word, *point)) for point in points)]
    return list(dict.fromkeys(words))


def variant(lab: Sources, word: str) -> Variant:
    """A word's changes come on top of `--params` and `--set`."""
    method, params, changes = _parse(lab, word)
    corpus = None
    for key, value in changes:
        corpus = _changed(corpus or lab.corpus, key, value, lab.flags.seed)
    return Variant(method, params, corpus)


def _parse(lab: Sources, word: str) -> tuple[wmjax.Method, Any, list[tuple[str, float]]]:
    """The changes to the corpus are checked, and left to be made."""
    name, *changes = _PLUS.split(word)
    method, of_the_corpus = wmjax.find_method(name), []
    params = overridden(lab, method)
    for change in changes:
        if change in _SETTINGS:
            if not all(hasattr(method.settings, field) for field in _SETTINGS[change]):
                raise InputError(f"{word}: {name} has no {change!r} to change")
            settings = dataclasses.replace(method.settings, **_SETTINGS[change])
            method = dataclasses.replace(method, settings=settings)
            continue
        ((key, value),) = numbers([change], word)
        if key not in _OF_THE_CORPUS or not method.prepare:
            params = with_values(name, params, {key: value})
        elif key == "bands" and value not in range(2, 258):
            raise InputError(f"{word}: expected a whole number of bands from 2 to 257")
        elif key == "minutes" and not 0 < value <= (most := duration(lab.corpus)):
            raise InputError(f"{word}: the corpus lasts {most:.1f} minutes")
        else:
            of_the_corpus.append((key, value))
    return method, params, of_the_corpus


def duration(corpus: wmjax.Corpus) -> float:
    """In minutes."""
    return len(corpus.audio) / (60 * wmjax.RATE)


def _set_flag(options: flags.FlagValues) -> _SetFlag | None:
    flag = "set" in options and options["set"]
    return flag if isinstance(flag, _SetFlag) else None


def _axes(lab: Sources) -> dict[str, list[str]]:
    """The words of `--sweep` under their names."""
    words, axes = getattr(lab.flags, "sweep", ()), dict[str, list[str]]()
    for word, (name, _) in zip(words, numbers(words, "--sweep"), strict=True):
        axes.setdefault(name, []).append(word)
    return axes


def _names(lab: Sources, word: str) -> list[str]:
    """All that a change may give a number."""
    method = wmjax.find_method(method_name(word))
    return [*settable(overridden(lab, method)), *(_OF_THE_CORPUS if method.prepare else ())]


def _require(flag: str, names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            choices = ", ".join(dict.fromkeys(known)) or "none"
            raise InputError(f"{flag}: no method of this run has {name!r}; they have {choices}")


@functools.lru_cache(maxsize=2)
def _changed(corpus: wmjax.Corpus, key: str, value: float, seed: int) -> wmjax.Corpus:
    """Other bands, or sentences drawn at random. A smaller draw is part of a larger one."""
    if key == "bands":
        return corpus.with_bands(int(value))
    order = np.random.default_rng(seed).permutation(len(corpus.names))
    minutes = np.cumsum(np.diff(corpus.sample_bounds)[order]) / (60 * wmjax.RATE)
    return corpus.subset(sorted(order[: np.searchsorted(minutes, value) + 1]))
