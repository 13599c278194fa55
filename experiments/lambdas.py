"""What the recognizer is worth to `wide`: each lambda and each form of log H against lambda = 0.

Example:
  python -m experiments.lambdas --data DATA --corpus large.safetensors --forms paper
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np
from absl import flags

import wmjax
from experiments.common import runner
from experiments.common.options import define_names, define_numbers
from experiments.common.summary import gains, means
from experiments.common.variants import define_set
from experiments.lab import Lab
from wmjax.search.recognition import posterior_scoring, viterbi_scoring

_METRICS = ("pesq_raw", "stoi")


def _steps_only(corpus: wmjax.Corpus, settings: wmjax.SearchSettings) -> wmjax.Scoring:
    """Transitions and durations, without log b, which favours silence."""
    scoring = viterbi_scoring(corpus, settings)
    return scoring._replace(own=np.zeros_like(scoring.own))


def _centred(corpus: wmjax.Corpus, settings: wmjax.SearchSettings) -> wmjax.Scoring:
    """log b less its state's mean, which favours typical frames of every state alike."""
    mean = np.bincount(corpus.states, corpus.log_likelihoods) / np.bincount(corpus.states).clip(1)
    centred = corpus.log_likelihoods - mean[corpus.states].astype(np.float32)
    return viterbi_scoring(dataclasses.replace(corpus, log_likelihoods=centred), settings)


_FORMS: dict[str, Callable[[wmjax.Corpus, wmjax.SearchSettings], wmjax.Scoring]] = {
    "paper": viterbi_scoring,
    "posterior": posterior_scoring,
    "steps": _steps_only,
    "centred": _centred,
}


def define(options: flags.FlagValues) -> None:
    define_numbers(options, "lambdas", None, "The values of lambda.", least=0)
    define_names(options, "forms", list(_FORMS), "The forms of log H.", _FORMS)
    define_set(options, "wide", varied=["lam"])
    flags.DEFINE_string("suite", None, "The suite to score.", flag_values=options)


def run(lab: Lab) -> None:
    wide, mixtures = wmjax.find_method("wide"), lab.suite(lab.flags.suite)
    params = lab.params(wide)
    without = lab.scores(lab.system(wide, params._replace(lam=0.0)), mixtures, _METRICS, "0")
    rows = [{"log H": "none", "lambda": "0", "files": len(without)} | means(without, _METRICS)]
    for form in lab.flags.forms:
        method = dataclasses.replace(wide, settings=wmjax.Settings(scoring=_FORMS[form]))
        for lam in lab.flags.lambdas:
            system = lab.system(method, params._replace(lam=lam))
            scores = lab.scores(system, mixtures, _METRICS, f"{form} {lam}")
            label = {"log H": form, "lambda": f"{lam:g}", "files": len(scores)}
            rows.append(label | means(scores, _METRICS) | gains(scores, without, _METRICS))
    lab.table("lambdas", rows)


if __name__ == "__main__":
    runner.main()
