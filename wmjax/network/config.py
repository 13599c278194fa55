"""What tells one network of the family from another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wmjax.errors import InputError
from wmjax.signal.stft import RATE, Grid

if TYPE_CHECKING:
    from jaxtyping import Float


@dataclass(frozen=True)
class ModelConfig:
    """A network's frames, widths and depth. It is stored with the weights.

    The defaults are those of the shipped `learned` network.

    Attributes:
        rate: The audio's sample rate in Hz.
        window: The length of a frame, in samples.
        hop: The number of samples from one frame to the next.
        subbands: The number of subbands into which the bins are pooled. Each has a gain of its own.
        resolved: The number of low subbands that are single bins. These show the harmonics, and get
            a deep filter.
        narrowest: The number of bins in the first pooled subband. The others widen evenly from it.
        bands: The number of bands into which neighbouring subbands are grouped. All bands share
            their weights.
        channels: The number of features in each band and frame.
        blocks: The number of blocks, which is the network's depth.
        hidden: The width of each block's perceptron.
        shared: The number of each band's channels that the full-band recurrence sees.
        states: The size of the full-band recurrence's state.
        decoder: The width of a last perceptron that sees the input again, or zero for none.
        low_cut: The corner in Hz of a fixed high-pass against infrasound, or zero for none.
        lookahead: The number of future frames that a causal network hears. With -1, the network
            hears the whole clip.
        tracking: The time constant, in frames, with which a causal network follows the input's
            level and noise floor. With zero, the input must come with an RMS near one.
        holding: A network with `tracking` can also remember how loud the input has been, which
            tells a crowd in a pause from a talker. That memory falls by 10 dB in this many frames.
        retrievals: The number of early blocks that are each followed by a retrieval, which is a
            layer that attends to a sample of the voice to keep.
        segment: The number of frames that a retrieval matches at a time. With zero, it takes the
            sample's mean.
        sample_top: The retrievals hear the sample only from 80 Hz up to this frequency; with zero,
            they hear all of it. Outside that range lie hum and the band's edge, which identify a
            recording, or in training its speed. A network would match those instead of the voice.
    """

    rate: int = RATE
    window: int = 512
    hop: int = 256
    subbands: int = 128
    resolved: int = 80
    narrowest: int = 1
    bands: int = 16
    channels: int = 64
    blocks: int = 6
    hidden: int = 128
    shared: int = 16
    states: int = 256
    decoder: int = 128
    low_cut: float = 40.0
    lookahead: int = -1
    tracking: int = 0
    retrievals: int = 0
    segment: int = 3
    sample_top: float = 0.0
    holding: int = 0

    def __post_init__(self) -> None:
        optional = ("resolved", "decoder", "low_cut", "tracking", "retrievals", "segment")
        least = dict.fromkeys((*optional, "sample_top", "holding"), 0) | {"lookahead": -1}
        for name, value in vars(self).items():
            if not value >= least.get(name, 1):
                raise InputError(f"{name} must be at least {least.get(name, 1)}, not {value}")
        pooled, spare = self.subbands - self.resolved, self.window // 2 - self.resolved
        rules = {
            "hop must be at most half of window": 2 * self.hop <= self.window,
            "the subbands must fit the window's bins": 0 < pooled * self.narrowest <= spare,
            "bands must divide subbands": self.subbands % self.bands == 0,
            "channels must be a multiple of 4": self.channels % 4 == 0,
            "states must be even": self.states % 2 == 0,
            "only a causal network has tracking": self.causal or not self.tracking,
            "holding needs tracking": bool(self.tracking) or not self.holding,
            "retrievals must be fewer than blocks": self.retrievals < self.blocks,
            "retrievals need a multiple of 8 channels, and cannot be causal": (
                not self.retrievals or not (self.channels % 8 or self.causal)
            ),
        }
        for rule, kept in rules.items():
            if not kept:
                raise InputError(rule)

    @property
    def grid(self) -> Grid:
        return Grid(self.window, self.hop, self.window)

    @property
    def causal(self) -> bool:
        return self.lookahead >= 0

    @property
    def neighbours(self) -> tuple[int, int]:
        """The two frames that are seen beside each one, as delays."""
        return (1, 2) if self.causal else (1, -1)

    def to_bins(self) -> Float[np.ndarray, "subbands bins"]:
        """The matrix that interpolates from the subbands' centres."""
        pooled, spare = self.subbands - self.resolved, self.window // 2 - self.resolved
        widths = np.linspace(self.narrowest, 2 * spare / pooled - self.narrowest, pooled)
        centres, bins = np.cumsum([1] * self.resolved + [*widths]), np.arange(self.grid.bins)
        return np.array([np.interp(bins, centres, row) for row in np.eye(self.subbands)], "f4")

    def to_subbands(self) -> Float[np.ndarray, "bins subbands"]:
        """The matrix that averages the bins around each subband's centre."""
        weights = self.to_bins()
        return (weights / weights.sum(1, keepdims=True)).T


def high_pass(hertz: Float[np.ndarray, " bins"], corner: float) -> Float[np.ndarray, " bins"]:
    """The magnitude of an eighth-order Butterworth filter. A corner of zero passes everything."""
    return (1 / np.sqrt(1 + (corner / (hertz + 1e-3)) ** 16)).astype(np.float32)
