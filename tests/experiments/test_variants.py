"""`--set`, `--sweep` and a method's changes: what they give, and what they refuse."""

import csv
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from absl import flags

import wmjax
from experiments import scores
from experiments.common import runner
from experiments.common.variants import variant
from wmjax.methods.params import named_leaves
from wmjax.methods.published import LITERAL
from wmjax.training.plan import plan


@pytest.fixture
def lab(tmp_path):
    """The `Lab` that an experiment's `run` would be given. No work is done."""

    def make(*words, name="scores"):
        module, labs = import_module(f"experiments.{name}"), []
        idle = SimpleNamespace(__file__=module.__file__, define=module.define, run=labs.append)
        runner.launch(idle, [f"--out={tmp_path}", *words])
        return labs[0]

    return make


def test_a_variant_makes_its_changes(lab):
    method, params, corpus = variant(lab(), "wide-2017+deltas+lam=0.3+minutes=0.2+bands=3e+1")
    assert method.settings.deltas
    assert params == method.params()._replace(lam=0.3)
    assert corpus.mel.shape[1] == 30
    assert 12 <= len(corpus.audio) / wmjax.RATE < 20
    assert set(corpus.names) < set(variant(lab(), "wide+minutes=1").corpus.names)


def test_the_literal_variant_is_the_papers_words(lab):
    assert variant(lab(), "wide-2017+literal").method.settings == LITERAL


@pytest.mark.parametrize("name", ["wide", "fused"])
def test_every_name_of_tune_means_the_same_here(lab, name):
    method = wmjax.find_method(name)
    values = {key: float(np.min(top)) for key, top in named_leaves(method.tuning.bounds[1]).items()}
    words = [f"{key}={value}" for key, value in values.items()]
    tuned = named_leaves(plan(method, values=values).start)
    assert all(np.allclose(tuned[key], value) for key, value in values.items())
    by_set = lab(f"--methods={name}", f"--set={','.join(words)}").params(name)
    for params in (by_set, variant(lab(), "+".join([name, *words])).params):
        np.testing.assert_equal(named_leaves(params), tuned)


def test_a_change_comes_over_set_and_set_over_params(lab, tmp_path):
    wmjax.save_params(tmp_path / "mine", wmjax.Params(lam=0.5, taper=0.5, scale=0.5), "wide")
    made = lab(f"--params={tmp_path}/mine", "--methods=wide,omlsa", "--set=lam=2,taper=2")
    params = variant(made, "wide+lam=3").params
    assert (params.lam, params.taper, params.scale) == (3, 2, 0.5)


def test_a_sweep_crosses_the_names_that_each_method_has(lab):
    made = lab("--methods=wide,learned,fsc+deltas", "--sweep=taper=0,lam=1,taper=2,lam=3")
    assert made.methods == [
        "wide",
        *(f"wide+taper={taper}+lam={lam}" for taper in (0, 2) for lam in (1, 3)),
        "learned",
        *(f"fsc+deltas{change}" for change in ("", "+lam=1", "+lam=3")),
    ]


@pytest.mark.slow
def test_set_and_sweep_reach_the_audio(tmp_path):
    def snrs(word):
        words = ["--quick", f"--out={tmp_path}", "--methods=mask2d", "--metrics=snr", word]
        runner.launch(scores, words)
        with (tmp_path / "quick/scores/scores.csv").open() as file:
            return {row["method"]: row["snr"] for row in csv.DictReader(file)}

    swept, fixed = snrs("--sweep=neighbour_weight=0"), snrs("--set=neighbour_weight=0")
    assert fixed["mask2d"] == swept["mask2d+neighbour_weight=0"] != swept["mask2d"]


def test_a_list_of_numbers_takes_commas_and_repeats(lab):
    made = lab("--reaches=1,2", "--reaches=3", "--snrs=1", "--snrs=-2,3", name="oracle")
    assert (made.flags.reaches, made.snrs) == ([1, 2, 3], [-2, 3])


@pytest.mark.parametrize(
    ("name", "word", "cause"),
    [
        ("scores", "--methods=wide,wode", "'wode' is none of"),
        ("scores", "--methods=", "at least one"),
        ("scores", "--methods=wide+literal", "no 'literal'"),
        ("scores", "--methods=wide+lambda=1", "no 'lambda'"),
        ("scores", "--methods=wide+lam=nan", "must be finite"),
        ("scores", "--methods=wide+lam", "NAME=NUMBER"),
        ("scores", "--methods=wide+bands=2.5", "whole number"),
        ("scores", "--methods=wide+minutes=1000", "the corpus lasts"),
        ("scores", "--methods=logmmse+deltas", "no 'deltas'"),
        ("scores", "--methods=logmmse+bands=80", "no 'bands'"),
        ("scores", "--methods=learned+model.blocks=2", "it has none"),
        ("scores", "--baseline=wide+exponent=1", "filter.exponent"),
        ("scores", "--set=wide.lam=0", "no method of this run has 'wide.lam'"),
        ("scores", "--set=lam=0,lam=1", "twice"),
        ("scores", "--set=lam=1e39", "must be finite"),
        ("scores", "--sweep=lam=0,1", "NAME=NUMBER, not '1'"),
        ("scores", "--sweep=lam=0,level=1", "no method of this run has 'level'"),
        ("scores", "--sweep=bands=40,bands=1", "whole number"),
        ("ablation", "--set=lam=0", "wide.lam"),
        ("ablation", "--variants=no masks", "'no masks' is none of"),
        ("benchmark", "--parts=mask,scripts", "'scripts' is none of"),
        ("convergence", "--methods=fsc,omlsa", "'omlsa' is none of"),
        ("lambdas", "--set=lam=1", "sets 'lam' itself"),
        ("lambdas", "--lambdas=0.1,-1", "less than 0"),
        ("masks", "--methods=wide", "'wide' is none of"),
        ("recognition", "--scores=true=0.1,oracle=0.1", "neither"),
        ("recordings", "--method=wide+lambda=1", "no 'lambda'"),
        ("tuning", "--checks=lambdas", "'lambdas' is none of"),
    ],
)
def test_a_mistake_is_refused_before_the_experiment_runs(lab, name, word, cause):
    with pytest.raises((wmjax.InputError, flags.Error), match=cause):
        lab(word, name=name)
