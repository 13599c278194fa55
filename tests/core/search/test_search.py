"""The search against the paper's sweep in NumPy, and against brute force."""

import dataclasses
import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from experiments.common.speed.generated import generated_corpus
from experiments.common.speed.paper_sweep import PaperSweep, golden_section, segments_of
from wmjax.errors import InputError
from wmjax.estimate.matcher import IndexSettings, make_matcher
from wmjax.search.engine import search
from wmjax.search.objective import Correlation, HeldScale, Sums, Tangent, Terms
from wmjax.search.problem import Problem, make_query
from wmjax.search.recognition import frame_scoring, viterbi_scoring
from wmjax.search.screen import screen
from wmjax.search.settings import SearchSettings
from wmjax.search.start import segment_start
from wmjax.signal.clip import Clip

BANDS, PADDED = 5, 48
CORPUS = generated_corpus(250, bands=BANDS, phones=3, sentence=45)
REFERENCE = PaperSweep(CORPUS, steps=30)
EVERYTHING = SearchSettings(tile=64, chunk=6, working_set=32)
TWO = SearchSettings(tile=64, chunk=6, block=1, working_set=2)


@functools.cache
def matcher(settings, memory=None):
    return make_matcher(IndexSettings(settings, memory=memory), CORPUS, compression=1.0)


def noisy_mel(seed):
    rng = np.random.default_rng(seed)
    frames = rng.integers(20, PADDED + 1)
    first = rng.integers(len(CORPUS.mel) - frames)
    clean = CORPUS.mel[first : first + frames] * rng.lognormal(0, 0.7, (frames, BANDS))
    return (clean + rng.exponential(clean.mean(), clean.shape)).astype(np.float32)


def pose(settings, mel, lam, scale=None):
    # The padding is loud, so that a search which failed to mask it would go wrong.
    padded = np.pad(mel, [(0, PADDED - len(mel)), (0, 0)], constant_values=9)
    query = jax.jit(make_query)(settings, padded, len(mel))
    grammar = matcher(settings).corpus_index.scoring.grammar
    if scale is None:
        return Problem(query, np.ones(BANDS, "f"), Correlation(0.5, 2.0), grammar, lam, 0.1)
    return Problem(
        query, np.ones(BANDS, "f"), HeldScale(0.5, 2.0, scale / query.norm), grammar, lam
    )


def solve(problem, memory=None, bfloat16=False):
    source = matcher(problem.query.settings, memory).source
    result = search(problem, source, segment_start(problem, source), bfloat16=bfloat16)
    mask = np.asarray(problem.query.mask)
    return (
        np.asarray(result.chain.segments.index)[mask],
        np.asarray(result.chain.gain)[mask],
        result,
    )


def literal_log_h(chain):
    """Eqs. 12 and 15, frame by frame."""
    frames = [first + offset for first in chain for offset in (4, 5, 6)]
    path, model = CORPUS.states[frames].tolist(), CORPUS.recognizer
    steps = itertools.pairwise([0, *path])
    score = sum(max(float(model.log_transitions[step]), np.log(1e-6)) for step in steps)
    score += sum(map(float, CORPUS.log_likelihoods[frames]))
    for span, table in ((1, model.log_state_durations), (3, model.log_phone_durations)):
        for label, run in itertools.groupby(state // span for state in path):
            score += float(table[label, min(len(list(run)), table.shape[1]) - 1])
    return score / len(path)


def literal_fit(mel, chain, gains, scale):
    """Eq. 8, or its held-scale form, from the two whole chains; `gains` may have many rows."""
    x = segments_of(mel)
    s = CORPUS.mel[chain[:, None] + np.arange(11)] * np.asarray(gains, float)[..., None, None]
    x, s = x - x.mean((0, 1)), s - s.mean((-3, -2), keepdims=True)
    axes = (-3, -2, -1)
    if scale is None:
        fit = np.sum(x * s, axes) / np.sqrt(np.sum(x * x) * np.sum(s * s, axes))
        return np.log(np.maximum(fit, 1e-300))
    return -np.sum((x - scale * s) ** 2, axes) / np.sum(x * x)


def segment_zncc(x, first):
    s = CORPUS.mel[first : first + 11].astype(float)
    return np.corrcoef((x - x.mean(0)).ravel(), (s - s.mean(0)).ravel())[0, 1]


def best_swap(mel, chain, gains, scale, lam, log_h=literal_log_h):
    """The most that the chain is worth after any one change of segment and gain."""
    best = -np.inf
    for position, x in enumerate(segments_of(mel)):
        tried = np.tile(gains, (31, 1))
        tried[:, position] = np.linspace(0.5, 2, 31)
        for first in REFERENCE.starts:
            if scale is not None or segment_zncc(x, first) >= 0.1:
                swapped = np.where(np.arange(len(chain)) == position, first, chain)
                fit = literal_fit(mel, swapped, tried, scale).max()
                best = max(best, fit + (lam and lam * log_h(swapped)))
    return best


@pytest.mark.slow
@pytest.mark.parametrize("lam", [0.0, 0.01, 0.1])
@pytest.mark.parametrize("seed", range(4))
def test_gives_the_indices_of_the_papers_sweep(seed, lam):
    mel = noisy_mel(seed)
    chain, gains, result = solve(pose(EVERYTHING, mel, lam))
    wanted, wanted_gains = REFERENCE(mel, lam)
    assert result.converged
    np.testing.assert_array_equal(chain, wanted)
    np.testing.assert_allclose(gains, wanted_gains, atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "lam"), [(None, 0.0), (None, 0.03), (0.8, 0.0), (0.8, 0.01)])
