"""Enhance the bundled example, and write WAVs, a picture and a page.

The example is a LibriVox reading, with generated noise and a generated tune.
The page, match.html, shows what wide matching makes of it.
In DIR/voice, a synthetic second talker is removed from it with a voice sample.
DIR is wmjax-demo unless you name another.

Example:
  wmjax demo
"""

from __future__ import annotations

from pathlib import Path

import jax
import numpy as np
from absl import flags

from wmjax.cli.match import show_match
from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.corpus.store import STARTER, load_corpus
from wmjax.enhancer import Enhancer, enhance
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
    picture, page = folder / "before-after.png", folder / "match.html"
    talkers = [folder / "voice" / f"{name}.wav" for name in ("two-talkers", "kept", "sample")]
    for path in (*paths, picture, page, *talkers):
        check_output(path, options.overwrite)

    clean, noisy = _example()
    enhanced = enhance(noisy, RATE)
    both, enrolment = _two_talkers(clean)
    kept = enhance(both, RATE, voice=enrolment)
    signals = noisy, enhanced, clean, both, kept, enrolment
    sounds = dict(zip(paths + talkers, signals, strict=True))
    for path, audio in sounds.items():
        write_audio(path, audio, RATE, "PCM_16")
    panels = {f"Before: speech in noise at {_SNR_DB} dB": noisy, "After": enhanced}
    save_figure(picture, spectrogram_figure(panels))
    corpus = load_corpus()
    show_match(page, Enhancer("wide", corpus), corpus, noisy, paths[0].name)
    rows = [
        {"file": path, **score(clean, sounds[path], ("pesq_raw", "stoi", "si_sdr")).values}
        for path in paths[:2] + talkers[:2]
    ]
    print(f"{markdown(rows)}\nListen to them, and see {picture} and {page}.")


def _example() -> tuple[np.ndarray, np.ndarray]:
    clean = read_mono(_SPEECH)
    clean -= clean.mean()
    talkers, noise = jax.device_put(clean[None]), np.zeros_like(clean)
    for kind, seed in _NOISES.items():
        noise += np.asarray(generate_noise(jax.random.key(seed), talkers, kind=kind))
    return clean, clean + noise * (clean.std() / np.std(noise) * 10 ** (-_SNR_DB / 20))


def _two_talkers(clean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sentence under an equally loud one from the starter corpus, and the reader's others."""
    interferer = read_mono(STARTER / "audio.flac", len(clean) // RATE + 1)[: len(clean)]
    others = sorted(set(_SPEECH.parent.glob("*.flac")) - {_SPEECH})
    enrolment = np.concatenate([*map(read_mono, others)])
    return clean + interferer * (clean.std() / interferer.std()), enrolment
