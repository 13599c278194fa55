"""Ming and Crookes, Fig. 1: how often a noisy segment finds its own clean version.

Each mixture gives one segment of each length, about one random frame. The candidates are all the
segments of the corpus and of the clean test sentences. A compression of 1 is the paper's mel power.

Example:
  python -m experiments.oracle --data DATA --corpus CORPUS
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from absl import flags
from tqdm import tqdm

import wmjax
from experiments.common import runner
from experiments.common.matching import design
from experiments.common.matching.plots import curves, line_figure
from experiments.common.options import define_numbers
from experiments.common.summary import grouped, means
from experiments.lab import Lab
from wmjax.metrics import paired_interval

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int

MEASURES = ("zncc", "euclidean")
_TILE = 1024
_FLAT = 1e-5
"""A segment whose variance is a smaller share of its energy holds only rounding."""


def define(options: flags.FlagValues) -> None:
    design.define_design(options)
    define_numbers(
        options, "reaches", None, "L: 2L + 1 frames match.", least=1, kind=int, adds=True
    )
    define_numbers(options, "compressions", None, "Powers of mel power.", least=0, adds=True)


def retrieved(
    segments: Float[np.ndarray, "count length bands"],
    truth: Int[np.ndarray, " count"],
    sentences: list[Float[np.ndarray, "frames bands"]],
    reaches: tuple[int, ...],
) -> Bool[np.ndarray, "reaches measures count"]:
    """Whether no candidate beats the one centred on the frame `truth`, at each rising reach."""
    margin, sizes = reaches[-1], map(len, sentences)
    room = np.concatenate([np.minimum(np.arange(size), np.arange(size)[::-1]) for size in sizes])
    frames = np.pad(np.concatenate(sentences), [(margin, margin + _TILE), (0, 0)])
    room, queries = np.pad(room, (0, _TILE), constant_values=-1), jnp.asarray(segments)
    best = np.full((2, len(reaches), len(MEASURES), len(truth)), -np.inf)
    for at in tqdm(range(0, len(room) - _TILE, _TILE), leave=False, disable=None):
        tile = frames[at : at + _TILE + 2 * margin], room[at : at + _TILE]
        best = np.maximum(best, _best(queries, truth - at, *tile, reaches))
    return best[0] >= best[1]


@functools.partial(jax.jit, static_argnames="reaches")
def _best(
    segments: Array, truth: Array, frames: Array, room: Array, reaches: tuple[int, ...]
) -> Float[Array, "2 reaches measures count"]:
    """The true candidate's score and the tile's best, less the terms that all candidates share.

    The sums grow outwards from the centre: differences of running sums would lose quiet frames.
    """
    margin, own = reaches[-1], jnp.arange(_TILE)[:, None] == truth
    product, total, energy, query_total = jnp.zeros(4)
    results = []
    for covered, reach in zip((-1, *reaches), reaches, strict=False):
        ring = np.array([margin + lag for lag in range(-reach, reach + 1) if abs(lag) > covered])
        added = frames[np.arange(_TILE)[:, None] + ring]
        product += jnp.einsum("nlb,qlb->nq", added, segments[:, ring], precision="highest")
        total, query_total = total + added.sum(1), query_total + segments[:, ring].sum(1)
        energy += jnp.sum(added**2, axis=(1, 2))
        mean = total / (2 * reach + 1)
        spread = energy - jnp.sum(total * mean, axis=1)
        scale = jnp.where(spread > _FLAT * energy, jax.lax.rsqrt(spread), 0)
        zncc = (product - jnp.matmul(mean, query_total.T, precision="highest")) * scale[:, None]
        scores = jnp.stack([zncc, 2 * product - energy[:, None]])
        masks = own, (room >= reach)[:, None]
        results.append(jnp.stack([jnp.where(mask, scores, -jnp.inf).max(1) for mask in masks]))
    return jnp.stack(results, axis=1)


@functools.partial(jax.jit, static_argnames="bands")
def _mel(clean: wmjax.Clip, noisy: wmjax.Clip, bands: int) -> Float[Array, "2 frames bands"]:
    """Both at the clean sentence's level, so that eq. 7's first difference is zero."""
    spectra = jnp.stack([wmjax.stft(clip.audio) for clip in (clean, noisy)])
    mel = wmjax.mel_power(jnp.abs(spectra) ** 2, bands)
    return mel / wmjax.active_level(mel[0].sum(1), clean.live())


def run(lab: Lab) -> None:
    mixtures, reaches = design.mixtures(lab), tuple(sorted(set(lab.flags.reaches)))
    random, margin = np.random.default_rng(lab.flags.seed), reaches[-1]
    sentences, starts = [entry.mel for entry in lab.corpus.entries()], {}
    rows, segments, truth = [], [], []
    for mixture in mixtures:
        signals = mixture.signals()
        mel = np.asarray(_mel(*map(wmjax.pad, signals), lab.corpus.mel.shape[1]))
        clean, noisy = mel[:, : wmjax.GRID.frames(len(signals[0]))]
        if mixture.clean not in starts:
            starts[mixture.clean] = sum(map(len, sentences))
            sentences.append(clean)
        if len(noisy) > 2 * margin:
            centre = random.integers(margin, len(noisy) - margin)
            segments.append(noisy[centre - margin : centre + margin + 1])
            truth.append(starts[mixture.clean] + centre)
            rows.append(mixture.label())
    if not rows:
        raise wmjax.InputError(f"{lab.flags.speech}: has no sentence of {2 * margin + 1} frames")

    table, panels = [], {}
    for power in lab.flags.compressions:
        asked = np.array(segments) ** power, np.array(truth), [s**power for s in sentences], reaches
        hits = 100.0 * np.array(lab.cached(asked, functools.partial(retrieved, *asked)))
        found = [
            row | {"frames": 2 * reach + 1} | dict(zip(MEASURES, pair, strict=True))
            for reach, pairs in zip(reaches, hits.mT, strict=True)
            for row, pair in zip(rows, pairs, strict=True)
        ]
        for pair, (length, group) in zip(hits, grouped(found, "frames").items(), strict=True):
            label = {"compression": f"{power:g}", "frames": length, "segments": len(group)}
            table.append(label | means(group, MEASURES) | {"zncc gain": paired_interval(*pair)})
        lab.csv(f"segments_{power:g}", found)
        for measure in MEASURES:
            title = f"Found by {measure}, %; compression {power:g}"
            panels[title] = curves(grouped(found, "noise"), measure, "frames")
    lab.table("oracle", table)
    figure = line_figure("frames in the segment", panels)
    for axes in figure.axes:
        axes.set_ylim(-2, 102)
    lab.figure("figure_1", figure)


if __name__ == "__main__":
    runner.main()
