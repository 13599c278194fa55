"""The constant delay that some enhancers add, which spoils most scores."""

from __future__ import annotations

import numpy as np

MOST_SECONDS = 0.5
_HEARD_SECONDS = 120


def find_delay(clean: np.ndarray, estimate: np.ndarray, rate: int) -> int:
    """Find the constant delay of an enhanced signal, up to half a second either way.

    The cross-spectrum is mostly whitened, or each period of the pitch would give a peak of its own.

    Args:
        clean: The reference, of shape `[samples]`.
        estimate: The enhanced signal, in mono. Its length may differ.
        rate: The sample rate of both, in Hz.

    Returns:
        The number of samples by which `estimate` is late, or zero if no lag clearly beats none.
    """
    from scipy import fft

    clean, estimate = (audio[: _HEARD_SECONDS * rate] for audio in (clean, estimate))
    reach = min(int(MOST_SECONDS * rate), len(clean) // 2, len(estimate) // 2)
    if not (reach and clean.any() and estimate.any()):
        return 0
    size = fft.next_fast_len(max(len(clean), len(estimate)) + reach, real=True)
    cross = fft.rfft(estimate.astype(float), size) * fft.rfft(clean.astype(float), size).conj()
    lags = np.r_[: reach + 1, -reach:0]
    fit = abs(fft.irfft(cross / (abs(cross) ** 0.7 + 1e-30), size)[lags])
    # In a room, a reflection may be as strong as the direct sound.
    clear = fit.max() > max(2 * fit[0], 10 * np.sqrt(np.mean(fit**2)))
    return int(lags[fit.argmax()]) if clear else 0
