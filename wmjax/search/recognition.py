"""The recognizer's score of a chain, by table look-ups (eqs. 12, 14 and 15).

A score has two parts. Each corpus segment has its `own` score, whatever stands beside it. It
also has a `kind`, and a `Grammar` scores the chain's sequence of kinds. A pass over the corpus
then asks the grammar once for each kind, not once for each segment. A grammar that is made from
the input lets the score depend on what was heard.
"""

from __future__ import annotations

import dataclasses
import functools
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

_SPANS = 1, STATES_PER_PHONE
"""The states that share a label, in a state's stay and in a phone's."""


class Grammar(Protocol):
    """A pytree that scores the sequence of a chain's kinds."""

    @property
    def size(self) -> int:
        """The number of kinds."""

    def total(self, kinds: Int[Array, " positions"], live: Bool[Array, " positions"]) -> Array:
        """Score a whole chain.

        Args:
            kinds: The kind of the segment at each position, of shape `[positions]`.
            live: False at the positions that are padding, of the same shape.

        Returns:
            A scalar.
        """

    def swaps(
        self,
        kinds: Int[Array, " positions"],
        live: Bool[Array, " positions"],
        position: Int[Array, ""],
        options: Int[Array, " options"],
    ) -> Float[Array, " options"]:
        """Score every way of changing one position.

        Args:
            kinds: The chain's kinds, as for `total`.
            live: False at the positions that are padding.
            position: The position to change.
            options: The kinds to try there, of shape `[options]`.

        Returns:
            The `total` with each option, of shape `[options]`. All may be off by one constant.
        """


class Scoring(NamedTuple):
    """A recognizer's score of a chain, log H.

    log H is the sum of the segments' own scores and the grammar's total, divided by the number of
    frames that the chain covers.

    Attributes:
        kind: For the segment that starts at each corpus frame, its kind, of shape `[frames]`.
        own: The score of each such segment, whatever stands beside it, of the same shape.
        grammar: A `Grammar` that scores sequences of kinds, or a function that makes one from the
            input's `Clip`.
    """

    kind: Int[np.ndarray | Array, " frames"]
    own: Float[np.ndarray | Array, " frames"]
    grammar: Grammar | Callable[[Clip], Grammar]

    def grammar_for(self, clip: Clip | None) -> Grammar:
        """Get the grammar for one input.

        Args:
            clip: The input. It may be None if the grammar does not depend on it.

        Returns:
            `grammar` itself, or what that function makes of the clip.
        """
        if hasattr(self.grammar, "swaps"):
            return self.grammar  # type: ignore[return-value]
        if clip is None:
            raise InputError("this recognizer's score listens to the input, and needs its clip")
        return self.grammar(clip)


