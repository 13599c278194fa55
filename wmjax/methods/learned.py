"""`learned`: `fused`, with a small network in place of its filter."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax

from wmjax.methods import fused
from wmjax.methods.fused import FUSED, Evidence, FusedParams
from wmjax.methods.method import WINDOW, Method
from wmjax.methods.params import shipped_params
from wmjax.network.features import NETWORK_GRID
from wmjax.network.guide import Guide, advise, make_hints, new_guide
from wmjax.network.network import Network, denoise, new_network

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from wmjax.corpus.corpus import Corpus
    from wmjax.estimate.matching import Prepared, Settings
    from wmjax.signal.clip import Clip


class LearnedParams(NamedTuple):
    """`fused` holds the values that the guide was trained with. Its filter's are not used."""

    fused: FusedParams
    network: Network
    guide: Guide


def untrained(seed: int = 0) -> LearnedParams:
    return LearnedParams(FUSED.params(), new_network(seed), new_guide(seed))


@jax.jit
def hints(
    settings: Settings, params: FusedParams, evidence: Evidence
) -> Float[Array, "frames bands inputs"]:
    """What the match and the mask have to tell the network."""
    speech = fused.matched_speech(settings, params, evidence)
    frames = NETWORK_GRID.frames(len(evidence.clip.audio))
    return make_hints(evidence.analysis, speech, evidence.presence, evidence.noise, frames)


@jax.jit
def render(
    settings: Settings, params: LearnedParams, evidence: Evidence
) -> Float[Array, " samples"]:
    """The enhanced audio, differentiable in all the parameters."""
    advice = advise(params.guide, hints(settings, params.fused, evidence)[None])
    clip = evidence.clip
    return denoise(params.network, clip.audio[None], clip.live(NETWORK_GRID)[None], advice)[0]


def _prepare(settings: Settings, params: LearnedParams, corpus: Corpus) -> Prepared:
    return fused.prepare(settings, params.fused, corpus)


def _run(settings: Settings, params: LearnedParams, prepared: Prepared, clip: Clip) -> Array:
    return render(settings, params, fused.observe(settings, params.fused, prepared, clip))


LEARNED = Method(
    name="learned",
    summary="A small network on the match, the mask and the spectrum; trained on generated noise.",
    run=_run,
    settings=FUSED.settings,
    params=functools.cache(lambda: shipped_params("learned", untrained())),
    prepare=_prepare,
    # The network does worse on a sentence that follows another, so it is made to forget sooner.
    window=WINDOW // 2,
)
