"""The live model as one ONNX graph, generated from `live.step`. It needs the extra `onnx`."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import jax2onnx
import numpy as np
import onnx_ir
from flax import nnx
from onnx_ir.passes import common

from wmjax.enhancer import live
from wmjax.enhancer.stream import configure
from wmjax.network import layers
from wmjax.signal.flat import flatten, unflatten
from wmjax.signal.real_form import Substitutes, real_form

if TYPE_CHECKING:
    from jaxtyping import Array

_OPSET = 23
"""The first with RMSNormalization."""

# A runtime spends most of a hop in going from node to node, so these become one node each.
# jax2onnx swaps the libraries' functions while it traces, so they are looked up only then.
_OPERATORS: Substitutes = {
    "product": lambda x, matrix: jnp.matmul(x, matrix),
    "relu": lambda x: jax.nn.relu(x),
    "rms_norm": lambda x: nnx.RMSNorm(
        x.shape[-1], epsilon=layers.EPSILON, use_scale=False, rngs=nnx.Rngs()
    )(x),
    "_correlate": lambda x, taps: jax.lax.conv(x[None], taps[None, None], [1], "VALID")[0],
}


def to_onnx(rate: int, params: Any = None) -> bytes:
    """Export a mono stream of the method `live`.

    Args:
        rate: The stream's sample rate, in Hz.
        params: The parameters of `live`, or their file; None is the shipped ones.

    Returns:
        The content of an ONNX file. Its graph maps one hop of `audio` and a flat `state`, which
        starts as zeros, to `enhanced` and `new_state`. Its metadata holds the `rate`, the `hop`
        and the `delay` by which `enhanced` lags `audio`, the last two in samples.
    """
    settings, params = configure(rate, 1, "live", params)
    network, grid = jax.device_get(params.network), settings.grid
    blocks = layers.merge_directions(network.blocks)
    params = params._replace(network=dataclasses.replace(network, blocks=blocks))
    layout = jax.eval_shape(live.init, settings, params)

    def step(audio: Array, state: Array) -> tuple[Array, Array]:
        new, enhanced = live.step(settings, params, unflatten(state, layout), audio[:, None])
        return enhanced.ravel(), flatten(new)

    inputs = jax.ShapeDtypeStruct((grid.hop,), np.float32), jax.eval_shape(flatten, layout)
    model = _converted(
        real_form(step, inputs, _OPERATORS),
        inputs,
        model_name="wmjax",
        opset=_OPSET,
        return_mode="ir",
        input_names=["audio", "state"],
        output_names=["enhanced", "new_state"],
        normalization_mode="prefer_native",
    )
    metadata = {"rate": settings.rate, "hop": grid.hop, "delay": grid.size - grid.hop}
    model.metadata_props.update({name: str(value) for name, value in metadata.items()})
    common.DeduplicateInitializersPass(size_limit=2**24)(model)
    common.CommonSubexpressionEliminationPass()(model)
    common.RemoveUnusedNodesPass()(model)
    return onnx_ir.to_proto(model).SerializeToString()


def _converted(*arguments: Any, **options: Any) -> Any:
    """jax2onnx loads its plugins on first use, and leaves its own `jnp.cumsum` behind."""
    originals = dict(vars(jnp))
    try:
        return jax2onnx.to_onnx(*arguments, **options)
    finally:
        vars(jnp).update(originals)
