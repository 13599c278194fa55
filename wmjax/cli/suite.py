"""Mix a suite of test recordings, into OUTPUT/clean and OUTPUT/noisy.

SOURCE is a tree of clean speech, such as LibriSpeech/test-clean; the root of
VoiceBank+DEMAND, whose test pairs are taken as they are; or a suite's CSV. The
same seed gives the same suite, and OUTPUT/suite.csv lists it. A CSV's column
`voice` gives samples for `wmjax enhance --voice`, in OUTPUT/voices.

Example:
  wmjax suite LibriSpeech/test-clean mine --noise DEMAND --snrs 0,5 --count 100
  wmjax enhance mine/noisy mine/ours && wmjax evaluate mine/clean mine/noisy mine/ours
"""

from __future__ import annotations

import functools
import math
import re
from collections import Counter
from pathlib import Path

from absl import flags
from tqdm import tqdm

from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.datasets.databases import read_speech
from wmjax.datasets.names import composed
from wmjax.datasets.suites import Mixture, draw_suite, read_suite, read_voicebank, write_suite
from wmjax.errors import InputError
from wmjax.files.audio import find_audio, write_audio
from wmjax.signal.stft import RATE

ARGUMENTS = ("SOURCE", "OUTPUT")


def define(options: flags.FlagValues) -> None:
    text = functools.partial(flags.DEFINE_string, flag_values=options)
    count = functools.partial(flags.DEFINE_integer, flag_values=options)
    text("noise", None, "A folder of noises, taken in turn.")
    text("rooms", None, "A folder of impulse responses. The reference keeps their first 50 ms.")
    flags.DEFINE_list("snrs", "-5,0,5,10", "In dB, taken in turn.", options)
    count("count", None, "How many mixtures. Default: one for each sentence.", lower_bound=1)
    count("seed", 0, "Chooses the sentences, the rooms and the noises' stretches.", lower_bound=0)
    text("data", None, "Where a CSV's paths start. Default: its own folder.")
    define_overwrite(options)


def run(arguments: list[str], options: flags.FlagValues) -> None:
    source, output = arguments[0], Path(arguments[1])
    mixtures = _mixtures(source, options)[: options.count]
    names = [re.sub(r"^\.|[/\\:]", "_", mixture.id) + ".wav" for mixture in mixtures]
    name, times = Counter(composed(name).casefold() for name in names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{source}: {times} mixtures would be called {name}")
    targets = [
        [output / kind / name for kind in ("clean", "noisy", "voices")[: 2 + bool(mixture.voice)]]
        for name, mixture in zip(names, mixtures, strict=True)
    ]
    listing = output / "suite.csv"
    cells = (cell for each in mixtures for cell in (*each, *each.voice))
    inputs = {cell.resolve() for cell in cells if isinstance(cell, Path)}
    for path in (listing, *(path for pair in targets for path in pair)):
        check_output(path, options.overwrite, Path(source), *inputs & {path.resolve()})
    for mixture, paths in zip(tqdm(mixtures, leave=False, disable=None), targets, strict=True):
        for path, audio in zip(paths, mixture.signals(mixture.rate), strict=False):
            write_audio(path, audio.astype("float32"), mixture.rate)
        if mixture.voice:
            write_audio(paths[2], mixture.sample().astype("float32"), RATE)
    write_suite(listing, mixtures)
    print(f"Wrote {len(mixtures)} mixtures into {output}")


def _mixtures(source: str, options: flags.FlagValues) -> list[Mixture]:
    path = Path(source)
    if not path.is_file() and not (path / "noisy_testset_wav").is_dir():
        noises, rooms = map(_recordings, (options.noise, options.rooms))
        speech = read_speech(source)
        count = options.count or len(speech)
        return draw_suite(speech, noises, rooms, _snrs(options.snrs), count, options.seed)
    if options.noise or options.rooms:
        raise InputError(f"{source}: is a suite already, and takes no --noise or --rooms")
    if path.is_file():
        return read_suite(path, Path(options.data or path.parent))
    if not (pairs := read_voicebank(path)):
        raise InputError(f"{source}: holds no pairs")
    return pairs


def _recordings(folder: str | None) -> list[Path]:
    if folder and not (paths := find_audio(Path(folder))):
        raise InputError(f"{folder}: holds no recordings")
    return paths if folder else []


def _snrs(words: list[str]) -> list[float]:
    try:
        if (snrs := [float(word) for word in words]) and all(map(math.isfinite, snrs)):
            return snrs
    except ValueError:
        pass
    raise flags.Error(f"--snrs takes numbers, not {','.join(words)!r}")
