"""`voice`: keep the talker of a sample, and remove other talkers with the noise."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.methods.learned import LEARNED, denoise, denoise_excerpt
from wmjax.methods.method import Method
from wmjax.methods.params import shipped_params
from wmjax.network.config import ModelConfig
from wmjax.network.network import Network, enrol, init
from wmjax.network.retrieval import Enrolment

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float

    from wmjax.signal.clip import Clip

# Few sizes, so that few programs are compiled. Padding takes memory, but no time.
_CAPACITIES = (16, 64, 256)

# The two networks are compared in blocks of 16 ms, under a window of about 3 s.
_BLOCK, _SPAN = 256, 191
# Their difference in dB, from where `learned` has its greatest share to where it has none.
_AGREE_DB, _DIFFER_DB, _SHARE = -13.0, -9.0, 0.7
# A sample is plain if `learned` keeps this share of it. With any other, the network may deny
# its own talker, so `learned` takes over as what is kept falls through these dB.
_PLAIN, _DOUBTED_DB, _DENIED_DB = 0.98, -5.0, -8.0

_encode = jax.jit(enrol)


class VoiceParams(NamedTuple):
    network: Network


class Voice(NamedTuple):
    """An encoded sample, and whether it was free of reverberation and noise."""

    enrolment: Enrolment
    plain: Bool[ArrayLike, ""]


def _enrol(params: VoiceParams, pieces: Float[np.ndarray, "pieces samples"]) -> Voice:
    encoded = [_encode(params.network, piece[None]).features for piece in pieces]
    capacity = next((each for each in _CAPACITIES if each >= len(pieces)), len(pieces))
    features = np.zeros((capacity, *np.shape(encoded[0])[1:]), np.float32)
    np.concatenate(encoded, out=features[: len(pieces)])
    part = pieces[len(pieces) // 2, : pieces.shape[1] // 2]
    plain = np.diff(denoise_excerpt(part)).var() > _PLAIN * np.diff(part).var()
    return jax.device_put(Voice(Enrolment(features, np.int32(len(pieces))), plain))


@jax.jit
def defer(
    kept: Float[Array, " samples"], denoised: Float[Array, " samples"], plain: ArrayLike = True
) -> Float[Array, " samples"]:
    """Lean on `denoised` where it is much like `kept`, which means that nobody else speaks.

    If the sample was not `plain`, do so too where little was kept: words may have been lost.
    The length is a multiple of 256, as a clip's is.
    """

    def energy(audio: Array) -> Array:
        blocks = jnp.pad(jnp.sum(audio.reshape(-1, _BLOCK) ** 2, 1), _SPAN // 2)
        return jnp.convolve(blocks, np.hanning(_SPAN), "valid") + 1e-9

    difference = 10 * jnp.log10(energy(denoised - kept) / energy(denoised))
    share = _SHARE * jnp.clip((_DIFFER_DB - difference) / (_DIFFER_DB - _AGREE_DB), 0, 1)
    level = 10 * jnp.log10(energy(kept) / energy(denoised))
    denied = jnp.clip((_DOUBTED_DB - level) / (_DOUBTED_DB - _DENIED_DB), 0, 1)
    share = jnp.where(plain, share, jnp.maximum(share, denied))
    return kept + share.repeat(_BLOCK) * (denoised - kept)


def _run(settings: None, params: VoiceParams, voice: Voice, clip: Clip) -> Array:
    """One talker in noise is `learned`'s trade: the voice network spent its weights on two."""
    kept = denoise(params.network, clip, enrolment=voice.enrolment)
    return defer(kept, denoise(LEARNED.params().network, clip), voice.plain)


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
