from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from safetensors.numpy import load_file

from wmjax.errors import InputError
from wmjax.methods.method import Method
from wmjax.methods.params import load_params, save_params


class Inner(NamedTuple):
    lam: float = 0.1
    weights: np.ndarray = np.ones((2, 3), np.float32)


class Outer(NamedTuple):
    inner: Inner = Inner()
    floor: float = 0.07


TOY = Method("toy", "A method with nested parameters.", lambda *_: None, params=Outer)
TUNED = Outer(Inner(0.25, np.arange(6, dtype=np.float32).reshape(3, 2).T), 0.5)
VERSION_1 = Path(__file__).parents[1] / "data" / "params-v1.safetensors"


def assert_tuned(params):
    assert isinstance(params, Outer)
    assert (params.inner.lam, params.floor) == (0.25, 0.5)
    np.testing.assert_array_equal(params.inner.weights, [[0, 2, 4], [1, 3, 5]])


def test_a_saved_file_loads_here_and_in_safetensors(tmp_path):
    save_params(tmp_path / "p", TUNED, TOY)
    assert_tuned(load_params(str(tmp_path / "p"), TOY))
    assert set(load_file(tmp_path / "p")) == {"inner.lam", "inner.weights", "floor"}


def test_version_1_still_opens():
    assert_tuned(load_params(VERSION_1, TOY))


def test_a_parameter_newer_than_the_file_keeps_its_shipped_value():
    later = replace(TOY, params=lambda: {"inner": Inner(), "floor": 0.0, "added": 3.0})
    params = load_params(VERSION_1, later)
    assert (params["floor"], params["added"]) == (0.5, 3.0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "other"}, "method 'toy', not 'other'"),
        ({"params": lambda: {"inner": Inner()}}, "no parameter called 'floor'"),
        ({"params": lambda: Outer(Inner(weights=np.ones(6)))}, r"inner.weights has the shape"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(change, cause):
    with pytest.raises(InputError, match=f"params-v1.safetensors: .*{cause}"):
        load_params(VERSION_1, replace(TOY, **change))


def test_nan_is_never_written(tmp_path):
    with pytest.raises(InputError, match="floor is NaN"):
        save_params(tmp_path / "p", Outer(floor=np.nan), TOY)
    assert not list(tmp_path.iterdir())
