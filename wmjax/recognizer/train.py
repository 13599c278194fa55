"""Viterbi training from a flat start."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from wmjax.recognizer.decode import best_nodes, emissions
from wmjax.recognizer.graph import Graph, loop_graph
from wmjax.recognizer.mixtures import group, refit, split
from wmjax.recognizer.model import STATES_PER_PHONE, Recognizer
from wmjax.recognizer.start import cluster_states, spread_states
from wmjax.recognizer.timing import count_timing

if TYPE_CHECKING:
    from jaxtyping import Float

Track = Callable[[Sequence[Any], str], Iterable[Any]]
"""Wraps the items of a named stage, as `tqdm` does, to show progress."""

MOST_MIXTURES = 32
FRAMES_PER_GAUSSIAN = 40
_EARLY_FRAMES = 120_000
"""All passes but the last align only about this many frames."""
_SINGLE_PASSES = 8
_EM_STEPS = 6


def untracked(items: Sequence[Any], stage: str) -> Iterable[Any]:
    return items


def train(
    sentences: Sequence[Float[np.ndarray, "frames features"]],
    graphs: Sequence[Graph] | None,
    phones: int,
    *,
    track: Track = untracked,
) -> Recognizer:
    """Fit a recognizer to sentences and their graphs, or learn units if there are no graphs.

    Single Gaussians are aligned and refitted in turn, then split, on a sample of the sentences.
    All of them are aligned once, for the last splits.
    """
    states = phones * STATES_PER_PHONE
    frames = sum(map(len, sentences))
    everything = range(len(sentences))
    sample = everything[:: max(round(frames / _EARLY_FRAMES), 1)]
    if graphs is None:
        paths = cluster_states([sentences[i] for i in sample], phones)
        graphs = [loop_graph(phones)] * len(sentences)
    else:
        paths = [spread_states(sentences[i], graphs[i]) for i in sample]
    features = np.concatenate([sentences[i] for i in sample])
    variance = features.var(0, dtype=np.float64).astype(np.float32) + 1e-3

    def fit(model: Recognizer, chosen: range, paths: list[np.ndarray], size: int) -> Recognizer:
        features = np.concatenate([sentences[i] for i in chosen])
        grouped = group(features, np.concatenate(paths), states)
        model = refit(model, grouped, variance)
        while model.means.shape[1] < size:
            model = split(model)
            for _ in range(_EM_STEPS):
                model = refit(model, grouped, variance)
        return jax.device_put(model._replace(**count_timing(paths, phones)._asdict()))

    variances = np.tile(variance, (states, 1, 1))
    weights = np.zeros((states, 1), np.float32)
    flat = Recognizer(
        *jax.device_put((weights, 0 * variances, variances, *count_timing(paths, phones)))
    )
    model = fit(flat, sample, paths, 1)
    early = _mixtures(len(features), states)
    passes = [(sample, 1)] * _SINGLE_PASSES + [(sample, min(size, early)) for size in (2, 4, 8, 8)]
    passes.append((everything, _mixtures(frames, states)))
    for number, (chosen, size) in enumerate(passes, 1):
        paths = [
            graphs[i].states[best_nodes(model, emissions(model, sentences[i]), graphs[i])]
            for i in track(chosen, f"Training {number}/{len(passes)}")
        ]
        model = fit(model, chosen, paths, size)
    return model


def _mixtures(frames: int, states: int) -> int:
    """The largest power of two that the frames can support."""
    supported = min(max(frames // (states * FRAMES_PER_GAUSSIAN), 1), MOST_MIXTURES)
    return 1 << (supported.bit_length() - 1)
