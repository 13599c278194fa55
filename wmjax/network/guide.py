"""The guide, which brings the match and the mask into the network.

It has weights of its own, so the network can be trained on far more mixtures than could be
searched, and what each source of hints is worth can be measured on one and the same network.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.network import layers
from wmjax.network.features import BANDS, LINES, NETWORK_GRID, TO_LINES, in_bands, level, product
from wmjax.network.layers import CHANNELS, Dense, Weights
from wmjax.network.network import BLOCKS
from wmjax.signal.mel import interpolation
from wmjax.signal.stft import GRID

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from wmjax.signal.analysis import Analysis

_SOURCES = ("match", "match", "mask", "mask")
_HIDDEN = 32


class Guide(NamedTuple):
    first: Dense
    outs: Weights


def heeded(without: Collection[str] = ()) -> Float[np.ndarray, " inputs"]:
    """One for each of a band's hints, or zero for those from "match" or "mask", if named."""
    kept = [source not in without for source in _SOURCES]
    return np.repeat(kept, LINES // BANDS).astype(np.float32)


def new_guide(seed: int = 0, without: Collection[str] = ()) -> Guide:
    """A guide that has no advice yet."""
    heeds = heeded(without)[:, None]
    first = heeds * layers.matrix(np.random.default_rng(seed), len(heeds), _HIDDEN)
    places = np.zeros((BANDS, _HIDDEN), np.float32)
    return Guide(Dense(first, places), np.zeros((BLOCKS, _HIDDEN, CHANNELS), np.float32))


def make_hints(
    heard: Analysis,
    speech: Float[Array, "frames bands"],
    presence: Float[Array, "frames bins"],
    noise: Float[Array, "frames bins"],
    frames: int,
) -> Float[Array, "fewer groups inputs"]:
    """The match's level and share of the input, and the mask's presence and SNR.

    They arrive on `GRID`, and leave as `frames` frames on the network's.
    """
    spread = interpolation(speech.shape[1]) @ TO_LINES
    matched, bands = (level(mel) @ spread for mel in (speech, heard.mel))
    snr = level(heard.power @ TO_LINES) - level(noise @ TO_LINES)
    lines = [matched + 1, 2 * (matched - bands), 2 * presence @ TO_LINES - 1, 1.5 * snr]
    hints = in_bands([each[:, None] for each in lines])[:, 0]
    time = np.minimum(np.arange(frames) * NETWORK_GRID.hop / GRID.hop, len(hints) - 1)
    before, after = (hints[rounded(time).astype(int)] for rounded in (np.floor, np.ceil))
    return before + (time % 1).astype(np.float32)[:, None, None] * (after - before)


def advise(
    guide: Guide, hints: Float[Array, "batch frames bands inputs"]
) -> Float[Array, "blocks frames batch bands channels"]:
    """What to add to the input of each of the network's blocks."""
    hidden = jax.nn.relu(guide.first(hints.swapaxes(0, 1)))
    return jnp.stack([product(hidden, out) for out in guide.outs])
