"""`wide`: wide matching, repaired. It has no noise tracker and no noise training."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.datasets.sentences import checked
from wmjax.errors import InputError
from wmjax.estimate.blend import speech_estimate
from wmjax.estimate.filtering import guided_gain
from wmjax.estimate.indexed import IndexedCorpus, resident_index
from wmjax.estimate.matching import Settings, find, prepare, refresh
from wmjax.estimate.params import BOUNDS, Params
from wmjax.methods.method import Method, Tuning
from wmjax.signal.analysis import analyse
from wmjax.signal.clip import Clip, pad, padded_length
from wmjax.signal.stft import GRID, RATE, istft
from wmjax.signal.tracing import detached, traced

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float, Int
    from numpy.typing import ArrayLike

    from wmjax.corpus.corpus import Corpus
    from wmjax.estimate.matcher import IndexSettings
    from wmjax.estimate.matching import Kept, Prepared, Report


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Match:
    """What the search found for a recording. It is a pytree, padded to one of a few lengths.

    Read it through `chain`, `gains`, `trace` and `converged`. Position k of the chain is centred on
    input frame `k * settings.search.hop`, and frames are 10 ms apart.

    Attributes:
        settings: The settings of the search.
        clip: The padded input.
        kept: Each position's best candidates, which `render` averages.
        report: The objective's trace, and the numbers of sweeps and of passes over the corpus.
        compression: The power to which mel power was raised, to give the features.
        samples: The input's length before padding.
    """

    settings: IndexSettings
    clip: Clip
    kept: Kept
    report: Report
    compression: Any
    samples: int = dataclasses.field(metadata={"static": True})

    @property
    def chain(self) -> Int[Array, "*batch positions"]:
        """The corpus frame at which each position's segment starts; -1 past `length`."""
        index, _, valid = self.kept.top_k
        return jnp.where(valid, index, -1)[..., : self._positions, 0]

    @property
    def gains(self) -> Float[Array, "*batch positions"]:
        """Each segment's gain, on the compressed features; zero past `length`."""
        return self.kept.gain[..., : self._positions]

    @property
    def trace(self) -> Float[Array, "*batch steps"]:
        """The objective at the start and after each sweep; the last value repeats to the end."""
        return self.report.trace

    @property
    def converged(self) -> Bool[Array, "*batch"]:
        """Whether the chain is a fixed point over the whole corpus. False if a cap was hit."""
        return self.report.converged

    @property
    def _positions(self) -> int:
        return -(-GRID.frames(self.samples) // self.settings.search.hop)


def match(
    noisy: ArrayLike,
    corpus: Corpus | IndexedCorpus,
    params: Params | None = None,
    settings: Settings | None = None,
    *,
    length: ArrayLike | None = None,
) -> Match:
    """Find the chain of corpus segments that best explains noisy speech, by the exact search.

    It works under `jit` and `vmap`, and has no gradient.

    Args:
        noisy: 16 kHz mono audio at any level, of shape `[samples]`.
        corpus: A `Corpus`, or the result of `index_corpus`. Only the index can be an argument of a
            jitted function.
        params: The tunable parameters. None is `Params()`.
        settings: The static settings. None is those of the index, or else `Settings()`.
        length: Only this many samples count, so that sentences can be batched as padded rows.

    Returns:
        A `Match`, whose `chain` and `gains` have an entry for every 30 ms of the input.
    """
    clip, samples = _clip(noisy, length)
    params = params or Params()
    prepared: Prepared | IndexedCorpus
    if isinstance(corpus, IndexedCorpus):
        if settings not in (None, corpus.settings):
            raise InputError("settings: differ from those that index_corpus was given")
        settings, prepared = corpus.settings, corpus
    else:
        settings = settings or Settings()
        prepared = _prepare_now(settings, detached(params.compression), corpus)
    return dataclasses.replace(observe(settings, params, prepared, clip), samples=samples)


def render(
    params: Params, match: Match, gains: ArrayLike | None = None
) -> Float[Array, " samples"]:
    """Filter the input by the speech that was matched to it.

    It works under `jit` and `vmap`, and is differentiable in `params` and in `gains`.

    Args:
        params: The tunable parameters. They need not be those that the search was given.
        match: The result of `match`.
        gains: Gains of shape `[positions]`, to take the place of `match.gains`.

    Returns:
        The enhanced audio, of shape `[samples]`, at the level of the input.
    """
    chosen = None
    if gains is not None:
        if np.shape(gains) != match.gains.shape:
            raise InputError(
                f"gains: expected the shape {match.gains.shape}, not {np.shape(gains)}"
            )
        chosen = jnp.pad(jnp.asarray(gains), (0, len(match.kept.gain) - len(match.gains)))
    return _render(match.settings, params, match.clip, match.kept, chosen)[: match.samples]


def observe(
    settings: Settings,
    params: Params,
    prepared: Prepared | IndexedCorpus,
    clip: Clip,
    barred: Any = -1,
) -> Match:
    kept, report = find(settings, params, prepared, clip, analyse(clip, prepared.bands), barred)
    return Match(settings, clip, kept, report, detached(params.compression), len(clip.audio))


def _clip(noisy: Any, length: Any) -> tuple[Clip, int]:
    """The padded input, and the samples that it came with. What has a value is checked."""
    audio = noisy if traced(noisy) else checked(noisy, "audio")
    if audio.ndim != 1:
        raise InputError(f"audio: expected mono samples, not the shape {audio.shape}")
    samples = len(audio)
    if length is None and not traced(audio):
        return pad(audio), samples
    length = samples if length is None else length
    whole = np.ndim(length) == 0 and jnp.issubdtype(jnp.result_type(length), jnp.integer)
    if not whole or not (traced(length) or 0 <= int(length) <= samples):
        raise InputError(f"length: expected one whole number from 0 to {samples}")
    length = jnp.clip(length, 0, samples).astype(jnp.int32)
    audio = jnp.where(jnp.arange(samples) < length, audio, 0).astype(jnp.float32)
    padded = jnp.pad(audio, (0, padded_length(samples) - samples))
    return Clip(padded, length, jnp.float32(RATE / 2)), samples


@jax.jit
def _render(
    settings: Settings, params: Params, clip: Clip, kept: Kept, gains: Array | None
) -> Array:
    analysis = analyse(clip, kept.mel.shape[-1])
    speech = speech_estimate(settings, params, analysis, kept, gains)
    return istft(guided_gain(params.filter, analysis, speech) * analysis.spectrum, len(clip.audio))


def _prepare_now(settings: Settings, compression: Any, corpus: Corpus) -> Prepared:
    """Under `jit` too, the corpus is prepared at once, and no tracer is left in the cache."""
    with jax.ensure_compile_time_eval():
        if traced(compression):
            return prepare(settings, Params(compression=compression), corpus)
        return _prepared(settings, float(np.asarray(compression)), corpus)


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
    tuning=Tuning(
        observe,
        lambda settings, params, found: render(params, found),
        BOUNDS,
        refresh,
        resident_index,
    ),
    match=observe,
)
