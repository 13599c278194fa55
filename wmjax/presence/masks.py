"""The table of masks, each an `init` and a `step` that report a `Presence`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from wmjax.presence import cshmm, imcra, mask2d, mask2d_2015
from wmjax.signal import frames

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array, Bool, Float

    from wmjax.presence.markov import Presence


@dataclass(frozen=True)
class Tracker:
    """A mask's functions and static settings. It is hashable, so `jit` can take it as static.

    Attributes:
        settings: The static settings. Their `grid` gives the frames of the STFT.
        init: `init(settings, params, power)` returns the first state, as `mask2d.init` does.
        step: `step(settings, params, state, power)` judges one frame, as `mask2d.step` does.
    """

    settings: Any
    init: Callable[[Any, Any, Array], Any]
    step: Callable[[Any, Any, Any, Array], tuple[Any, Presence]]

    def track(
        self, params: Any, power: Float[Array, "frames bins"], live: Bool[Array, " frames"]
    ) -> Presence:
        """Run `init` and `step` over a whole spectrogram.

        Args:
            params: The mask's tunable parameters.
            power: The power spectrogram on `settings.grid`, of shape `[frames, bins]`.
            live: False for frames that are padding and count as silence, of shape `[frames]`.

        Returns:
            A `Presence` whose `soft` and `noise` have the shape `[frames, bins]`.
        """
        start, advance = (partial(part, self.settings, params) for part in (self.init, self.step))
        return frames.scan(start, advance, power, live)


MASKS: dict[str, tuple[Tracker, Any]] = {
    "mask2d": (Tracker(mask2d.Settings(), mask2d.init, mask2d.step), mask2d.Params()),
    "mask2d-2015": (
        Tracker(mask2d_2015.Settings(), mask2d_2015.init, mask2d_2015.step),
        mask2d_2015.Params(),
    ),
    "cshmm": (Tracker(cshmm.SETTINGS, cshmm.init, cshmm.step), cshmm.PARAMS),
    "imcra": (Tracker(imcra.Settings(), imcra.init, imcra.step), imcra.Params()),
}
"""The `Tracker` and the parameters of each mask, by its name."""
