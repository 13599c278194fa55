"""The masks as enhancers: they keep the bins that hold speech and zero the rest (Zhan et al.)."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax

from wmjax.methods.method import Method
from wmjax.methods.spectral import filtered
from wmjax.presence.markov import binary_mask
from wmjax.presence.masks import MASKS, Tracker

if TYPE_CHECKING:
    from jaxtyping import Array, Float

    from wmjax.signal.clip import Clip


@functools.partial(jax.jit, static_argnames="tracker")
def _run(tracker: Tracker, params: Any, prepared: None, clip: Clip) -> Float[Array, " samples"]:
    def mask(power: Array, frame_mask: Array) -> Array:
        return binary_mask(tracker.track(params, power, frame_mask))

    return filtered(clip, tracker.settings.grid, mask)


def _method(name: str, summary: str) -> Method:
    tracker, params = MASKS[name]
    return Method(name, summary, _run, tracker, lambda: params)


MASK2D = _method("mask2d", "The 2-D speech mask, repaired, as a binary mask.")
MASK2D_2015 = _method("mask2d-2015", "The paper's 2-D speech mask, as a binary mask.")
CSHMM = _method("cshmm", "Ying and Yan's constrained sequential HMM, as a binary mask.")
IMCRA = _method("imcra", "Cohen's IMCRA, as a binary mask.")
