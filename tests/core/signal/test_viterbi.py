import itertools

import jax
import numpy as np
import pytest

from wmjax.signal.viterbi import viterbi


def enumerate_paths(initial, transitions, emissions, final):
    """Every path's score. `transitions[t, i, j]` scores the step from i into j at frame t."""
    frames, states = emissions.shape
    return {
        path: initial[path[0]]
        + emissions[range(frames), path].sum()
        + transitions[range(1, frames), path[:-1], path[1:]].sum()
        + final[path[-1]]
        for path in itertools.product(range(states), repeat=frames)
    }


@pytest.mark.parametrize("form", ["dense", "varying", "sparse"])
def test_agrees_with_enumeration(form):
    solve = jax.jit(viterbi)
    for seed in range(12):
        random = np.random.default_rng(seed)
        initial, final = random.normal(size=(2, 3))
        emissions = random.normal(size=(5, 3))
        transitions = random.normal(size=(5, 3, 3))
        sources, length = None, 1 + seed % 5
        if form != "varying":
            transitions[:] = transitions[0]
        arrivals = transitions.transpose(0, 2, 1) if form == "varying" else transitions[0].T
        if form == "sparse":
            sources = np.array([[0, 2], [1, 0], [2, 1]])
            arrivals = np.take_along_axis(arrivals, sources, 1)
            transitions[:, [1, 2, 0], [0, 1, 2]] = -np.inf
        scores = enumerate_paths(initial, transitions, emissions[:length], final)
        best = max(scores, key=scores.get)

        found = solve(initial, arrivals, emissions, sources=sources, final=final, length=length)

        assert found.states.tolist() == [*best, *[best[-1]] * (5 - length)]
        assert found.score == pytest.approx(scores[best], abs=1e-5)


def test_ten_thousand_steps_match_float64():
    random = np.random.default_rng(0)
    transitions = np.log(random.dirichlet(np.ones(4), 4)).astype(np.float32)
    emissions = random.normal(-100, 2, (10_000, 4)).astype(np.float32)
    best = emissions[0].astype(np.float64)
    for frame in emissions[1:]:
        best = (best[:, None] + transitions).max(0) + frame

    found = jax.jit(viterbi)(np.zeros(4, np.float32), transitions.T, emissions)

    path = np.asarray(found.states)
    steps = transitions[path[:-1], path[1:]].sum(dtype=np.float64)
    achieved = steps + emissions[np.arange(len(path)), path].sum(dtype=np.float64)
    assert achieved == pytest.approx(best.max(), abs=1e-3)
    assert found.score == pytest.approx(best.max(), rel=1e-6)
