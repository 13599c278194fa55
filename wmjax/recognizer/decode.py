"""Forced alignment and phone-loop decoding: the best path through a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.recognizer.features import padded
from wmjax.recognizer.graph import FRAME_RATE, Graph, loop_graph
from wmjax.recognizer.mixtures import log_likelihoods
from wmjax.recognizer.model import STATES_PER_PHONE, Recognizer
from wmjax.recognizer.phones import Interval
from wmjax.signal.viterbi import BestPath, viterbi

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int

ACOUSTIC_WEIGHT = 0.25
"""Frames overlap and share their deltas, so each counts for less than a transition does."""
_OUT_OF_WINDOW = -1e3
"""The score of a frame outside its phone's interval. It is finite because a phone file may give
a phone fewer frames than it has states."""
_BLOCK = 256


class Alignment(NamedTuple):
    """The triplets of eq. 14: each frame's state Q, its log b_Q, and its phone u_Q.

    Attributes:
        states: The HMM state of every 10 ms frame, of shape `[frames]`.
        log_likelihoods: Each frame's log-likelihood in its state, of the same shape.
    """

    states: Int[np.ndarray, " frames"]
    log_likelihoods: Float[np.ndarray, " frames"]

    @property
    def phones(self) -> Int[np.ndarray, " frames"]:
        """Each frame's phone, as an index into the corpus's `phones`, of shape `[frames]`."""
        return self.states // STATES_PER_PHONE

    def intervals(self, names: Sequence[str]) -> list[Interval]:
        """List the phones with their times. Neighbours meet midway between two frames' centres.

        Args:
            names: The phones' names, which are the corpus's `phones`.

        Returns:
            The `start`, `end` and `phone` of each phone in turn, with times in seconds.
        """
        entered = np.diff(self.states, prepend=-1) != 0
        starts = np.flatnonzero(entered & (self.states % STATES_PER_PHONE == 0))
        times = (np.maximum(np.append(starts, len(self.states)) - 0.5, 0) / FRAME_RATE).tolist()
        return list(map(Interval, times, times[1:], (names[u] for u in self.phones[starts])))


def decode(
    model: Recognizer, features: Float[np.ndarray, "frames features"], graph: Graph | None = None
) -> Alignment:
    """Align a sentence to `graph`, or recognise its phones if it has none.

    The frames that fall to wildcards get the phones that the phone loop hears in them.
    """
    scores = emissions(model, features)
    count = scores.shape[1]
    loop = loop_graph(count // STATES_PER_PHONE)
    graph = loop if graph is None else graph
    states = graph.states[best_nodes(model, scores, graph)]
    if (states == count).any():
        allowed = (states[:, None] == np.arange(count)) | (states[:, None] == count)
        states = best_nodes(model, np.where(allowed, scores, -np.inf), loop)
    return Alignment(states, scores[np.arange(len(states)), states])


def emissions(
    model: Recognizer, features: Float[np.ndarray, "frames features"]
) -> Float[np.ndarray, "frames states"]:
    """`log_likelihoods` in blocks of one size, so that a new length compiles nothing."""
    blocks = [features[start : start + _BLOCK] for start in range(0, len(features), _BLOCK)]
    scores = [log_likelihoods(model, padded(block, _BLOCK)) for block in blocks]
    return np.concatenate(scores)[: len(features)]


def best_nodes(
    model: Recognizer, scores: Float[np.ndarray, "frames states"], graph: Graph
) -> Int[np.ndarray, " frames"]:
    """Each frame's node on the best path. There must be a frame for each of `graph.usual`."""
    # The added nodes are reached from node 0 but lead nowhere, so no path ends through them.
    whole = Graph(*(padded(part, 128) for part in graph))
    path = _best_path(model.log_transitions, padded(scores), whole, len(scores))
    return np.asarray(path.states, np.int32)[: len(scores)]


@jax.jit
def _best_path(
    log_transitions: Float[Array, "states states"],
    scores: Float[Array, "frames states"],
    graph: Graph,
    length: int,
) -> BestPath:
    # The wildcard emits as an even mixture of the speech states, and stays or leaves at evens.
    speech = scores[:, STATES_PER_PHONE:]
    wildcard = jax.nn.logsumexp(speech, 1, keepdims=True) - jnp.log(speech.shape[1])
    scores = ACOUSTIC_WEIGHT * jnp.concatenate([scores, wildcard], axis=1)[:, graph.states]
    steps = jnp.pad(log_transitions, (0, 1), constant_values=jnp.log(0.5))
    arrivals = steps[graph.states[graph.sources], graph.states[:, None]]
    time = jnp.arange(len(scores))[:, None]
    inside = (graph.window[None, :, 0] <= time) & (time < graph.window[None, :, 1])
    return viterbi(
        jnp.where(graph.initial, 0.0, -jnp.inf),
        jnp.where(graph.sources >= 0, arrivals, -jnp.inf),
        scores + jnp.where(inside, 0, _OUT_OF_WINDOW),
        sources=jnp.maximum(graph.sources, 0),
        final=jnp.where(graph.final, 0.0, -jnp.inf),
        length=length,
    )
