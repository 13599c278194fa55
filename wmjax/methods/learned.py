"""`learned`: a network, trained on clean speech in generated noise and generated rooms."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax

from wmjax.methods.method import WINDOW, Method
from wmjax.methods.params import shipped_params
from wmjax.network.config import ModelConfig
from wmjax.network.network import Network, apply, init, without_infrasound

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from wmjax.network.retrieval import Enrolment
    from wmjax.signal.clip import Clip


class LearnedParams(NamedTuple):
    """`network` enhances up to 8 kHz. `treble`, a small one at 48 kHz, then does the band above."""

    network: Network
    treble: Network


@jax.jit
def denoise(
    network: Network, clip: Clip, part: Array | None = None, enrolment: Enrolment | None = None
) -> Float[Array, " samples"]:
    frame_mask = clip.live(network.config.grid)[None]
    part = None if part is None else part[None]
    enhanced = apply(network, clip.audio[None], frame_mask, part=part, enrolment=enrolment)[0]
    return without_infrasound(network.config, enhanced)


@functools.cache
def _shipped() -> LearnedParams:
    any_network = init(ModelConfig(blocks=1))
    return shipped_params("learned", LearnedParams(any_network, any_network))


LEARNED = Method[None, LearnedParams](
    name="learned",
    summary="A network trained on generated noise and rooms. It needs no corpus.",
    run=lambda settings, params, prepared, clip: denoise(params.network, clip),
    params=_shipped,
    # Sentences by different talkers score 0.02 PESQ more in windows this short than in whole ones.
    window=WINDOW // 2,
    treble=lambda params, clip, part: denoise(params.treble, clip, part),
)
