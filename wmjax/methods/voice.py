"""`voice`: keep the talker of a sample, and remove other talkers with the noise."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np

from wmjax.methods.learned import LEARNED, enhance_clip
from wmjax.methods.method import Method
from wmjax.methods.params import shipped_params
from wmjax.network.buzz import without_buzz
from wmjax.network.config import ModelConfig
from wmjax.network.network import Network, enrol, init
from wmjax.network.retrieval import Enrolment

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from wmjax.signal.clip import Clip

# Few sizes, so that few programs are compiled. Padding takes memory, but no time.
_CAPACITIES = (8, 32, 256)

_encode = jax.jit(enrol)


class VoiceParams(NamedTuple):
    network: Network


def _enrol(params: VoiceParams, pieces: Float[np.ndarray, "pieces samples"]) -> Enrolment:
    encoded = [_encode(params.network, piece[None]).features for piece in pieces]
    capacity = next((each for each in _CAPACITIES if each >= len(pieces)), len(pieces))
    features = np.zeros((capacity, *np.shape(encoded[0])[1:]), np.float32)
    np.concatenate(encoded, out=features[: len(pieces)])
    return jax.device_put(Enrolment(features, np.int32(len(pieces))))


@jax.jit
def _run(
    settings: None, params: VoiceParams, enrolment: Enrolment, clip: Clip
) -> Float[Array, " samples"]:
    enhanced = enhance_clip(params.network, clip, enrolment=enrolment)
    return without_buzz(params.network.config, clip, enhanced)


@functools.cache
def _shipped() -> VoiceParams:
    return shipped_params("voice", VoiceParams(init(ModelConfig(blocks=1))))


VOICE = Method[None, VoiceParams](
    name="voice",
    summary="A network that keeps the talker of --voice, and removes all others.",
    run=_run,
    params=_shipped,
    window=LEARNED.window,
    enrol=_enrol,
)
