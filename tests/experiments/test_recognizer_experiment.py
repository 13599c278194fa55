import functools

import numpy as np

from experiments.recognizer import paired


@functools.cache
def distance(one, other):
    if not one or not other:
        return len(one + other)
    paired = distance(one[1:], other[1:]) + (one[0] != other[0])
    return min(paired, 1 + distance(one[1:], other), 1 + distance(one, other[1:]))


def test_the_edit_alignment_is_a_cheapest_one():
    random = np.random.default_rng(0)
    for _ in range(200):
        ours, theirs = ("".join(random.choice(list("abc"), random.integers(8))) for _ in range(2))
        pairs = paired(ours, theirs)
        unpaired = len(ours) + len(theirs) - 2 * len(pairs)
        assert distance(ours, theirs) == unpaired + sum(ours[i] != theirs[j] for i, j in pairs)
