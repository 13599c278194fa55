"""`live`: the causal network, which follows its input's level and hears nothing ahead."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NamedTuple

import jax

from wmjax.errors import InputError
from wmjax.methods.method import Causal, Method
from wmjax.methods.params import shipped_params
from wmjax.network.config import ModelConfig
from wmjax.network.network import Network, apply, init, init_state, step
from wmjax.signal.flat import flatten, unflatten
from wmjax.signal.stft import RATE, Grid

if TYPE_CHECKING:
    from jaxtyping import Array, Complex, Float

    from wmjax.signal.clip import Clip


class LiveParams(NamedTuple):
    network: Network


@jax.jit
def _run(
    settings: None, params: LiveParams, prepared: None, clip: Clip
) -> Float[Array, " samples"]:
    frame_mask = clip.live(params.network.config.grid)[None]
    return apply(params.network, clip.audio[None], frame_mask)[0]


def check_live(config: ModelConfig) -> None:
    if config.lookahead or not config.tracking or config.rate != RATE:
        raise InputError(
            f"to run live, a network needs a lookahead of 0, tracking, and a rate of {RATE}"
        )


def _grid(settings: None, params: LiveParams) -> Grid:
    check_live(params.network.config)
    return params.network.config.grid


def _step(
    settings: None, params: LiveParams, state: Array, spectrum: Complex[Array, " bins"]
) -> tuple[Array, Complex[Array, " bins"]]:
    """The state is one vector, which is quicker to pass and to select than fifty arrays."""
    layout = jax.eval_shape(init_state, params.network)
    new, enhanced = step(params.network, unflatten(state, layout), spectrum[None])
    return flatten(new), enhanced[0]


@functools.cache
def _shipped() -> LiveParams:
    return shipped_params("live", LiveParams(init(ModelConfig(blocks=1))))


LIVE = Method[None, LiveParams](
    name="live",
    summary="The causal form of `learned`, which `wmjax live` runs.",
    run=_run,
    params=_shipped,
    window=0,
    causal=Causal(_grid, lambda settings, params: flatten(init_state(params.network)), _step),
)
