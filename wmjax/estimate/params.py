"""The tunable parameters of `wide`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wmjax.estimate.filtering import FilterParams

if TYPE_CHECKING:
    from jaxtyping import ArrayLike, Float


class Params(NamedTuple):
    """The tunable parameters of `wide`. `render` is differentiable in all of them.

    The defaults were fitted by `wmjax tune`, and rounded. Each is a scalar unless it says
    otherwise.

    Attributes:
        lam: Lambda of eq. 11, the weight of the recognizer's score.
        temperature: The temperature of the softmax over each position's kept candidates. At zero,
            only the chain's own segment counts.
        gain_low: The least gain of a segment, as a ratio of powers.
        gain_high: The greatest gain of a segment, as a ratio of powers.
        scale: The chain's scale in the objective, beta.
        compression: The features are mel power raised to this power.
        band_weights: Weights in dB at points evenly spaced over the bands, of shape `[knots]`. They
            apply to the power before it is compressed, as a pre-emphasis does.
        taper: How fast a segment's weight falls off from its centre. Zero gives eq. 16's average.
        filter: The parameters of the filter, which turns the speech estimate into a gain.
    """

    lam: ArrayLike = 0.0
    temperature: ArrayLike = 0.12
    gain_low: ArrayLike = 0.567
    gain_high: ArrayLike = 1.99
    scale: ArrayLike = 0.642
    compression: ArrayLike = 0.306
    band_weights: Float[ArrayLike, " knots"] = np.array(
        [-2.39, -3.77, -7.42, -3.72, -2.26, -3.05, -2.43, -2.69], np.float32
    )
    taper: ArrayLike = 0.522
    filter: FilterParams = FilterParams()


UNTUNED = Params(
    temperature=0.1,
    gain_low=0.5,
    gain_high=2.0,
    scale=0.8,
    compression=0.4,
    band_weights=np.array([-14.0, -8.6, -5.3, -2.9, -1.0, 0.7, 2.1, 3.0], np.float32),
    taper=0.0,
    filter=FilterParams(
        speech_bias=np.zeros(4, np.float32),
        band_sharpness=4.0,
        band_anchor=0.05,
        bin_sharpness=4.0,
        bin_deviation=30.0,
        bin_anchor=0.05,
        likeness=10.0,
        overestimate=0.0,
        smoothing=0.9,
        match_weight=0.5,
        forward_weight=0.5,
        backward_weight=0.0,
        snr_bias=np.zeros(4, np.float32),
        harmonicity=0.0,
        pitch_sharpness=40.0,
        steadiness=0.0,
        exponent=1.0,
        envelope=0.0,
        envelope_bias=0.0,
        floor=np.full(4, -70, np.float32),
    ),
)
"""Round values from before any tuning: the paper's gains, a pre-emphasis, and plain log-MMSE."""

_RANGES = {
    "lam": (0.0, 0.009),
    "temperature": (0.005, 0.2),
    "gain_low": (0.1, 1.0),
    "gain_high": (1.0, 6.0),
    "scale": (0.4, 1.2),
    "compression": (0.2, 0.7),
    "band_weights": (-30.0, 15.0),
    "taper": (0.0, 4.0),
}
_FILTER_RANGES = {
    "speech_bias": (-6.0, 18.0),
    "band_sharpness": (1.0, 16.0),
    "band_anchor": (0.01, 1.5),
    "bin_sharpness": (0.5, 6.0),
    "bin_deviation": (2.0, 30.0),
    "bin_anchor": (0.003, 0.1),
    "likeness": (2.0, 30.0),
    "overestimate": (-3.0, 9.0),
    "smoothing": (0.5, 0.99),
    "match_weight": (0.0, 1.0),
    "forward_weight": (0.0, 1.0),
    "backward_weight": (0.0, 1.0),
    "snr_bias": (-20.0, 8.0),
    "harmonicity": (0.0, 14.0),
    "pitch_sharpness": (5.0, 70.0),
    "steadiness": (0.0, 0.8),
    "exponent": (0.6, 2.4),
    "envelope": (0.0, 0.5),
    "envelope_bias": (-16.0, 6.0),
    "floor": (-100.0, -40.0),
}


def _bound(end: int) -> Params:
    own: dict[str, Any] = {name: ends[end] for name, ends in _RANGES.items()}
    filters = {name: ends[end] for name, ends in _FILTER_RANGES.items()}
    return Params(**own, filter=FilterParams(**filters))


BOUNDS = _bound(0), _bound(1)
"""Two `Params`, with each parameter's lowest and highest value in `wmjax tune`."""
