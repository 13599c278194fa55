"""`learned`: a network, trained on clean speech in generated noise and generated rooms."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.errors import InputError
from wmjax.methods.method import WINDOW, Method
from wmjax.methods.params import shipped_params
from wmjax.network.buzz import without_buzz
from wmjax.network.config import ModelConfig
from wmjax.network.network import Network, apply, init, without_infrasound
from wmjax.signal import safe
from wmjax.signal.clip import Clip

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float, Int

    from wmjax.network.retrieval import Enrolment


# The network removes a crowd that is quieter than speech. Near an RMS of one it can take a talker
# in louder babble for such a crowd, and erase them. At 9 dB more it does not.
_RAISED = 10 ** (9 / 20)
_QUIET_POWER = 0.5


class LearnedParams(NamedTuple):
    """The weights of `learned`, which is two networks.

    Attributes:
        network: Enhances the band up to 8 kHz.
        treble: A small network at 48 kHz, which then enhances the band above.
    """

    network: Network
    treble: Network


def denoise(
    params: LearnedParams,
    audio: Float[ArrayLike, "*any"],
    length: Int[ArrayLike, ""] | None = None,
) -> Float[Array, " samples"]:
    """Run the default method's network as a pure function, for `jit`, `vmap` and `grad`.

    It hears the whole input at once, so leave recordings of over 12 s to `wmjax.enhance`.

    Args:
        params: `wmjax.find_method("learned").params()`, or weights that were trained from them.
        audio: Floats at 16 kHz and any level, of shape `[samples]`.
        length: If `audio` is padded, the number of its real samples.

    Returns:
        The enhanced audio at the input's level, in the same shape, with zeros past `length`.
    """
    if not isinstance(params, LearnedParams):
        raise InputError(f"a {type(params).__name__} does not hold parameters of learned")
    samples = jnp.asarray(audio)
    if samples.ndim != 1 or not samples.size or not jnp.issubdtype(samples.dtype, jnp.floating):
        raise InputError(
            f"audio: expected mono floats, not {samples.dtype} of the shape {samples.shape}"
        )
    return _at_any_level(
        params.network, samples.astype(jnp.float32), len(samples) if length is None else length
    )


@jax.jit
def _at_any_level(network: Network, audio: Array, length: Array) -> Float[Array, " samples"]:
    real = jnp.arange(len(audio)) < length
    audio = jnp.where(real, audio, 0)
    # The result does not depend on the peak, which only keeps the squares within float32.
    peak = jax.lax.stop_gradient(jnp.maximum(abs(audio).max(), 1e-30))
    audio, count = audio / peak, jnp.maximum(real.sum(), 1)
    audio = real * (audio - audio.sum() / count)
    level = safe.root(jnp.sum(audio**2) / count)
    return real * _by_level(network, Clip(safe.divide(audio, level), length)) * level * peak


@jax.jit
def _by_level(network: Network, clip: Clip) -> Float[Array, " samples"]:
    """Raise a clip that is as loud as the recording's speech, and gate buzz in a quieter one."""
    quiet = jnp.sum(clip.audio**2) < _QUIET_POWER * clip.length
    gain = jnp.where(quiet, 1, _RAISED)
    enhanced = enhance_clip(network, clip._replace(audio=gain * clip.audio)) / gain
    return jax.lax.cond(
        quiet, lambda: without_buzz(network.config, clip, enhanced), lambda: enhanced
    )


@jax.jit
def enhance_clip(
    network: Network, clip: Clip, part: Array | None = None, enrolment: Enrolment | None = None
) -> Float[Array, " samples"]:
    """Run one network on a clip that is at the level of its training."""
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
    run=lambda settings, params, prepared, clip: _by_level(params.network, clip),
    params=_shipped,
    # Sentences by different talkers score 0.02 PESQ more in windows this short than in whole ones.
    window=WINDOW // 2,
    treble=lambda params, clip, part: enhance_clip(params.treble, clip, part),
    speech_level=True,
)
