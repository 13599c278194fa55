"""Score `voice` against a second talker, alone, in noise, and with other samples.

Example:
  python -m experiments.talkers --data DATA
  python -m experiments.talkers --data DATA --suite drawn --speech voicebank/clean --tables lengths
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from absl import flags
from scipy.signal import butter, oaconvolve, sosfilt

import wmjax
from experiments.common import runner
from experiments.common.options import define_names, define_numbers
from experiments.lab import Lab
from wmjax import RATE
from wmjax.datasets.suites import Mixture, mix
from wmjax.enhancer.sample import LEAST_SECONDS
from wmjax.errors import InputError
from wmjax.files.audio import read_mono
from wmjax.metrics import Interval, erased, paired_interval, si_sdr
from wmjax.simulate.acoustics import colour
from wmjax.simulate.draws import Draws

_SENTENCES = 5
_Sample = Callable[[int, Mixture], np.ndarray]


class _Trial:
    """Scenes of two talkers, and a network to try on them."""

    def __init__(self, lab: Lab, params: Any) -> None:
        self.lab, self._enhancer = lab, wmjax.Enhancer("voice", params=params)
        self._speakers = {each.path.resolve(): each.speaker for each in lab.speech()}
        drawn = lab.flags.suite == "drawn"
        self.scenes = lab.limited(self._draw()) if drawn else lab.suite(lab.flags.suite)

    def keep(self, audio: np.ndarray, sample: np.ndarray) -> np.ndarray:
        if self.lab.flags.quick:
            sample = np.resize(sample, max(len(sample), LEAST_SECONDS * RATE))
        return self._enhancer.with_voice(sample, RATE)(audio, RATE)

    def talker(self, scene: Mixture) -> str | None:
        return self._speakers.get(scene.clean.resolve())

    def sample(self, scene: Mixture) -> np.ndarray:
        return scene.sample() if scene.voice else self.sample_without([scene], _SENTENCES)

    def sample_without(self, scenes: Sequence[Mixture], most: int | None = None) -> np.ndarray:
        """Sentences by the wanted talker of these scenes that none of them holds."""
        scene, heard = scenes[0], {each.clean.resolve() for each in scenes}
        talker = self.talker(scene)
        others = [
            path for path, who in self._speakers.items() if who == talker and path not in heard
        ]
        if not others:
            raise InputError(f"{scene.clean}: --speech has no other sentence by its talker")
        return scene._replace(voice=tuple(others[:most])).sample()

    def gains(self, sample: _Sample | None = None) -> list[float]:
        """Each scene's gain in SI-SDR, with its usual sample or `sample(number, scene)`."""
        found = []
        for number, scene in enumerate(self.scenes):
            clean, noisy = scene.signals()
            kept = self.keep(noisy, sample(number, scene) if sample else self.sample(scene))
            found.append(si_sdr(clean, kept) - si_sdr(clean, noisy))
        return found

    @functools.cached_property
    def usual(self) -> list[float]:
        return self.gains()

    def _draw(self) -> list[Mixture]:
        """Each sentence at 0 dB against one by somebody else, if there is anybody."""
        random, paths = np.random.default_rng(self.lab.flags.seed), list(self._speakers)
        scenes = []
        for path, talker in self._speakers.items():
            others = [each for each in paths if self._speakers[each] != talker]
            others = others or [each for each in paths if each != path]
            scenes.append(Mixture(path.stem, path, others[random.integers(len(others))], 0, 0))
        return scenes


def _mean(values: Sequence[float]) -> Interval:
    return paired_interval(values, [0] * len(values))


def _alone(scene: Mixture) -> Mixture:
    """The second talker as the wanted one."""
    assert scene.noise is not None
    return Mixture(scene.id, scene.noise)


def _elsewhere(sample: np.ndarray, room: np.ndarray, seed: int) -> np.ndarray:
    """A sample in a room, through a microphone with a colouring of 6 dB and a narrower band."""
    random, heard = np.random.default_rng(seed), oaconvolve(sample, room)[: len(sample)]
    spectrum = np.fft.rfft(heard)
    response = np.asarray(colour(Draws(jax.random.key(seed)), 513, 6))
    spectrum *= np.interp(np.linspace(0, 512, len(spectrum)), np.arange(513), response)
    band = butter(2, random.uniform([80, 5000], [200, 7500]), "bandpass", fs=RATE, output="sos")
    return sosfilt(band, np.fft.irfft(spectrum, len(sample)))


def _telephone(audio: np.ndarray) -> np.ndarray:
    return sosfilt(butter(8, [300, 3400], "bandpass", fs=RATE, output="sos"), audio)