def test_no_single_swap_improves_a_chain_found_with_a_working_set_of_two(scale, lam):
    for seed in range(1, 20):
        mel = generated_corpus(36, bands=BANDS, phones=3, seed=seed).mel
        chain, gains, result = solve(pose(TWO, mel, lam, scale))
        assert result.converged
        if result.rounds > 2:
            break
    assert result.rounds > 2, "a pass over the corpus had to add candidates"
    value = literal_fit(mel, chain, gains, scale) + lam * literal_log_h(chain)
    assert result.trace[-1] == pytest.approx(value, rel=1e-5)
    assert np.diff(result.trace).min() >= -2e-7 * abs(value)
    assert result.trace[-1] > result.trace[0]
    assert best_swap(mel, chain, gains, scale, lam) <= value + 1e-6 * abs(value)


@pytest.mark.slow
def test_passes_that_skip_proved_positions_leave_no_better_swap():
    settings, scanned = dataclasses.replace(TWO, chunk=2, working_set=12), []

    class Watched:
        def shortlist(self, problem, chain):
            scanned.append(np.asarray(problem.wanted)[:12].reshape(6, 2).any(1))
            found = matcher(settings).source.shortlist(problem, chain)
            everywhere = matcher(settings).source.shortlist(problem._replace(wanted=mask), chain)
            np.testing.assert_array_equal(*(f.score[problem.wanted] for f in (found, everywhere)))
            return found

    for seed in range(1, 7):
        mel = generated_corpus(36, bands=BANDS, phones=3, seed=seed).mel
        problem = pose(settings, mel, 0.0, 0.8)._replace(grammar=None)
        mask = problem.query.mask
        result = search(problem, Watched(), segment_start(problem, matcher(settings).source))
        chain, gains = np.asarray(result.chain.segments.index)[:12], result.chain.gain[:12]
        value = literal_fit(mel, chain, gains, 0.8)
        assert result.converged
        assert best_swap(mel, chain, gains, 0.8, 0.0) <= value + 1e-6 * abs(value)
    assert any(not chunks[0] and chunks.any() for chunks in scanned), "a pass had to skip a chunk"


@pytest.mark.slow
def test_a_search_in_bfloat16_leaves_no_better_swap_streamed_or_under_jit():
    source, endings = matcher(TWO).source, set()
    compiled = jax.jit(functools.partial(search, bfloat16=True))

    class Watched:
        def shortlist(self, problem, chain):
            self.screened = problem.aim is not None
            return source.shortlist(problem, chain)

    for seed, frames in enumerate((36, 20, 2)):
        mel = generated_corpus(frames, bands=BANDS, phones=3, seed=seed + 1).mel
        problem, watched = pose(TWO, mel, 0.0, 0.8)._replace(grammar=None), Watched()
        start = segment_start(problem, source)
        chain, gains, streamed = solve(problem, memory=2000, bfloat16=True)
        for result in (
            search(problem, watched, start, bfloat16=True),
            compiled(problem, source, start),
        ):
            assert result.converged and result.rounds == streamed.rounds
            np.testing.assert_array_equal(result.chain.segments.index[: len(chain)], chain)
        value = literal_fit(mel, chain, gains, 0.8)
        assert best_swap(mel, chain, gains, 0.8, 0.0) <= value + 1e-6 * abs(value)
        endings.add(watched.screened)
    assert False in endings, "an exact pass had to settle what the screen could not"


