"""`lms`: the iterative longest matching segment method (Ming and Crookes, 2014).

We have only that paper's abstract, and the 2017 paper's account of it. The outline is theirs:
match segments of a clean corpus under a model of the noise and the channel, estimate the speech
from the longest matches, estimate the noise and the channel again, and apply a Wiener filter.
The details and the values are our reading.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.errors import InputError
from wmjax.estimate.noise import noise_between
from wmjax.lms.codebook import Codebook, fit_codebook, log_mel, noisy_likelihoods
from wmjax.lms.longest import Longest, longest_matches
from wmjax.methods.method import Method
from wmjax.signal import safe
from wmjax.signal.analysis import analyse
from wmjax.signal.mel import interpolation
from wmjax.signal.stft import istft, overlap_add

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float, Int

    from wmjax.corpus.corpus import Corpus
    from wmjax.signal.analysis import Analysis
    from wmjax.signal.clip import Clip

_TILE = 256
_NOISE_FRAMES = 30.0
"""The deviation of the window over which the noise is averaged."""
_CHANNEL_FRAMES = 10
"""The channel is estimated as if this many more frames had shown none."""


@jax.tree_util.register_static
@dataclass(frozen=True)
class Settings:
    """Static choices.

    Attributes:
        frames: About this many of the corpus's frames are used, in evenly spread sentences.
        codes: The Gaussians that model them.
        lengths: The lengths of segment that are tried, in frames, rising.
        hop: Segments start this many frames apart, in the input and in the corpus.
        noise_db: The levels, about its estimate, that the noise may take in any frame.
        passes: How often the segments are matched.
    """

    frames: int = 65_536
    codes: int = 512
    lengths: tuple[int, ...] = (4, 8, 12, 16, 20)
    hop: int = 3
    noise_db: tuple[float, ...] = (-4.0, 0.0, 4.0)
    passes: int = 2


class Params(NamedTuple):
    """Tunable parameters.

    Attributes:
        sharpness: Multiplies log densities, which count correlated bands as independent.
        noise_variance: That of the noise's log mel power.
        exponent: That of the Wiener filter.
        floor: The least gain.
    """

    sharpness: ArrayLike = 0.3
    noise_variance: ArrayLike = 0.5
    exponent: ArrayLike = 0.7
    floor: ArrayLike = 0.07


class Prepared(NamedTuple):
    codebook: Codebook
    segments: Int[Array, "tiles count longest"]


def prepare(settings: Settings, params: Params, corpus: Corpus) -> Prepared:
    """Model the corpus, and list its segments, none of which crosses a sentence's end."""
    longest = settings.lengths[-1]
    sentences = [entry.mel for entry in corpus.entries() if len(entry.mel) >= longest]
    if not sentences:
        raise InputError(f"the corpus has no sentence of {longest} frames, which lms needs")
    sentences = sentences[:: -(-sum(map(len, sentences)) // settings.frames)]
    codebook, codes = fit_codebook(np.concatenate(sentences), settings.codes)
    bounds = np.cumsum([0, *map(len, sentences)])
    starts = np.concatenate(
        [np.arange(first, end - longest + 1, settings.hop) for first, end in pairwise(bounds)]
    )
    tile = min(len(starts), _TILE)
    frames = starts[: len(starts) // tile * tile].reshape(-1, tile, 1) + np.arange(longest)
    return Prepared(codebook, jnp.asarray(np.asarray(codes)[frames]))


@jax.jit
def run(settings: Settings, params: Params, prepared: Prepared, clip: Clip) -> Array:
    analysis = analyse(clip, prepared.codebook.means.shape[1])

    def iterate(estimates: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        noise, channel = estimates
        codebook = prepared.codebook._replace(means=prepared.codebook.means + channel[None])
        ratios = _ratios(settings, params, codebook, analysis, noise.mean(0, where=frame_mask))
        found = longest_matches(ratios, prepared.segments, settings.lengths, settings.hop)
        speech = _speech(found, codebook, settings.hop)[: len(noise)]
        for _round in range(2):
            absence = safe.divide(noise, speech + noise) ** 4
            noise = noise_between(analysis.mel, absence, analysis.frame_mask, _NOISE_FRAMES, 0.05)
        share = safe.divide(speech, speech + noise)
        error = (log_mel(analysis.mel) - log_mel(speech + noise)) * share
        weight = share.sum(0, where=frame_mask) + _CHANNEL_FRAMES
        channel += error.sum(0, where=frame_mask) / weight
        return (noise, channel), share

    frame_mask = analysis.frame_mask[:, None]
    energy = jnp.where(analysis.frame_mask, analysis.mel.sum(1), jnp.inf)
    quietest = energy <= jnp.sort(energy)[frame_mask.sum() // 4]
    noise = analysis.mel.mean(0, where=quietest[:, None])
    start = jnp.broadcast_to(noise, analysis.mel.shape), jnp.zeros_like(noise)
    share = jax.lax.scan(iterate, start, length=settings.passes)[1][-1]
    to_bins = interpolation(len(noise))
    gain = jnp.matmul(safe.root(share, params.exponent), to_bins, precision="highest")
    return istft(jnp.maximum(gain, params.floor) * analysis.spectrum, len(clip.audio))


def _ratios(
    settings: Settings, params: Params, codebook: Codebook, analysis: Analysis, noise: Array
) -> Float[Array, "codes frames"]:
    """Each code's log likelihood at its best noise level, less that of the whole mixture."""
    weights = analysis.band_mask * params.sharpness
    conditions = (
        noisy_likelihoods(
            codebook, analysis.mel, noise * 10 ** (db / 10), params.noise_variance, weights
        )
        for db in settings.noise_db
    )
    likelihoods = functools.reduce(jnp.maximum, conditions)
    mixture = jax.nn.logsumexp(likelihoods + codebook.log_weights[:, None], 0)
    return (likelihoods - mixture[None]) * analysis.frame_mask[None]


def _speech(found: Longest, codebook: Codebook, hop: int) -> Float[Array, "frames bands"]:
    """The mean power of the matches that cover each frame, weighted by their posteriors."""
    covered = jnp.arange(found.codes.shape[1])[None] < found.length[:, None]
    weights = (covered * jnp.exp(jnp.maximum(found.log_posterior, -20))[:, None])[..., None]
    powers = jnp.exp(codebook.means)[found.codes]
    return safe.divide(overlap_add(weights * powers, hop), overlap_add(weights, hop))


LMS = Method(
    "lms", "Ming and Crookes's longest matching segments.", run, Settings(), Params, prepare
)
