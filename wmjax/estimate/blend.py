"""The differentiable half of `wide`: score the kept candidates afresh, and average them."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.estimate.matcher import features
from wmjax.estimate.matching import pose
from wmjax.search.chain import (
    Candidates,
    Chain,
    dot,
    leave_each_out,
    pick,
    score_swaps,
    tally,
    terms_of,
)
from wmjax.search.shard import shape_of
from wmjax.signal import safe
from wmjax.signal.stft import overlap_add

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

    from wmjax.estimate.matching import Kept, Settings
    from wmjax.estimate.params import Params
    from wmjax.signal.analysis import Analysis


class Rescored(NamedTuple):
    """The kept candidates, ready to be averaged.

    Attributes:
        compressed: Their compressed mel power, without band weights or deltas.
        gain: Each one's best gain in the chain.
        score: What each would add to RH, times the chain's length; -inf if it is not valid.
    """

    compressed: Float[Array, "positions kept length bands"]
    gain: Float[Array, "positions kept"]
    score: Float[Array, "positions kept"]


def rescore(settings: Settings, params: Params, analysis: Analysis, kept: Kept) -> Rescored:
    """Eq. 13's objective for each kept candidate, the other positions held at the chain."""
    problem = pose(settings, params, analysis)
    query, length = problem.query, settings.search.length
    featurize = jax.vmap(jax.vmap(functools.partial(features, settings, params.compression)))
    margin = (kept.mel.shape[2] - length) // 2
    plain = featurize(kept.mel, *jnp.unstack(kept.bounds, axis=-1))[:, :, margin : margin + length]

    weighted = plain * problem.weights
    total, energy = shape_of(weighted)
    product = jnp.sum(weighted * query.segments()[:, None], axis=(2, 3))
    spread = query.spread(energy, dot(total, total))
    index, log_h, valid = kept.top_k
    options = Candidates(index, product, total, spread, index, log_h, valid)

    chain = Chain(pick(options, (slice(None), 0)), kept.gain)
    context = pick(leave_each_out(query, chain), (slice(None), None))
    gain, change = score_swaps(problem.objective, context, terms_of(options, context.offset))
    gain = jnp.where(jnp.asarray(params.temperature) > 0, gain, kept.gain[:, None])
    if not settings.hold_scale:
        gain *= safe.divide(query.norm, safe.root(tally(query, chain).sums.spread))
    score = (change + params.lam * log_h) * query.mask.sum()
    return Rescored(plain[..., : kept.mel.shape[3]], gain, jnp.where(valid, score, -jnp.inf))


def softmax_weights(score: Float[Array, "positions kept"], temperature: ArrayLike) -> Array:
    """The softmax of the scores, and at temperature zero the chain alone. Padding gets none."""
    valid, warm = jnp.isfinite(score), jnp.asarray(temperature) > 0
    logits = jnp.where(valid, score, 0) / jnp.where(warm, temperature, 1)
    soft = jax.nn.softmax(jnp.where(valid, logits, jnp.finfo(score.dtype).min))
    return jnp.where(warm, soft, jnp.arange(score.shape[1]) == 0) * valid


def speech_estimate(
    settings: Settings,
    params: Params,
    analysis: Analysis,
    kept: Kept,
    gains: Float[Array, " positions"] | None = None,
) -> Float[Array, "frames bands"]:
    """Eq. 16 over the kept candidates as well as the overlaps: the RMS of compressed power.

    `gains` replace the chain's. Each position's other candidates are scaled in proportion.
    """
    rescored = rescore(settings, params, analysis, kept)
    share = softmax_weights(rescored.score, params.temperature)
    gain = rescored.gain
    if gains is not None:
        gain *= safe.divide(gains, kept.gain)[:, None]
    segments = jnp.sum((share * gain**2)[..., None, None] * rescored.compressed**2, axis=1)
    offset = jnp.linspace(-1, 1, settings.search.length)
    weight = share.sum(1)[:, None] * jnp.exp(-(offset**2) * params.taper)
    average = overlap_average(segments, weight, settings.search.hop, len(analysis.mel))
    return safe.root(average, 0.5 / params.compression)


def overlap_average(
    segments: Float[Array, "positions length bins"],
    weight: Float[Array, "positions length"],
    hop: int,
    frames: int,
) -> Float[Array, "frames bins"]:
    """For each input frame, the weighted mean over the segments that cover it."""
    centred = slice(segments.shape[1] // 2, segments.shape[1] // 2 + frames)
    total = overlap_add(segments * weight[..., None], hop)[centred]
    return safe.divide(total, overlap_add(weight, hop)[centred, None])
