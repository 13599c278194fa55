"""Frame error of `wmjax.segments`, beside other evidence and other detectors.

A 10 ms frame is speech if the clean signal, above 94 Hz, is within --range_db of its loudest
frame, or in a gap of under 0.2 s between such. `--labels silero` asks Silero VAD about the clean
signal instead. Each mixture is scored as it is, and again with --pause seconds of its noise
before and after it. The other systems have their settings chosen on --choose, and close the same
gaps as ours. The peers need `pip install webrtcvad-wheels silero-vad`.

Example:
  python -m experiments.segments --data DATA
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from absl import flags

import wmjax
from experiments.common import runner
from experiments.common.options import define_names
from experiments.common.summary import grouped
from experiments.lab import Lab
from wmjax.datasets.suites import Mixture, read_noise
from wmjax.enhancer.segments import PAUSE
from wmjax.files.samples import quantise
from wmjax.presence import mask2d
from wmjax.presence.segments import Marks, join
from wmjax.signal.stft import GRID, RATE, power

Decisions = dict[tuple[str, str], np.ndarray]
"""Each frame's decision, under a system's name and one of its settings."""

_FRAMES_A_SECOND = RATE // GRID.hop


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_list("choose", None, "The suites on which settings are chosen.", options)
    flags.DEFINE_list("suites", None, "The suites to report.", options)
    define_names(options, "peers", None, "The other detectors.", _PEERS)
    flags.DEFINE_enum("labels", "energy", ["energy", "silero"], "What labels speech.", options)
    flags.DEFINE_float("range_db", None, "The depth of the labels.", 0, flag_values=options)
    flags.DEFINE_float("pause", None, "The seconds of noise to add.", 0, flag_values=options)


def run(lab: Lab) -> None:
    tried = [row for suite in lab.flags.choose for row in _errors(lab, suite)]
    best = {}
    for system, rows in grouped(tried, "system").items():
        errors = {setting: _mean(some) for setting, some in grouped(rows, "setting").items()}
        best[system] = min(errors.items(), key=lambda item: item[1])
    lab.table("choice", [{"system": k, "setting": s, "error": e} for k, (s, e) in best.items()])

    table, files = [], []
    for suite in lab.flags.suites:
        rows = [row for row in _errors(lab, suite) if row["setting"] == best[row["system"]][0]]
        files += [{"suite": suite, **row} for row in rows]
        for pause, alike in grouped(rows, "pause").items():
            for snr, group in (grouped(alike, "snr_db") | {"all": alike}).items():
                label = {"suite": suite, "pause": f"{pause:g}", "snr_db": str(snr)}
                table.append(label | {k: _mean(v) for k, v in grouped(group, "system").items()})
    lab.csv("files", files)
    lab.table("frame_error", table)


def _mean(rows: Sequence[Any]) -> float:
    return float(np.mean([row["error"] for row in rows]))


def _errors(lab: Lab, suite: str) -> Iterator[dict[str, Any]]:
    """The percentage of wrong frames, for each mixture, pause, system and setting."""
    for mixture, pause in itertools.product(lab.suite(suite), sorted({0, lab.flags.pause})):
        clean, noisy = _with_pauses(mixture, round(pause * _FRAMES_A_SECOND) * GRID.hop)
        for row in lab.cached((clean, noisy), functools.partial(_score, lab, clean, noisy)):
            yield mixture.label() | {"pause": pause} | row


def _with_pauses(mixture: Mixture, added: int) -> tuple[np.ndarray, np.ndarray]:
    """The clean and the noisy signal, with the noise running on for `added` samples each way."""
    clean, noisy = mixture.signals()
    longer = np.pad(noisy, added)
    if mixture.noise and added:
        places = mixture.offset * RATE // mixture.rate + np.arange(-added, len(clean) + added)
        noise = read_noise(mixture.noise).take(places, mode="wrap")
        longer = np.pad(clean, added) + noise * (noisy - clean).std() / noise[added:-added].std()
    return np.pad(clean, added), longer.astype(np.float32)


def _score(lab: Lab, clean: np.ndarray, noisy: np.ndarray) -> list[dict[str, Any]]:
    if lab.flags.labels == "silero":
        labels = _silero(clean.astype(np.float32))["Silero VAD", "defaults"]
    else:
        level = power(wmjax.stft(clean, xp=np))[:, 3:].sum(1)
        labels = _joined(level > level.max() * 10 ** (-lab.flags.range_db / 10))
    decisions = _ours(noisy)
    for peer in lab.flags.peers:
        decisions |= _PEERS[peer](noisy)
    return [
        {"system": system, "setting": setting, "error": 100 * float(np.mean(found != labels))}
        for (system, setting), found in decisions.items()
    ]


def _ours(noisy: np.ndarray) -> Decisions:
    gain = _within(wmjax.segments(noisy, RATE), len(noisy))
    mask = np.asarray(_mask(wmjax.pad(noisy / noisy.std())))[: len(gain)]
    decisions = {("always speech", ""): np.ones_like(gain), ("segments", "shipped"): gain}
    for likely, sure in itertools.product((0.1, 0.15, 0.2, 0.3), (0.3, 0.4, 0.5)):
        decisions["the mask", f"{likely}, {sure}"] = _joined(mask > likely, mask > sure)
    for likely, sure in itertools.product((0, 0.05, 0.1), (0.1, 0.2, 0.3)):
        decisions["both", f"{likely}, {sure}"] = _joined(gain & (mask > likely), mask > sure)
    return decisions


@jax.jit
def _mask(clip: wmjax.Clip) -> jax.Array:
    """The mean soft mask from 94 Hz to 4 kHz."""
    powers, settings = power(wmjax.stft(clip.audio)), mask2d.Settings(grid=GRID)
    return mask2d.track(settings, mask2d.Params(), powers, clip.live()).soft[:, 3:128].mean(1)


def _webrtc(noisy: np.ndarray) -> Decisions:
    import webrtcvad

    size, decisions = 3 * GRID.hop, {}
    blocks = quantise(np.pad(noisy, (0, -len(noisy) % size)), 16, 16).reshape(-1, size)
    for mode in range(4):
        detector = webrtcvad.Vad(mode)
        said = np.array([detector.is_speech(block.tobytes(), RATE) for block in blocks])
        decisions["webrtcvad", f"mode {mode}"] = _joined(_on_frames(said, size, len(noisy)))
    return decisions


def _silero(noisy: np.ndarray) -> Decisions:
    import silero_vad
    import torch

    said = _silero_model().audio_forward(torch.from_numpy(noisy), RATE)[0].numpy()
    own = silero_vad.get_speech_timestamps_from_probs(
        said.tolist(), audio_length_samples=len(noisy)
    )
    spans = [(each["start"] / RATE, each["end"] / RATE) for each in own]
    decisions = {("Silero VAD", "defaults"): _within(spans, len(noisy))}
    chance = _on_frames(said, 512, len(noisy))
    for likely, sure in itertools.product((0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9), (0.5, 0.8, 0.95)):
        decisions["Silero VAD, tuned", f"{likely}, {sure}"] = _joined(
            chance > likely, chance > sure
        )
    return decisions


@functools.cache
def _silero_model() -> Any:
    import silero_vad

    return silero_vad.load_silero_vad(onnx=True)


_PEERS: dict[str, Callable[[np.ndarray], Decisions]] = {"webrtcvad": _webrtc, "silero": _silero}


def _on_frames(values: np.ndarray, size: int, samples: int) -> np.ndarray:
    """The value of the block of `size` samples that holds each frame's centre."""
    return values.take(np.arange(GRID.frames(samples)) * GRID.hop // size, mode="clip")


def _within(spans: Sequence[tuple[float, float]], samples: int) -> np.ndarray:
    centres = np.minimum(np.arange(GRID.frames(samples)) * GRID.hop, samples - 1) / RATE
    return np.searchsorted(np.ravel(spans), centres, "right") % 2 == 1


def _joined(likely: np.ndarray, sure: np.ndarray | None = None) -> np.ndarray:
    speech, marks = np.zeros_like(likely), Marks(likely, likely if sure is None else sure)
    for first, stop in join([marks], round(PAUSE * _FRAMES_A_SECOND)):
        speech[first:stop] = True
    return speech


if __name__ == "__main__":
    runner.main()