def _cases(trial: _Trial) -> Iterator[tuple[str, list[float]]]:
    lab, scenes = trial.lab, trial.scenes
    yield "two talkers: gain in SI-SDR, dB", trial.usual
    yield "their joined scenes: gain lost, dB", _joined(trial)

    def nearer(scene: Mixture) -> float:
        clean, noisy = scene._replace(snr_db=0).signals()
        kept = trial.keep(noisy, trial.sample(_alone(scene)))
        return 100.0 * (si_sdr(noisy - clean, kept) > si_sdr(clean, kept))

    yield "the other's sample at 0 dB: nearer the other, %", [*map(nearer, scenes)]
    rooms = [read_mono(each.room) for each in lab.suite(lab.flags.rooms) if each.room]
    noises = [read_mono(path) for path in lab.noises()]

    def usual(number: int, scene: Mixture) -> np.ndarray:
        return trial.sample(scene)

    def moved(number: int, scene: Mixture) -> np.ndarray:
        room = rooms[number % len(rooms)] if rooms else np.ones(1)
        return _elsewhere(trial.sample(scene), room, number)

    def in_noise(number: int, scene: Mixture) -> np.ndarray:
        return mix(trial.sample(scene), noises[number % len(noises)], 10)[1]

    def lost_words(speech: list[np.ndarray], sample: _Sample) -> list[float]:
        kept = (trial.keep(speech[n], sample(n, scene)) for n, scene in enumerate(scenes))
        return [*map(erased, speech, kept)]

    alone = [mix(read_mono(scene.clean), None, 0)[0] for scene in scenes]
    yield "the wanted talker alone: erased, %", lost_words(alone, usual)
    yield "the same on a telephone: erased, %", lost_words([*map(_telephone, alone)], usual)
    samples: dict[str, _Sample] = {
        "from another room and microphone": moved,
        "in noise at 10 dB": in_noise,
        "from a telephone": lambda number, scene: _telephone(trial.sample(scene)),
    }
    for name, sample in samples.items():
        yield f"a sample {name}: gain lost, dB", [*np.subtract(trial.usual, trial.gains(sample))]
        yield f"a sample {name}: erased alone, %", lost_words(alone, sample)
    kept = (trial.keep(x, trial.sample(_alone(s))) for x, s in zip(alone, scenes, strict=True))
    yield "somebody else alone: erased, %", [*map(erased, alone, kept)]

    def change(mixture: Mixture) -> float:
        clean, noisy = mixture.signals()
        outputs = trial.keep(noisy, trial.sample(mixture)), lab.system("learned")(noisy)
        ours, default = (lab.score(clean, each, ["pesq_raw"])["pesq_raw"] for each in outputs)
        return ours - default

    yield (
        "one talker in noise: pesq_raw less the default's",
        [*map(change, lab.suite(lab.flags.noisy))],
    )


def _joined(trial: _Trial) -> list[float]:
    """Up to four of each talker's scenes as one long recording, against the same scenes singly."""
    lost = []
    for talker in dict.fromkeys(map(trial.talker, trial.scenes)):
        scenes = [scene for scene in trial.scenes if trial.talker(scene) == talker]
        scenes = scenes[: 1 if trial.lab.flags.quick else 4]
        sample = trial.sample_without(scenes)
        cleans, parts = zip(*(scene.signals() for scene in scenes), strict=True)
        cuts = np.cumsum([*map(len, parts)])[:-1]
        whole = np.split(trial.keep(np.concatenate(parts), sample), cuts)
        for clean, noisy, joined in zip(cleans, parts, whole, strict=True):
            lost.append(si_sdr(clean, trial.keep(noisy, sample)) - si_sdr(clean, joined))
    return lost


def define(options: flags.FlagValues) -> None:
    flags.DEFINE_string("suite", None, "Scenes of two talkers, or `drawn` from --speech.", options)
    flags.DEFINE_string("noisy", None, "A suite of one talker in noise.", options)
    flags.DEFINE_string("rooms", None, "A suite whose rooms the samples are moved to.", options)
    define_names(options, "tables", None, "What to measure.", ("cases", "lengths"))
    define_numbers(options, "lengths", None, "Lengths of the sample.", least=LEAST_SECONDS)
    flags.DEFINE_list("others", [], "More parameter files, to set beside --params.", options)


def run(lab: Lab) -> None:
    trial = _Trial(lab, lab.params("voice"))
    if "cases" in lab.flags.tables:
        rows = [{"case": name, "mean": _mean(values)} for name, values in _cases(trial)]
        lab.table("cases", rows)
    if "lengths" in lab.flags.tables:
        whole = [trial.sample_without([scene]) for scene in trial.scenes]
        gains = {}
        for seconds in lab.flags.lengths:
            cut = [sample[: round(seconds * RATE)] for sample in whole]
            name = f"{np.mean([*map(len, cut)]) / RATE:.0f} s of at most {seconds:g}"
            gains[name] = trial.gains(lambda number, _, cut=cut: cut[number])  # type: ignore[misc]
        _compare(lab, "lengths", gains)
    if lab.flags.others:
        others = {path: _Trial(lab, path).usual for path in lab.flags.others}
        _compare(lab, "networks", {lab.flags.params or "shipped": trial.usual} | others)


def _compare(lab: Lab, table: str, gains: dict[str, list[float]]) -> None:
    first = next(iter(gains.values()))
    rows = [
        {table: name, "gain, dB": _mean(each), "less the first": paired_interval(each, first)}
        for name, each in gains.items()
    ]
    lab.table(table, rows)


if __name__ == "__main__":
    runner.main()
