"""The data of `--quick`: two shipped sentences and two generated noises."""

from __future__ import annotations

from pathlib import Path

import jax
import numpy as np

import wmjax
from wmjax.datasets.databases import read_folder
from wmjax.files.audio import read_mono, write_audio
from wmjax.files.tables import write_text
from wmjax.signal.clip import SHORTEST

SHIPPED = Path(wmjax.__file__).parent / "data" / "speech"


def write_quick_data(folder: Path) -> None:
    """Fill the subfolders `speech` and `noise`. One padded length means one compilation."""
    clips = [(read_mono(clip.path), clip) for clip in read_folder(SHIPPED)]
    clips.sort(key=lambda pair: len(pair[0]))
    for audio, clip in clips[:2]:
        spare = max(len(audio) - SHORTEST, 0) // 2
        write_audio(
            folder / "speech" / clip.path.name, audio[spare:][:SHORTEST] - audio.mean(), wmjax.RATE
        )
    lines = (f"{clip.path.stem} {clip.text}\n" for _, clip in clips[:2])
    write_text(folder / "speech" / "quick.trans.txt", "".join(lines))
    talkers = jax.device_put(np.stack([audio[:SHORTEST] for audio, _ in clips[2:]]))
    for kind in ("babble", "texture"):
        noise = wmjax.generate_noise(jax.random.key(0), talkers, kind=kind)
        write_audio(folder / "noise" / f"{kind}.wav", 0.05 * np.asarray(noise), wmjax.RATE)
