"""The bound that saves a pass, against the pass that it saves."""

import jax
import numpy as np
import pytest

from experiments.common.speed.generated import generated_corpus
from wmjax.estimate.matcher import IndexSettings, make_matcher
from wmjax.search.bound import carry_bound
from wmjax.search.chain import Candidates, Chain
from wmjax.search.objective import Correlation, HeldScale
from wmjax.search.problem import Problem, make_query
from wmjax.search.settings import SearchSettings

BANDS, SCALE = 5, 0.8
SETTINGS = SearchSettings()


def proves(problem, before, after, left_out):
    return np.all(jax.jit(carry_bound)(problem, before, after, left_out) < 0)


def posed(seed, frames):
    mel = np.random.default_rng(seed).exponential(size=(24, BANDS)).astype("f")
    query = jax.jit(make_query)(SETTINGS, mel, frames)
    return Problem(query, np.ones(BANDS, "f"), HeldScale(0.5, 2.0, SCALE))


def chain_of(query, segments):
    total, zeros = segments.sum(1), np.zeros(len(segments), "i")
    product = (segments * np.asarray(query.segments())).sum((1, 2))
    spread = (segments**2).sum((1, 2)) - (total**2).sum(1) / int(query.span)
    found = Candidates(zeros, product, total, spread, zeros, zeros, zeros)
    return Chain(found, np.asarray(query.mask, "f"))


def fit(query, segments):
    mask = np.asarray(query.mask)
    y, s = np.asarray(query.segments(), float)[mask], segments[mask]
    return -np.sum((y - SCALE * (s - s.mean((0, 1)))) ** 2)


def swap_gain(query, segments, position, candidate):
    swapped = segments.copy()
    swapped[position] = candidate
    return fit(query, swapped) - fit(query, segments)


def target(query, segments, position):
    """The best candidate that could exist, by iterating the fit's stationary point."""
    best, mask = segments.copy(), np.asarray(query.mask)
    wanted = np.asarray(query.segments(), float)[position] / SCALE
    for _ in range(60):
        best[position] = wanted + best[mask].mean((0, 1))
    return best[position]


@pytest.mark.parametrize("frames", [6, 13, 24])
@pytest.mark.parametrize("seed", range(3))
def test_the_bound_is_tight_for_the_candidate_that_the_target_moves_towards(seed, frames):
    problem, rng = posed(seed, frames), np.random.default_rng(seed)
    query = problem.query
    before = rng.normal(0.1, 0.05, (8, 11, BANDS))
    after = before + rng.normal(0, 0.01, (8, 1, BANDS))
    old, new = target(query, before, 0), target(query, after, 0)

    # The candidate on the line of the move that exactly ties with the incumbent afterwards.
    step = new - old
    peak = swap_gain(query, after, 0, new)
    tying = new + step * np.sqrt(peak / (peak - swap_gain(query, after, 0, new + step)))
    assert swap_gain(query, after, 0, tying) == pytest.approx(0, abs=1e-5 * peak)

    chains = chain_of(query, before), chain_of(query, after)
    for margin, proved in ((-1e-3, True), (1e-3, False)):
        left_out = np.full(8, -np.inf, "f")
        left_out[0] = swap_gain(query, before, 0, tying) + margin * peak
        assert proves(problem, *chains, left_out) == proved


def test_nothing_is_claimed_for_another_objective_or_with_the_recognizer():
    problem = posed(0, 24)
    chain = chain_of(problem.query, np.ones((8, 11, BANDS)))
    left_out = np.full(8, -np.inf, "f")
    corpus = generated_corpus(100, bands=BANDS, phones=3)
    grammar = make_matcher(IndexSettings(), corpus, 1.0).corpus_index.scoring.grammar
    assert proves(problem, chain, chain, left_out)
    assert not proves(problem._replace(objective=Correlation(0.5, 2.0)), chain, chain, left_out)
    assert not proves(problem._replace(grammar=grammar), chain, chain, left_out)