class StateGrammar(NamedTuple):
    """Eq. 15's transitions and eq. 12's durations. A kind is a segment's net run of states.

    A phone's stay is a run of frames with its label, and likewise a state's.

    Attributes:
        log_durations: By state, those of its own stay and of its phone's.
        alone: Each kind's score between neighbours of other phones, less the steps to them.
        ends: Each kind's first and last stay, of a state and of a phone, as one number: `hop`
            times its label, plus its frames less one.
    """

    states: Int[Array, "kinds hop"]
    log_transitions: Float[Array, "states states"]
    log_durations: Float[Array, "2 states frames"]
    alone: Float[Array, " kinds"]
    ends: Int[Array, "2 2 kinds"]

    @property
    def size(self) -> int:
        return self.states.shape[0]

    def total(self, kinds: Array, live: Array) -> Array:
        path = jnp.where(live[:, None], self.states[kinds], -1).ravel()
        before = jnp.concatenate([jnp.zeros(1, path.dtype), path[:-1]])  # q0 is silence's first
        score = jnp.where(path >= 0, self.log_transitions[before, path], 0).sum()
        time = jnp.arange(len(path))
        for unit, span in enumerate(_SPANS):
            labels = path // span
            began = jax.lax.cummax(jnp.where(labels != jnp.roll(labels, 1), time, 0))
            ends = labels != jnp.append(labels[1:], -1)
            score += jnp.where(ends, self._stay(unit, path, time - began + 1), 0).sum()
        return score

    def swaps(self, kinds: Array, live: Array, position: Array, options: Array) -> Array:
        """A kind's score alone, the steps to its neighbours, and what joining their stays adds.

        The axes are state or phone; left or right; and time, or the frames of the kind's stay.
        """
        hop, spans = self.states.shape[1], np.reshape(_SPANS, (2, 1, 1))
        # A stay may reach far past the next segment, but all beyond the table's end score alike.
        longest = self.log_durations.shape[2]
        reach = np.arange(1, -(-longest // hop) + 1)
        near = position + np.stack([-reach, reach])
        inside = jnp.clip(near, 0, len(kinds) - 1)
        present = (near == inside) & live[inside]
        runs = jnp.where(present[..., None], self.states[kinds[inside]], -1)
        outward = jnp.stack([runs[0, :, ::-1], runs[1]]).reshape(1, 2, -1)
        neighbour = outward[..., :1]
        label = neighbour // spans
        ended = (outward < label * spans) | (outward >= (label + 1) * spans)
        beside = jnp.where(ended, jnp.indices(ended.shape)[2], longest).min(2, keepdims=True)
        # A kind of one label may join both. Its left then meets the whole of the right's stay.
        own = np.arange(1, hop + 1)[None, None]
        bridges = (own == hop) & (label == label[:, ::-1]) & np.reshape([True, False], (1, 2, 1))
        frames = own + jnp.where(bridges, beside[:, ::-1], 0)
        lengths = jnp.stack(jnp.broadcast_arrays(beside + frames, beside, frames))
        stays = self._stay(np.reshape([0, 1], (1, 2, 1, 1)), neighbour[None], lengths)
        # As a product, this is done once. XLA would repeat a subtraction for each option.
        joined = jnp.tensordot(jnp.array([1.0, -1, -1]), stays, 1, precision="highest")

        ends, (before, after) = self.ends[..., options], neighbour.ravel()
        into = self.log_transitions[jnp.maximum(before, 0)]
        out_of = jnp.where(after >= 0, self.log_transitions[:, after], 0)
        score = self.alone[options] + into[ends[0, 0] // hop] + out_of[ends[0, 1] // hop]
        joins = ends - label * hop
        for at in np.ndindex(joined.shape):
            score += jnp.where(joins[at[:2]] == at[2], joined[at], 0)
        return score

    def _stay(self, unit: ArrayLike, state: Array, frames: Array) -> Array:
        """log p(frames) of a stay, and zero for the padding's state of -1."""
        frames = jnp.clip(frames, 1, self.log_durations.shape[2])
        return jnp.where(state >= 0, self.log_durations[unit, state, frames - 1], 0)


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
    """Make the paper's score, in which the triplets of eq. 14 stand in for a Viterbi search.

    Args:
        corpus: The corpus, whose labels and recognizer give the score.
        settings: The search's settings, which give the segments' length and hop.

    Returns:
        A `Scoring` for eqs. 12 and 15, with log b as a density.
    """
    model = corpus.recognizer
    kind, runs = _runs(corpus.states, settings)
    transitions = np.maximum(model.log_transitions, FORBIDDEN)
    phones = np.repeat(model.log_phone_durations, STATES_PER_PHONE, axis=0)
    durations = model.log_state_durations, phones
    frames = np.arange(max(table.shape[1] for table in durations))
    stacked = np.stack([table.take(frames, axis=1, mode="clip") for table in durations])
    scores, ends = zip(*map(functools.partial(_own_stays, runs), _SPANS, stacked), strict=True)
    alone = transitions[runs[:, :-1], runs[:, 1:]].sum(1) + sum(scores)
    tables = runs, transitions, stacked, alone, np.stack(ends)
    own = net_frames(corpus.log_likelihoods, settings).sum(1)
    return Scoring(kind, own, StateGrammar(*jax.device_put(tables)))


def _own_stays(states: np.ndarray, span: int, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score of each kind's stays, and its first and last as `StateGrammar.ends` has them."""
    labels, hop, time = states // span, states.shape[1], np.arange(states.shape[1])
    begins, ends = (np.diff(labels, **{side: -1}) != 0 for side in ("prepend", "append"))
    elapsed = time - np.maximum.accumulate(np.where(begins, time, 0), axis=1)
    score = np.sum(table[states, np.minimum(elapsed, table.shape[1] - 1)], axis=1, where=ends)
    stays = labels[:, 0] * hop + ends.argmax(1), labels[:, -1] * hop + elapsed[:, -1]
    return score, np.stack(stays).astype(np.int32)


def posterior_scoring(corpus: Corpus, settings: SearchSettings) -> Scoring:
    """Make the paper's score, but with log b as the posterior of the frame's state.

    As a density, b is highest in silence, by far more than any fit can repay.

    Args:
        corpus: The corpus, whose labels and recognizer give the score.
        settings: The search's settings, which give the segments' length and hop.

    Returns:
        A `Scoring` that differs from `viterbi_scoring`'s only in its `own` scores.
    """
    normalised = dataclasses.replace(corpus, log_likelihoods=log_posteriors(corpus))
    return viterbi_scoring(normalised, settings)


def frame_scoring(
    labels: np.ndarray, recognize: Callable[[Clip], ArrayLike], settings: SearchSettings
) -> Scoring:
    """Make a score from a recognizer that gives the posteriors of each input frame.

    log H is then the mean log posterior of the labels that the chain puts on the input's frames.

    Args:
        labels: A class for each corpus frame, as whole numbers of shape `[frames]`.
        recognize: A JAX function from the padded input to log posteriors, with a row for each frame
            of `GRID` and a column for each class.
        settings: The search's settings, which `Settings.scoring` is called with.

    Returns:
        A `Scoring` whose grammar is made anew from each input.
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
