"""The recognizer's score of a chain, by table look-ups (eqs. 12, 14 and 15).

A score has two parts. Each corpus segment has its `own` score, whatever stands beside it. It
also has a `kind`, and a `Grammar` scores the chain's sequence of kinds. A pass over the corpus
then asks the grammar once for each kind, not once for each segment. A grammar that is made from
the input lets the score depend on what was heard.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.corpus.posteriors import log_posteriors
from wmjax.errors import InputError
from wmjax.recognizer.model import STATES_PER_PHONE
from wmjax.signal.stft import GRID

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float, Int

    from wmjax.corpus.corpus import Corpus
    from wmjax.search.settings import SearchSettings
    from wmjax.signal.clip import Clip

FORBIDDEN = float(np.log(1e-6))
"""log a of a step that the HMMs forbid. The paper's -inf would give nearly every chain, the
initial one included, a score of -inf that no single swap could raise."""


class Grammar(Protocol):
    """A pytree that scores sequences of kinds. Positions that are not `live` are padding."""

    @property
    def size(self) -> int:
        """The number of kinds."""

    def total(self, kinds: Int[Array, " positions"], live: Bool[Array, " positions"]) -> Array:
        """The score of the chain."""

    def swaps(
        self,
        kinds: Int[Array, " positions"],
        live: Bool[Array, " positions"],
        position: Int[Array, ""],
        options: Int[Array, " options"],
    ) -> Float[Array, " options"]:
        """`total` with each option at `position`, give or take one constant."""


class Scoring(NamedTuple):
    """log H = (the chain's own scores + the grammar's total) / the chain's net frames.

    Entry n of `kind` and `own` describes the segment that starts at corpus frame n.
    `grammar` may be a function that makes one from the input.
    """

    kind: Int[np.ndarray, " frames"]
    own: Float[np.ndarray, " frames"]
    grammar: Grammar | Callable[[Clip], Grammar]

    def grammar_for(self, clip: Clip | None) -> Grammar:
        if hasattr(self.grammar, "swaps"):
            return self.grammar  # type: ignore[return-value]
        if clip is None:
            raise InputError("this recognizer's score listens to the input, and needs its clip")
        return self.grammar(clip)


class StateGrammar(NamedTuple):
    """Eq. 15's transitions and eq. 12's durations. A kind is a segment's net run of states.

    A phone's stay is a run of frames with its label, and likewise a state's.
    """

    states: Int[Array, "kinds hop"]
    log_transitions: Float[Array, "states states"]
    log_state_durations: Float[Array, "states state_frames"]
    log_phone_durations: Float[Array, "phones phone_frames"]

    @property
    def size(self) -> int:
        return self.states.shape[0]

    def total(self, kinds: Array, live: Array) -> Array:
        path = self._path(kinds, live)
        before = jnp.concatenate([jnp.zeros(1, path.dtype), path[:-1]])  # q0 is silence's first
        score = jnp.where(path >= 0, self.log_transitions[before, path], 0).sum()
        time = jnp.arange(len(path))
        for span, table in self._durations():
            labels = path // span
            began = jax.lax.cummax(jnp.where(labels != jnp.roll(labels, 1), time, 0))
            ends = labels != jnp.append(labels[1:], -1)
            score += jnp.where(ends, _stay(table, labels, time - began + 1), 0).sum()
        return score

    def swaps(self, kinds: Array, live: Array, position: Array, options: Array) -> Array:
        hop = self.states.shape[1]
        path = jnp.pad(self._path(kinds, live), 1, constant_values=-1)
        time = jnp.arange(len(path))
        left, right = position * hop, position * hop + hop + 1
        states = self.states[options]
        score = (
            self.log_transitions[jnp.maximum(path[left], 0), states[:, 0]]
            + self.log_transitions[states[:, :-1], states[:, 1:]].sum(1)
            + jnp.where(path[right] >= 0, self.log_transitions[states[:, -1], path[right]], 0)
        )
        for span, table in self._durations():
            # The runs on either side may reach far past the neighbouring segments.
            labels = path // span
            behind = left - jnp.where((time < left) & (labels != labels[left]), time, 0).max()
            other = (time > right) & (labels != labels[right])
            ahead = jnp.where(other, time, len(path)).min() - right
            runs: list[tuple[Array, Array | int]] = [
                *((label, 1) for label in states.T // span),
                (labels[right], ahead),
            ]
            label, stay = labels[left], behind
            for following, frames in runs:
                goes_on = following == label
                score += jnp.where(goes_on, 0, _stay(table, label, stay))
                label, stay = following, jnp.where(goes_on, stay, 0) + frames
            score += _stay(table, label, stay)
        return score

    def _path(self, kinds: Array, live: Array) -> Int[Array, " frames"]:
        return jnp.where(live[:, None], self.states[kinds], -1).ravel()

    def _durations(self) -> list[tuple[int, Array]]:
        return [(1, self.log_state_durations), (STATES_PER_PHONE, self.log_phone_durations)]


def _stay(table: Array, label: Array, frames: Array) -> Array:
    """log p(frames) of a run, and zero for the padding's label of -1."""
    return jnp.where(label >= 0, table[label, jnp.clip(frames, 1, table.shape[1]) - 1], 0)


