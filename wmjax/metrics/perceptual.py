"""PESQ and STOI, guarded where their packages crash or invent a value. Signals are 16 kHz mono."""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np

from wmjax.metrics.pair import Unscorable, checked_pair
from wmjax.signal.stft import RATE

# The ITU code has room for 50 utterances and overruns it silently. One takes at least 0.39 s.
_PESQ_SECONDS = 19
# pystoi needs about 1 MB for each second.
_STOI_SECONDS = 120


def pesq_nb(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Compute narrow-band PESQ, mapped by P.862.1.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        A MOS-LQO, from about 1 to 4.55.
    """
    return _pesq(clean, estimate, "nb")


def pesq_wb(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Compute wide-band PESQ (P.862.2).

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        A MOS-LQO, from about 1 to 4.64.
    """
    return _pesq(clean, estimate, "wb")


def pesq_raw(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Compute narrow-band PESQ on P.862's own scale, as the two papers report it.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        A score of at most 4.5.
    """
    return raw_from_mapped(pesq_nb(clean, estimate))


def raw_from_mapped(mos: float) -> float:
    """Invert the logistic curve of P.862.1."""
    return float(4.6607 + np.log((mos - 0.999) / (4.999 - mos))) / 1.4945


def estoi(clean: np.ndarray, estimate: np.ndarray) -> float:
    """Compute extended STOI (Jensen and Taal, 2016), which also holds in fluctuating noise.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.

    Returns:
        A score of at most 1.
    """
    return stoi(clean, estimate, extended=True)


def stoi(clean: np.ndarray, estimate: np.ndarray, *, extended: bool = False) -> float:
    """Compute the short-time objective intelligibility.

    Args:
        clean: The reference, as 16 kHz mono of shape `[samples]`.
        estimate: The enhanced signal, of the same shape.
        extended: Whether to compute `estoi` instead.

    Returns:
        A score of at most 1.
    """
    import pystoi

    def piece(clean: np.ndarray, estimate: np.ndarray) -> float | None:
        if len(clean) < 0.4 * RATE:
            return None
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Not enough STFT frames")
            try:
                return pystoi.stoi(clean, estimate, RATE, extended)
            except RuntimeWarning:
                return None

    return _in_pieces(piece, clean, estimate, _STOI_SECONDS)


def _pesq(clean: np.ndarray, estimate: np.ndarray, band: str) -> float:
    try:
        import pesq
    except ImportError as error:
        raise Unscorable("needs `pip install pesq`") from error

    def piece(clean: np.ndarray, estimate: np.ndarray) -> float | None:
        try:
            return pesq.pesq(RATE, clean, estimate, band)
        except (pesq.BufferTooShortError, pesq.NoUtterancesError):
            return None
        except ValueError as error:
            raise Unscorable("the enhanced signal is silent") from error

    return _in_pieces(piece, clean, estimate, _PESQ_SECONDS)


def _in_pieces(
    score: Callable[[np.ndarray, np.ndarray], float | None],
    clean: np.ndarray,
    estimate: np.ndarray,
    seconds: int,
) -> float:
    """Average over the fewest equal pieces of at most `seconds`, leaving out the speechless."""
    clean, estimate = checked_pair(clean, estimate, audible=True)
    count = -(-len(clean) // (seconds * RATE))
    pieces = list(zip(np.array_split(clean, count), np.array_split(estimate, count), strict=True))
    # Like STOI's own frames, a piece 40 dB below the loudest is a pause.
    pause = 0.01 * max(reference.std() for reference, _ in pieces)
    scores = [score(*piece) for piece in pieces if piece[0].std() > pause]
    values = [value for value in scores if value is not None]
    if not values:
        raise Unscorable("too little speech")
    return float(np.mean(values))
