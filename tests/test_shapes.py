"""The shape checks are on, or every other test would pass without them."""

import jax
import numpy as np
import pytest
from jaxtyping import TypeCheckError

import wmjax


@pytest.mark.parametrize("zncc", [wmjax.zncc, jax.jit(wmjax.zncc)])
def test_shapes_that_only_broadcast_are_refused(zncc):
    with pytest.raises(TypeCheckError):
        zncc(np.ones((11, 4)), np.ones((11, 1)))