@pytest.mark.parametrize("frames", [5, 48, 3000])
def test_the_bfloat16_screen_never_understates_a_swap(frames):
    # Every feature of this corpus loses to rounding all that bfloat16 can take.
    worst = 2.0 ** np.round(np.log2(CORPUS.mel)) * (1 + 0.999 * 2**-8)
    corpus = dataclasses.replace(CORPUS, mel=worst.astype("f"))
    settings = dataclasses.replace(TWO, working_set=256)
    source = make_matcher(IndexSettings(settings), corpus, 1.0).source
    mel = np.resize(
        np.concatenate([noisy_mel(seed) for seed in range(5)]), (max(frames, 48), BANDS)
    )
    query = jax.jit(make_query)(settings, mel, frames)
    scale = 2.0 ** -np.round(np.log2(float(query.norm)))
    problem = Problem(query, np.ones(BANDS, "f"), HeldScale(0.5, 2.0, scale))
    chain, mask = segment_start(problem, source), np.asarray(problem.query.mask)
    found = source.shortlist(screen(problem, chain), chain)
    listed, most = np.asarray(found.candidates.index)[mask, :, 0], np.asarray(found.score)[mask]

    y = np.asarray(problem.query.segments(), float)[mask]
    s = worst[np.asarray(chain.segments.index)[mask, None] + np.arange(11)] * scale
    for position, starts in enumerate(listed[:16, : len(REFERENCE.starts)]):
        assert set(starts) == set(REFERENCE.starts)
        rest, alone = s.copy(), np.zeros((len(starts), *s.shape))
        rest[position], alone[:, position] = 0, worst[starts[:, None] + np.arange(11)] * scale
        left, alone = y - rest + rest.mean((0, 1)), alone - alone.mean((1, 2), keepdims=True)
        linear, square = np.sum(left * alone, (1, 2, 3)), np.sum(alone**2, (1, 2, 3))
        gain = np.clip(linear / square, 0.5, 2)
        now = np.sum((y - s + s.mean((0, 1))) ** 2)
        adds = now - np.sum(left**2) + gain * (2 * linear - gain * square)
        slack = most[position, : len(starts)] - adds
        assert slack.min() >= 0
        assert slack.min() <= (0.02 + 2 / len(y)) * np.sum(left[position] ** 2 + s[position] ** 2)


@pytest.mark.slow
def test_no_single_swap_improves_a_chain_scored_by_what_the_input_holds():
    mel, phones = generated_corpus(34, bands=BANDS, phones=3, seed=1).mel, CORPUS.states // 3
    heard = np.log(np.random.default_rng(0).dirichlet(np.ones(3), PADDED)).astype(np.float32)
    scoring = frame_scoring(phones, lambda clip: heard, TWO)
    clip = Clip(np.zeros(160 * (PADDED - 1), "f"), np.array(160 * (len(mel) - 1), np.int32))
    problem = pose(TWO, mel, 0.1, 0.8)._replace(grammar=scoring.grammar_for(clip))
    source = make_matcher(IndexSettings(TWO, scoring=lambda *_: scoring), CORPUS, 1.0).source
    result = search(problem, source, segment_start(problem, source))

    def log_h(chain):
        time = np.clip(np.arange(3 * len(chain)) - 1, 0, len(mel) - 1)
        return heard[time, phones[chain[:, None] + [4, 5, 6]].ravel()].mean(dtype=float)

    chain, gains = np.asarray(result.chain.segments.index)[:12], np.asarray(result.chain.gain)[:12]
    value = literal_fit(mel, chain, gains, 0.8) + 0.1 * log_h(chain)
    assert result.converged
    assert result.trace[-1] == pytest.approx(value, rel=1e-5)
    assert best_swap(mel, chain, gains, 0.8, 0.1, log_h) <= value + 1e-6 * abs(value)
    for wrong in (heard[1:], heard[:, 1:]):
        with pytest.raises(InputError, match=r"\(48, 3\)"):
            frame_scoring(phones, lambda clip, wrong=wrong: wrong, TWO).grammar_for(clip)


def test_the_start_is_each_positions_best_correlated_segment():
    mel = noisy_mel(1)
    chain = segment_start(pose(EVERYTHING, mel, 0.0), matcher(EVERYTHING).source)
    for x, first in zip(segments_of(mel), np.asarray(chain.segments.index), strict=False):
        assert first == max(REFERENCE.starts, key=functools.partial(segment_zncc, x))


def test_a_streamed_corpus_gives_the_same_chain():
    problem = pose(TWO, noisy_mel(2), 0.03)
    assert matcher(TWO, 2000).source.shards == 4
    np.testing.assert_array_equal(solve(problem, memory=2000)[0], solve(problem)[0])


