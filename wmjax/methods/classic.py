"""The frame-based baselines of Ming and Crookes (2017)."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp

from wmjax.gain import gated, omlsa, subspace
from wmjax.gain.rules import logmmse_gain, wiener_gain
from wmjax.methods.method import Causal, Method
from wmjax.methods.spectral import filtered
from wmjax.presence import causal, imcra
from wmjax.presence.masks import Tracker
from wmjax.signal.frames import select
from wmjax.signal.stft import GRID, Grid, power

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
    def gain(powers: Array, frame_mask: Array) -> Array:
        tracker = Tracker(settings, imcra.init, imcra.step)
        noise = tracker.track(params.noise, powers, frame_mask).noise
        return omlsa.omlsa_gain(params.gain, powers, noise)

    return filtered(clip, settings.grid, gain)


def _omlsa_init(settings: imcra.Settings, params: OmlsaParams) -> tuple[causal.State, omlsa.State]:
    return causal.init(imcra, settings, params.noise), omlsa.init(jnp.zeros(settings.grid.bins))


def _omlsa_step(
    settings: imcra.Settings,
    params: OmlsaParams,
    state: tuple[causal.State, omlsa.State],
    spectrum: Array,
) -> tuple[tuple[causal.State, omlsa.State], Array]:
    now = power(spectrum)
    tracked, presence = causal.step(imcra, settings, params.noise, state[0], now)
    before = select(state[0].opened == 0, omlsa.init(now), state[1])
    after, gain = omlsa.step(params.gain, before, now, presence.noise)
    return (tracked, after), gain * spectrum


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
    name="omlsa",
    summary="Cohen's OM-LSA gain, with IMCRA's noise.",
    run=_omlsa,
    settings=imcra.Settings(),
    params=OmlsaParams,
    causal=Causal(lambda settings, params: settings.grid, _omlsa_init, _omlsa_step),
)
KLT = Method("klt", "Hu and Loizou's generalised subspace filter.", _klt, params=subspace.Params)
