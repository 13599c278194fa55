"""The frame-based baselines of Ming and Crookes (2017)."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.gain import gated, omlsa, subspace
from wmjax.gain.rules import logmmse_gain, wiener_gain
from wmjax.methods.method import Method
from wmjax.methods.spectral import filtered
from wmjax.presence import imcra
from wmjax.presence.masks import Tracker
from wmjax.signal.stft import GRID, Grid

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Float

    from wmjax.signal.clip import Clip


class OmlsaParams(NamedTuple):
    noise: imcra.Params = imcra.Params()
    gain: omlsa.Params = omlsa.Params()


def _gated(
    rule: Callable[[Array, Array], Array],
    grid: Grid,
    params: gated.Params,
    prepared: None,
    clip: Clip,
) -> Float[Array, " samples"]:
    return filtered(clip, grid, functools.partial(gated.gated_gain, rule, params))


def _wiener_rule(prior_snr: Array, posterior_snr: Array) -> Array:
    """The square root, as in Hu and Loizou's program: the output has the speech's power."""
    return jnp.sqrt(wiener_gain(prior_snr))


@jax.jit
def _omlsa(settings: imcra.Settings, params: OmlsaParams, prepared: None, clip: Clip) -> Array:
    def gain(power: Array, frame_mask: Array) -> Array:
        tracker = Tracker(settings, imcra.init, imcra.step)
        noise = tracker.track(params.noise, power, frame_mask).noise
        return omlsa.omlsa_gain(params.gain, power, noise)

    return filtered(clip, settings.grid, gain)


@jax.jit
def _klt(settings: None, params: subspace.Params, prepared: None, clip: Clip) -> Array:
    return subspace.subspace_filter(params, clip.audio)


LOGMMSE = Method(
    name="logmmse",
    summary="Ephraim and Malah's log-MMSE gain, with the noise taken from pauses.",
    run=jax.jit(functools.partial(_gated, logmmse_gain)),
    settings=GRID,
    params=gated.Params,
)
WIENER = Method(
    name="wiener",
    summary="Scalart and Filho's Wiener filter, with the noise taken from pauses.",
    run=jax.jit(functools.partial(_gated, _wiener_rule)),
    settings=GRID,
    params=functools.partial(gated.Params, threshold=0.15, snr_ceiling=1e8),
)
OMLSA = Method(
    "omlsa", "Cohen's OM-LSA gain, with IMCRA's noise.", _omlsa, imcra.Settings(), OmlsaParams
)
KLT = Method("klt", "Hu and Loizou's generalised subspace filter.", _klt, params=subspace.Params)
