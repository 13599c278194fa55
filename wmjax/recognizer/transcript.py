"""Following a long transcript through the pieces of its recording."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from wmjax.recognizer.decode import best_nodes, emissions
from wmjax.recognizer.graph import word_graph
from wmjax.recognizer.model import STATES_PER_PHONE, Recognizer

if TYPE_CHECKING:
    from jaxtyping import Float

_AHEAD = (100, 800)
"""How many words ahead a piece is sought: at first, and at most, after misses."""
_MISFIT = 3.5
"""How far log b may lie, on average, below each frame's best state's."""


def split_transcript(
    model: Recognizer,
    phones: Sequence[str],
    pieces: Iterable[Float[np.ndarray, "frames features"]],
    words: Sequence[str],
) -> Iterator[Sequence[str]]:
    """Yield the words of each piece in turn, or none for a piece that the transcript lacks.

    A piece may start and end at any word ahead, so text that was not read is passed over.
    """
    position, ahead = 0, _AHEAD[0]
    for features in pieces:
        coming = words[position : position + ahead]
        span = _locate(model, phones, features, coming) if coming else None
        if span is None:
            ahead = min(2 * ahead, _AHEAD[1])
            yield ()
        else:
            position, ahead = position + span.stop, _AHEAD[0]
            yield coming[span]


def _locate(
    model: Recognizer, phones: Sequence[str], features: np.ndarray, words: Sequence[str]
) -> slice | None:
    graph = word_graph(words, phones)
    # Each word follows a pause of its own, and a piece starts and ends in one.
    graph = graph._replace(initial=graph.states == 0, final=graph.states == STATES_PER_PHONE - 1)
    word = np.cumsum(graph.initial) - 1
    scores = emissions(model, features)
    nodes = best_nodes(model, scores, graph)
    states = graph.states[nodes]
    # A wildcard fits anything, so it is no evidence for the transcript.
    misfits = np.pad(
        scores.max(1, keepdims=True) - scores, [(0, 0), (0, 1)], constant_values=2 * _MISFIT
    )
    misfit = misfits[np.arange(len(states)), states]
    first, last = word[nodes[[0, -1]]]
    return slice(first, last) if first < last and misfit.mean() <= _MISFIT else None
