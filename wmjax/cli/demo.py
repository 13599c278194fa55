"""Enhance the bundled example, and write WAVs and a before-and-after picture.

The example is a LibriVox reading, with generated noise and a generated tune.
DIR is wmjax-demo unless you name another.

Example:
  wmjax demo
"""

from __future__ import annotations

from pathlib import Path

import jax
import numpy as np
from absl import flags

from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.enhancer import enhance
from wmjax.files.audio import read_mono, write_audio
from wmjax.files.figures import save_figure, spectrogram_figure
from wmjax.files.tables import markdown
from wmjax.metrics import score
from wmjax.signal.stft import RATE
from wmjax.simulate.noise import generate_noise

ARGUMENTS = ("[DIR]",)
_SPEECH = Path(__file__).parent.parent / "data" / "speech" / "austen-0890.flac"
_NOISES = {"texture": 0, "tune": 1}
"""Each kind of noise with its seed."""
_SNR_DB = 5


def define(options: flags.FlagValues) -> None:
    define_overwrite(options)


def run(arguments: list[str], options: flags.FlagValues) -> None:
    folder = Path(arguments[0] if arguments else "wmjax-demo")
    paths = [folder / name for name in ("noisy.wav", "enhanced.wav", "clean.wav")]
    picture = folder / "before-after.png"
    for path in (*paths, picture):
        check_output(path, options.overwrite)

    clean, noisy = _example()
    enhanced = enhance(noisy, RATE)
    for path, audio in zip(paths, (noisy, enhanced, clean), strict=True):
        write_audio(path, audio, RATE, "PCM_16")
    panels = {f"Before: speech in noise at {_SNR_DB} dB": noisy, "After": enhanced}
    save_figure(picture, spectrogram_figure(panels))
    rows = [
        {"file": path, **score(clean, audio, ("pesq_raw", "stoi", "si_sdr")).values}
        for path, audio in zip(paths, (noisy, enhanced), strict=False)
    ]
    print(f"{markdown(rows)}\nListen to both, and see {picture}.")


def _example() -> tuple[np.ndarray, np.ndarray]:
    clean = read_mono(_SPEECH)
    clean -= clean.mean()
    talkers, noise = jax.device_put(clean[None]), np.zeros_like(clean)
    for kind, seed in _NOISES.items():
        noise += np.asarray(generate_noise(jax.random.key(seed), talkers, kind=kind))
    return clean, clean + noise * (clean.std() / np.std(noise) * 10 ** (-_SNR_DB / 20))
