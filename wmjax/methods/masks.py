"""The masks as enhancers: they keep the bins that hold speech and zero the rest (Zhan et al.)."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax

from wmjax.methods.method import Causal, Method
from wmjax.methods.spectral import filtered
from wmjax.presence import causal, mask2d
from wmjax.presence.markov import binary_mask
from wmjax.presence.masks import MASKS, Tracker
from wmjax.signal.stft import power

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from wmjax.signal.clip import Clip


@functools.partial(jax.jit, static_argnames="tracker")
def _run(tracker: Tracker, params: Any, prepared: None, clip: Clip) -> Float[Array, " samples"]:
    def mask(powers: Array, frame_mask: Array) -> Array:
        return binary_mask(tracker.track(params, powers, frame_mask))

    return filtered(clip, tracker.settings.grid, mask)


def _step(
    tracker: Tracker, params: mask2d.Params, state: causal.State, spectrum: Array
) -> tuple[causal.State, Array]:
    """The best path needs the future, so a bin is kept when its forward posterior says speech."""
    state, presence = causal.step(mask2d, tracker.settings, params, state, power(spectrum))
    return state, spectrum * (presence.soft > 0.5)


_FORWARD = Causal[Tracker, mask2d.Params](
    grid=lambda tracker, params: tracker.settings.grid,
    init=lambda tracker, params: causal.init(mask2d, tracker.settings, params),
    step=_step,
)


def _method(name: str, summary: str, forward: Causal | None = None) -> Method:
    tracker, params = MASKS[name]
    return Method(name, summary, _run, tracker, lambda: params, causal=forward)


MASK2D = _method("mask2d", "The 2-D speech mask, repaired, as a binary mask.", _FORWARD)
MASK2D_2015 = _method("mask2d-2015", "The paper's 2-D speech mask, as a binary mask.")
CSHMM = _method("cshmm", "Ying and Yan's constrained sequential HMM, as a binary mask.")
IMCRA = _method("imcra", "Cohen's IMCRA, as a binary mask.")
