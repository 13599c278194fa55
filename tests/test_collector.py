"""The collector's threshold is the caller's again after any use of wmjax."""

import gc

import numpy as np
import pytest

import wmjax
from wmjax.collector import THRESHOLD, collecting_rarely


@pytest.fixture(autouse=True)
def restored():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


@pytest.mark.parametrize(("own", "during"), [(123, THRESHOLD), (0, 0), (10**7, 10**7)])
def test_a_method_runs_with_few_collections(own, during):
    seen = []

    def fail(settings, params, prepared, clip):
        seen.append(gc.get_threshold()[0])
        raise ZeroDivisionError

    gc.set_threshold(own)
    with pytest.raises(ZeroDivisionError):
        wmjax.enhance(np.sin(np.arange(8000)), 16_000, wmjax.Method("fail", "", fail))
    assert (seen, gc.get_threshold()[0]) == ([during], own)


def test_calls_may_overlap_and_end_in_any_order():
    gc.set_threshold(123)
    first, second = collecting_rarely(), collecting_rarely()
    for call in (first, second):
        call.__enter__()
    for call in (first, second):
        call.__exit__(None, None, None)
    assert gc.get_threshold()[0] == 123
