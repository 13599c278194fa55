"""A larger network that starts from what a smaller one has learned."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import numpy as np

from wmjax.errors import InputError
from wmjax.network.network import Network, init

if TYPE_CHECKING:
    from wmjax.network.config import ModelConfig

_WIDTHS = ("channels", "blocks", "hidden", "shared", "states", "decoder", "retrievals")
_FRAMES = ("rate", "window", "hop", "subbands", "resolved", "narrowest", "bands")
_NEW_INPUTS = 0.1


def check_growth(small: ModelConfig, large: ModelConfig) -> None:
    for name in (*_WIDTHS, *_FRAMES):
        before, after = getattr(small, name), getattr(large, name)
        if after < before or (name in _FRAMES and after != before):
            raise InputError(f"a trained network's {name} cannot go from {before} to {after}")


def grow(network: Network, config: ModelConfig, seed: int = 0) -> Network:
    """Make a wider or deeper network that starts from what a smaller one has learned.

    The old weights are spread evenly among new, random ones, and the new units start with little
    say. An even spread keeps each channel in its half, quarter or band, which the layers rely on.

    Args:
        network: The trained network.
        config: The new configuration. It must keep the frames and bands, and shrink nothing.
        seed: Chooses the new weights.

    Returns:
        A `Network` with the new configuration.
    """
    check_growth(network.config, config)
    old = dict(jax.tree.leaves_with_path(network))

    def embed(path: jax.tree_util.KeyPath, new: np.ndarray) -> np.ndarray:
        if path not in old:
            return new
        places = [np.arange(n) * m // n for n, m in zip(old[path].shape, new.shape, strict=True)]
        if not jax.tree_util.keystr(path).endswith("bias"):
            new[np.ix_(*places[:-2], np.arange(new.shape[-2]), places[-1])] *= _NEW_INPUTS
        new[np.ix_(*places)] = old[path]
        return new

    return jax.tree.map_with_path(embed, init(config, seed))
