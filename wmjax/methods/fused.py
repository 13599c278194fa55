"""`fused`: the 2-D mask's noise is taken off the input, and `wide` matches what is left.

The search is `wide`'s, on the cleaned input, and as exact.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.estimate import matching
from wmjax.estimate.blend import speech_estimate
from wmjax.estimate.filtering import FilterParams, guided_gain
from wmjax.estimate.indexed import IndexedCorpus, resident_index
from wmjax.estimate.params import BOUNDS, Params
from wmjax.methods.method import Method, Tuning
from wmjax.methods.wide import Match
from wmjax.presence import mask2d
from wmjax.signal.analysis import analyse
from wmjax.signal.mel import mel_power
from wmjax.signal.stft import GRID, istft

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float

    from wmjax.corpus.corpus import Corpus
    from wmjax.estimate.matching import Kept, Prepared, Report, Settings
    from wmjax.signal.analysis import Analysis
    from wmjax.signal.clip import Clip


class FusedParams(NamedTuple):
    """The defaults are from `wmjax tune`, rounded. The mask keeps its own shipped parameters.

    Attributes:
        subtraction: The multiple of the mask's noise that is taken off each band,
        remainder: and the share of the band's power that is left in any case.
    """

    wide: Params = Params(
        lam=0.0,
        temperature=0.136,
        gain_low=0.635,
        gain_high=1.94,
        scale=0.898,
        compression=0.4,
        band_weights=np.array([-14.0, -8.6, -5.3, -2.9, -1.0, 0.7, 2.1, 3.0], np.float32),
        taper=0.501,
        filter=FilterParams(
            speech_bias=np.array([11.8, 0.235, 5.6, -0.307], np.float32),
            band_sharpness=6.9,
            band_anchor=0.679,
            bin_sharpness=2.71,
            bin_deviation=7.0,
            bin_anchor=0.0226,
            likeness=14.8,
            overestimate=3.18,
            smoothing=0.842,
            match_weight=0.339,
            forward_weight=0.351,
            backward_weight=0.225,
            snr_bias=np.array([-5.28, -1.08, -5.85, -13.3], np.float32),
            harmonicity=6.08,
            pitch_sharpness=27.1,
            steadiness=0.263,
            exponent=1.62,
            envelope=0.215,
            envelope_bias=-5.04,
            floor=np.array([-47.1, -64.3, -68.3, -85.2], np.float32),
        ),
    )
    subtraction: ArrayLike = 0.993
    remainder: ArrayLike = 0.0503


class Evidence(NamedTuple):
    """The mask's and the search's findings. `noise` is on the scale of `analysis.power`."""

    clip: Clip
    analysis: Analysis
    presence: Float[Array, "frames bins"]
    noise: Float[Array, "frames bins"]
    kept: Kept
    report: Report


def prepare(settings: Settings, params: FusedParams, corpus: Corpus) -> Prepared:
    return matching.prepare(settings, params.wide, corpus)


def refresh(settings: Settings, params: FusedParams, prepared: Prepared) -> Prepared:
    return matching.refresh(settings, params.wide, prepared)


def observe(
    settings: Settings,
    params: FusedParams,
    prepared: Prepared | IndexedCorpus,
    clip: Clip,
    barred: ArrayLike = -1,
) -> Evidence:
    analysis = analyse(clip, prepared.bands)
    presence, noise, cleaned = _track_noise(params, analysis)
    found = matching.find(settings, params.wide, prepared, clip, cleaned, barred)
    return Evidence(clip, analysis, presence, noise, *found)


def matched_speech(
    settings: Settings, params: FusedParams, evidence: Evidence
) -> Float[Array, "frames bands"]:
    """The match's speech estimate, on the scale of `analysis.mel`."""
    cleaned = subtract(params, evidence.analysis, evidence.noise)
    return speech_estimate(settings, params.wide, cleaned, evidence.kept)


@jax.jit
def render(settings: Settings, params: FusedParams, evidence: Evidence) -> Float[Array, " samples"]:
    speech = matched_speech(settings, params, evidence)
    gain = guided_gain(params.wide.filter, evidence.analysis, speech)
    return istft(gain * evidence.analysis.spectrum, len(evidence.clip.audio))


def subtract(
    params: FusedParams, analysis: Analysis, noise: Float[Array, "frames bins"]
) -> Analysis:
    """What the search is shown."""
    left = analysis.mel - params.subtraction * mel_power(noise, analysis.mel.shape[1])
    return analysis._replace(mel=jnp.maximum(left, params.remainder * analysis.mel))


@jax.jit
def _track_noise(params: FusedParams, analysis: Analysis) -> tuple[Array, Array, Analysis]:
    settings = mask2d.Settings(grid=GRID)
    tracked = mask2d.track(settings, mask2d.Params(), analysis.power, analysis.frame_mask)
    return tracked.soft, tracked.noise, subtract(params, analysis, tracked.noise)


def _run(settings: Settings, params: FusedParams, prepared: Prepared, clip: Clip) -> Array:
    return render(settings, params, observe(settings, params, prepared, clip))


def _match(settings: Settings, params: FusedParams, prepared: Prepared, clip: Clip) -> Match:
    found = observe(settings, params, prepared, clip)
    return Match(settings, clip, found.kept, found.report, params.wide.compression, len(clip.audio))


FUSED = Method(
    name="fused",
    summary="Wide matching on what the 2-D mask's noise estimate leaves.",
    run=_run,
    settings=matching.Settings(),
    params=FusedParams,
    prepare=prepare,
    tuning=Tuning(
        observe,
        render,
        (FusedParams(BOUNDS[0], 0.0, 0.005), FusedParams(BOUNDS[1], 3.0, 0.4)),
        refresh,
        resident_index,
    ),
    match=_match,
)
