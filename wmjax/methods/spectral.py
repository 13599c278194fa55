"""What the methods that scale a spectrum bin by bin share."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp

from wmjax.signal.stft import Grid, istft, power, stft

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Float

    from wmjax.signal.clip import Clip


def filtered(
    clip: Clip, grid: Grid, gain_of: Callable[[Array, Array], Array]
) -> Float[Array, " samples"]:
    """Apply `gain_of(power, frame_mask)`, frames by bins, to a clip's spectrum.

    The first frame of padding still overlaps the last samples, so it keeps the last real gain.
    """
    spectrum, frame_mask = stft(clip.audio, grid), clip.live(grid)
    gain = gain_of(power(spectrum), frame_mask)
    held = jnp.where(frame_mask[:, None], gain, gain[frame_mask.sum() - 1][None])
    return istft(held * spectrum, len(clip.audio), grid)