def test_a_streamed_shards_features_do_not_come_back_to_the_host(monkeypatch):
    placed, source = [], matcher(TWO, 2000).source
    monkeypatch.setattr(jax, "device_put", lambda leaves: placed.append(leaves) or leaves)
    np.testing.assert_allclose(source.read(1).features, CORPUS.mel[64:139], rtol=1e-5)
    assert isinstance(placed[0][0], jax.Array)


def test_a_corpus_split_among_cores_gives_the_same_chain(monkeypatch):
    problem = pose(TWO, noisy_mel(2), 0.03)
    monkeypatch.setattr("wmjax.search.index._CORE_SHARE", 64)
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    source = matcher(TWO).corpus_index.source()
    assert source.workers == 4
    found = search(problem, source, segment_start(problem, source)).chain.segments.index
    np.testing.assert_array_equal(found[problem.query.mask], solve(problem)[0])
    starts = jax.jit(lambda p: segment_start(p, source))(problem), segment_start(problem, source)
    np.testing.assert_array_equal(*(start.segments.index for start in starts))


def test_a_streamed_corpus_is_refused_under_jit():
    with pytest.raises(InputError, match="memory"):
        jax.jit(segment_start, static_argnums=1)(
            pose(TWO, noisy_mel(2), 0), matcher(TWO, 2000).source
        )


