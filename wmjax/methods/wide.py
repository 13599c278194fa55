"""`wide`: wide matching, repaired. It has no noise tracker and no noise training."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING

import jax
import numpy as np

from wmjax.datasets.sentences import checked
from wmjax.estimate.blend import speech_estimate
from wmjax.estimate.filtering import guided_gain
from wmjax.estimate.matching import Settings, find, prepare
from wmjax.estimate.params import BOUNDS, Params
from wmjax.methods.method import Method, Tuning
from wmjax.signal.analysis import analyse
from wmjax.signal.clip import pad
from wmjax.signal.stft import GRID, istft

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int
    from numpy.typing import ArrayLike

    from wmjax.corpus.corpus import Corpus
    from wmjax.estimate.matching import Kept, Prepared, Report
    from wmjax.signal.clip import Clip


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Match:
    """What the search found for a recording: a pytree, padded to one of a few lengths."""

    settings: Settings
    clip: Clip
    kept: Kept
    report: Report
    samples: int = dataclasses.field(metadata={"static": True})

    @property
    def chain(self) -> Int[Array, "*batch positions"]:
        """The corpus frame at which each position's segment starts."""
        return self.kept.top_k.index[..., : self._positions, 0]

    @property
    def gains(self) -> Float[Array, "*batch positions"]:
        """Each segment's gain, on the compressed features."""
        return self.kept.gain[..., : self._positions]

    @property
    def trace(self) -> Float[Array, "*batch steps"]:
        """The objective at the start and after each sweep; the last value repeats to the end."""
        return self.report.trace

    @property
    def converged(self) -> Bool[Array, "*batch"]:
        """Whether the chain is a fixed point over the whole corpus, or a cap was hit first."""
        return self.report.converged

    @property
    def _positions(self) -> int:
        return -(-GRID.frames(self.samples) // self.settings.search.hop)


def match(
    noisy: ArrayLike,
    corpus: Corpus,
    params: Params | None = None,
    settings: Settings | None = None,
) -> Match:
    """The exact search, for 16 kHz mono. It runs outside `jit`, and has no gradient."""
    audio = checked(noisy, "audio")
    params, settings = params or Params(), settings or Settings()
    prepared = _prepared(settings, float(np.asarray(params.compression)), corpus)
    return dataclasses.replace(observe(settings, params, prepared, pad(audio)), samples=len(audio))


def render(params: Params, match: Match) -> Float[Array, " samples"]:
    """The enhanced audio. It is differentiable in `params`, and works under `jit` and `vmap`."""
    return _render(match.settings, params, match.clip, match.kept)[: match.samples]


def observe(
    settings: Settings, params: Params, prepared: Prepared, clip: Clip, barred: int = -1
) -> Match:
    kept, report = find(settings, params, prepared, analyse(clip, prepared.bands), barred)
    return Match(settings, clip, kept, report, len(clip.audio))


@jax.jit
def _render(settings: Settings, params: Params, clip: Clip, kept: Kept) -> Array:
    analysis = analyse(clip, kept.mel.shape[-1])
    speech = speech_estimate(settings, params, analysis, kept)
    return istft(guided_gain(params.filter, analysis, speech) * analysis.spectrum, len(clip.audio))


@functools.lru_cache(maxsize=2)
def _prepared(settings: Settings, compression: float, corpus: Corpus) -> Prepared:
    return prepare(settings, Params(compression=compression), corpus)


def _run(settings: Settings, params: Params, prepared: Prepared, clip: Clip) -> Array:
    return render(params, observe(settings, params, prepared, clip))


WIDE = Method(
    name="wide",
    summary="Wide matching, repaired: no noise tracker and no noise training.",
    run=_run,
    settings=Settings(),
    params=Params,
    prepare=prepare,
    tuning=Tuning(observe, lambda settings, params, found: render(params, found), BOUNDS),
)