class FrameGrammar(NamedTuple):
    """Scores each net frame's label by what was heard there. A kind is a run of labels."""

    labels: Int[Array, "kinds hop"]
    log_posteriors: Float[Array, "frames classes"]

    @property
    def size(self) -> int:
        return self.labels.shape[0]

    def total(self, kinds: Array, live: Array) -> Array:
        scores = self._score(jnp.arange(len(kinds))[:, None], kinds)
        return jnp.where(live, scores, 0).sum()

    def swaps(self, kinds: Array, live: Array, position: Array, options: Array) -> Array:
        return self._score(position[None, None], options)

    def _score(self, position: Array, kinds: Array) -> Array:
        hop = self.labels.shape[1]
        time = position * hop + jnp.arange(hop)[None] - hop // 2
        time = jnp.clip(time, 0, len(self.log_posteriors) - 1)
        return self.log_posteriors[time, self.labels[kinds]].sum(1)


def net_frames(values: np.ndarray, settings: SearchSettings) -> np.ndarray:
    """For the segment that starts at each frame, the values of its middle `hop` frames."""
    skipped = (settings.length - settings.hop) // 2
    padded = np.pad(values, (0, settings.length), mode="edge")[skipped:]
    return np.lib.stride_tricks.sliding_window_view(padded, settings.hop)[: len(values)]


def viterbi_scoring(corpus: Corpus, settings: SearchSettings) -> Scoring:
    """The paper's score: the stored triplets of eq. 14 stand in for a Viterbi search."""
    model = corpus.recognizer
    kind, runs = _runs(corpus.states, settings)
    tables = (
        runs,
        np.maximum(model.log_transitions, FORBIDDEN),
        model.log_state_durations,
        model.log_phone_durations,
    )
    own = net_frames(corpus.log_likelihoods, settings).sum(1)
    return Scoring(kind, own, StateGrammar(*jax.device_put(tables)))


def posterior_scoring(corpus: Corpus, settings: SearchSettings) -> Scoring:
    """The paper's score, but for a departure: log b is the posterior of the frame's state.

    As a density, b is highest in silence, by far more than any fit can repay.
    """
    normalised = dataclasses.replace(corpus, log_likelihoods=log_posteriors(corpus))
    return viterbi_scoring(normalised, settings)


def frame_scoring(
    labels: np.ndarray, recognize: Callable[[Clip], ArrayLike], settings: SearchSettings
) -> Scoring:
    """log H is the mean log posterior, in the input, of the label that the chain puts there.

    `labels` holds a class for each corpus frame. `recognize` gives log posteriors for the padded
    input, a row for each frame of `GRID` and a column for each class.
    """
    kind, runs = _runs(np.asarray(labels), settings)

    def listen(clip: Clip) -> FrameGrammar:
        scores, frames = jnp.asarray(recognize(clip)), GRID.frames(len(clip.audio))
        if scores.ndim != 2 or len(scores) != frames or scores.shape[1] <= runs.max():
            wanted = frames, int(runs.max()) + 1
            raise InputError(f"log posteriors: expected the shape {wanted}, not {scores.shape}")
        # The last segment may reach past the input, and must not hear the padding.
        last = GRID.frames(clip.length) - 1
        scores = jnp.maximum(scores[jnp.minimum(jnp.arange(frames), last)], FORBIDDEN)
        return FrameGrammar(jnp.asarray(runs), scores)

    return Scoring(kind, np.zeros(len(kind), np.float32), listen)


def _runs(labels: np.ndarray, settings: SearchSettings) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's kind, and each kind's net run of labels."""
    shape = (int(labels.max()) + 1,) * settings.hop
    runs = np.ravel_multi_index(tuple(net_frames(labels, settings).T), shape)
    seen = np.unique(runs)
    table = np.stack(np.unravel_index(seen, shape), axis=1)
    return np.searchsorted(seen, runs).astype(np.int32), table.astype(np.int32)