def test_a_barred_speaker_is_never_chosen():
    problem = pose(TWO, CORPUS.mel[45:90], 0.0)
    assert set(solve(problem)[0][2:-2] // 45) == {1}
    assert 1 not in solve(problem._replace(barred_speaker=1))[0] // 45


def test_ties_go_to_the_lowest_index():
    half = CORPUS.mel[:90]
    mel = np.concatenate([half, half, np.zeros_like(CORPUS.mel[180:])])
    source = make_matcher(IndexSettings(TWO), dataclasses.replace(CORPUS, mel=mel), 1.0).source
    problem = pose(TWO, noisy_mel(3), 0.0)
    chain = search(problem, source, segment_start(problem, source)).chain
    assert chain.segments.index[problem.query.mask].max() < 90


def test_a_cap_that_is_hit_is_reported():
    settings = dataclasses.replace(TWO, max_rounds=1)
    with pytest.warns(RuntimeWarning, match="cap"):
        assert not solve(pose(settings, noisy_mel(7), 0.0))[2].converged


def test_silence_converges_to_finite_numbers():
    _, gains, result = solve(pose(TWO, np.zeros((30, BANDS), "f"), 0.03))
    assert result.converged
    assert np.isfinite(gains).all()
    assert np.isfinite(result.trace).all()


@pytest.mark.parametrize("frames", [1, 3, 45])
def test_rounding_cannot_keep_a_perfect_or_one_segment_chain_moving(frames):
    assert solve(pose(TWO, CORPUS.mel[45 : 45 + frames], 0.0))[2].converged


@pytest.mark.slow
def test_ten_thousand_positions_stay_exact():
    mel = np.concatenate([noisy_mel(seed) for seed in range(900)])[:30_000]
    settings = SearchSettings(tile=256, working_set=2)
    source = make_matcher(IndexSettings(settings), CORPUS, 1.0).source
    query = jax.jit(make_query)(settings, mel, len(mel))
    problem = Problem(query, np.ones(BANDS, "f"), HeldScale(0.5, 2.0, 0.8 / query.norm))
    result = search(problem, source, segment_start(problem, source))
    chain, gains = np.asarray(result.chain.segments.index), np.asarray(result.chain.gain)
    assert result.converged
    assert result.trace[-1] == pytest.approx(literal_fit(mel, chain, gains, 0.8), rel=1e-5)


def test_a_swaps_grammar_score_is_the_whole_chains_less_a_constant():
    scoring, rng = viterbi_scoring(CORPUS, TWO), np.random.default_rng(0)
    swaps, total = jax.jit(type(scoring.grammar).swaps), jax.jit(type(scoring.grammar).total)
    options = REFERENCE.starts[::5]
    for _ in range(12):
        # Long repeats make runs that reach far past a position's neighbours.
        chain = np.repeat(rng.choice(options, 12), rng.integers(1, 6, 12))[:12]
        mask = np.arange(12) < rng.integers(1, 13)
        position = rng.integers(mask.sum())
        found = swaps(scoring.grammar, scoring.kind[chain], mask, position, scoring.kind[options])
        swapped = [np.where(np.arange(12) == position, first, chain)[mask] for first in options]
        wanted = [literal_log_h(each) * 3 * len(each) - scoring.own[each].sum() for each in swapped]
        assert np.ptp(np.asarray(found) - wanted) < 1e-3
        whole = total(scoring.grammar, scoring.kind[chain], mask) + scoring.own[chain[mask]].sum()
        assert whole == pytest.approx(literal_log_h(chain[mask]) * 3 * mask.sum(), rel=1e-5)


@pytest.mark.parametrize("hop", [1, 4])
def test_swaps_agree_with_the_total_at_other_hops(hop):
    scoring, rng = viterbi_scoring(CORPUS, SearchSettings(hop=hop)), np.random.default_rng(0)
    grammar, options = scoring.grammar, np.arange(scoring.grammar.size)
    swaps, totals = jax.jit(grammar.swaps), jax.jit(jax.vmap(grammar.total, (0, None)))
    for position in range(7):
        kinds, mask = np.repeat(rng.choice(options, 3), 3), np.arange(9) < 7
        wanted = totals(np.where(np.arange(9) == position, options[:, None], kinds), mask)
        assert np.ptp(swaps(kinds, mask, position, options) - wanted) < 1e-3


@pytest.mark.parametrize("longest", [6, 7])
def test_swaps_agree_with_the_total_beside_stays_that_outlast_the_table(longest):
    grammar, rng = viterbi_scoring(CORPUS, TWO).grammar, np.random.default_rng(0)
    # Up to `hop` frames the durations stay as they were, so `alone` still holds.
    durations = grammar.log_durations[..., :longest].at[..., 3:].add(rng.normal(size=longest - 3))
    grammar, options = grammar._replace(log_durations=durations), np.arange(grammar.size)
    swaps, totals = jax.jit(grammar.swaps), jax.jit(jax.vmap(grammar.total, (0, None)))
    steady = np.flatnonzero(np.ptp(np.asarray(grammar.states), axis=1) == 0)
    mask = np.ones(12, bool)
    for position, stay in itertools.product(range(12), (1, 2, 3, 12)):
        beyond = abs(np.arange(12) - position) > stay
        kinds = np.where(beyond, rng.choice(options, 12), rng.choice(steady))
        wanted = totals(np.where(np.arange(12) == position, options[:, None], kinds), mask)
        assert np.ptp(swaps(kinds, mask, position, options) - wanted) < 1e-3


@pytest.mark.parametrize("objective", [Correlation(0.5, 2.0), HeldScale(0.5, 2.0, 0.7)])
def test_the_closed_form_gain_agrees_with_a_golden_section_search(objective):
    rng = np.random.default_rng(0)
    y, rest, s = rng.normal(size=(3, 2000, 6))
    rest, s = rest + y, s + rng.normal(size=(2000, 1)) * y

    def score(gain):
        chain = rest + gain[:, None] * s
        if isinstance(objective, HeldScale):
            return -np.sum((y - 0.7 * chain) ** 2, 1)
        return np.sum(y * chain, 1) / np.linalg.norm(chain, axis=1)

    low, high = np.full(2000, 0.5), np.full(2000, 2.0)
    tried = [golden_section(score, low, high, 30), low, high]
    wanted = np.max([score(gain) for gain in tried], 0)
    dots = [jnp.sum(a * b, 1) for a, b in ((y, rest), (rest, rest), (y, s), (rest, s), (s, s))]
    found = np.asarray(objective.gain(Sums(*dots[:2]), Terms(*dots[2:])), float)
    assert 0.1 < np.mean((found > 0.5) & (found < 2)) < 0.9
    np.testing.assert_allclose(score(found), wanted, atol=1e-6)


def test_log_r_goes_on_rising_through_zero_and_its_change_is_exact():
    objective, product = Correlation(0.5, 2.0), jnp.linspace(-0.01, 0.01, 41)
    sums, step = Sums(product, jnp.ones(41)), Sums(jnp.full(41, 0.003), jnp.full(41, 0.2))
    values = objective.value(sums)
    assert np.diff(values).min() > 0
    after = objective.value(Sums(product + 0.003, jnp.full(41, 1.2)))
    np.testing.assert_allclose(objective.change(sums, step), after - values, atol=1e-5)


def test_the_tangent_never_understates_a_change_and_touches_at_none():
    rng = np.random.default_rng(0)
    sums = Sums(jnp.linspace(-0.01, 0.9, 2000), jnp.ones(2000))
    steps = rng.uniform(-0.5, 0.5, (2, 2000)).astype("f")
    for size, most in ((1, np.inf), (1e-6, 1e-6)):
        step = Sums(*jnp.asarray(size * steps))
        over = Tangent(0.5, 2.0).change(sums, step) - Correlation(0.5, 2.0).change(sums, step)
        rounding = 1e-6 * np.abs(Correlation(0.5, 2.0).change(sums, step))
        assert np.all((over >= -rounding) & (over <= most))
