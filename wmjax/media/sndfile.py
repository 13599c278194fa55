"""What PyAV's FFmpeg cannot write, through libsndfile: SPHERE and Vorbis."""

from __future__ import annotations

import bisect
import io
import os
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from wmjax.media.samples import quantise

SPHERE_SUBTYPES = {
    "pcm_s8": "PCM_S8",
    "pcm_s16le": "PCM_16",
    "pcm_s24le": "PCM_24",
    "pcm_s32le": "PCM_32",
    "pcm_mulaw": "ULAW",
    "pcm_alaw": "ALAW",
}
# Section 4.3.9 of the Vorbis I specification, by the number of channels from three.
_VORBIS_SPEAKERS = (
    "FL FC FR",
    "FL FR BL BR",
    "FL FC FR BL BR",
    "FL FC FR BL BR LFE",
    "FL FC FR SL SR BC LFE",
    "FL FC FR SL SR BL BR LFE",
)
_QUALITIES = np.linspace(0, 1, 41)
_USUAL_QUALITY = 0.6
# libsndfile's Vorbis coder overflows the stack on a long block.
_LONGEST = 1 << 16


def write_sphere(
    path: Path, blocks: Iterable[np.ndarray], rate: int, channels: int, codec: str, bits: int
) -> None:
    integers = (quantise(block, bits, 32) for block in blocks)
    _write(path, integers, rate, channels, "NIST", SPHERE_SUBTYPES[codec])


def write_vorbis(
    path: Path, blocks: Iterable[np.ndarray], rate: int, layout: str, bit_rate: int
) -> None:
    """Write Ogg Vorbis, at the lowest quality whose nominal bit rate reaches `bit_rate`."""
    order = vorbis_order(layout)

    def nominal(quality: float) -> int:
        _write(
            trial := io.BytesIO(), [np.zeros((1, len(order)))], rate, len(order), quality=quality
        )
        return nominal_bit_rate(trial.getvalue())

    quality = _USUAL_QUALITY
    if bit_rate:
        quality = _QUALITIES[bisect.bisect_left(_QUALITIES[:-1], bit_rate, key=nominal)]
    _write(path, (block[:, order] for block in blocks), rate, len(order), quality=quality)


def nominal_bit_rate(headers: bytes) -> int:
    """What a Vorbis identification header among these bytes states, or 0."""
    field = headers.partition(b"\1vorbis")[2][13:17]
    return max(int.from_bytes(field, "little", signed=True), 0)


def vorbis_order(layout: str) -> list[int]:
    """The channels in the order that Vorbis stores. A speaker that it lacks is a ValueError."""
    names = [channel.name for channel in av.AudioLayout(layout).channels]
    if not 3 <= len(names) <= 8:
        return list(range(len(names)))
    return [names.index(speaker) for speaker in _VORBIS_SPEAKERS[len(names) - 3].split()]


def _write(
    target: Path | io.BytesIO,
    blocks: Iterable[np.ndarray],
    rate: int,
    channels: int,
    format: str = "OGG",
    subtype: str = "VORBIS",
    quality: float | None = None,
) -> None:
    import soundfile

    # As bytes, a name need not be valid in the locale's encoding.
    name = os.fsencode(target) if isinstance(target, Path) and os.name != "nt" else target
    level, count = None if quality is None else 1 - quality, 0
    try:
        with soundfile.SoundFile(
            name, "w", rate, channels, subtype, format=format, compression_level=level
        ) as sound:
            for block in blocks:
                for start in range(0, len(block), _LONGEST):
                    sound.write(block[start : start + _LONGEST])
                count += len(block)
        # libsndfile does not report that it failed to write Ogg.
        whole = not isinstance(target, Path) or not count or soundfile.info(name).frames == count
    except (soundfile.LibsndfileError, AssertionError):
        whole = False
    if not whole:
        raise OSError("the disk is full, or failing")
