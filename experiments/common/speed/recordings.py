"""Parts of the benchmark that run on recordings, most of them as whole commands."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

import wmjax
from experiments.common.speed.paper_sweep import PaperSweep
from experiments.common.speed.timing import (
    Timing,
    command,
    least_of,
    row,
    run_python,
    time_call,
    time_command,
    time_processes,
)
from experiments.lab import Lab
from wmjax.methods import published
from wmjax.methods.table import DEFAULT
from wmjax.search.engine import search
from wmjax.search.start import segment_start
from wmjax.signal.analysis import analyse
from wmjax.signal.clip import pad

# Input frames by corpus frames. The quickest on the machine at hand is used.
_TILES = ((128, 1024), (256, 512), (512, 256), (512, 2048), (96, 256))
_SCRIPT = """
import sys, soundfile, wmjax
audio, rate = soundfile.read(sys.argv[1], dtype="float32")
soundfile.write(sys.argv[2], wmjax.enhance(audio, rate, sys.argv[3]), rate, "FLOAT")
"""


class _Bench(NamedTuple):
    """A folder of recordings, and an empty cache for compiled programs."""

    folder: Path
    cache: Path | None

    def enhance(self, *options: object) -> list[object]:
        return command("enhance", self.folder / "in", self.folder / "out", "--overwrite", *options)

    @property
    def one_pair(self) -> tuple[Path, Path]:
        """The first recording, and a place for its output."""
        return self.folder / "in" / "0.wav", self.folder / "0.wav"


@contextmanager
def _bench(lab: Lab, signals: Sequence[np.ndarray]) -> Iterator[_Bench]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in").mkdir()
        for number, signal in enumerate(signals):
            soundfile.write(folder / "in" / f"{number}.wav", signal, wmjax.RATE, "FLOAT")
        yield _Bench(folder, None if lab.flags.quick else folder / "cache")


def _noisy(lab: Lab, suite: str, count: int | None = None) -> list[np.ndarray]:
    chosen = lab.limited(lab.suite(suite), count)
    return [mixture.signals()[1].astype(np.float32) for mixture in chosen]


def _duration(signals: Sequence[np.ndarray]) -> float:
    return sum(map(len, signals)) / wmjax.RATE


def _corpus_option(lab: Lab, bench: _Bench) -> list[object]:
    wmjax.save_corpus(bench.folder / "corpus.safetensors", lab.corpus)
    return ["--corpus", bench.folder / "corpus.safetensors"]


def product(lab: Lab) -> Iterator[dict[str, Any]]:
    """`wide` with `--corpus`, beside one product of all input frames by all corpus frames."""
    signals, tries = _noisy(lab, "dev"), lab.flags.tries
    with _bench(lab, signals) as bench:
        words = bench.enhance("--method", "wide", *_corpus_option(lab, bench))
        ours = time_command(words, bench.cache, tries)
    corpus = np.array(lab.corpus.mel)
    frames = np.resize(corpus, (round(100 * _duration(signals)), corpus.shape[1]))
    tile = min(
        _TILES, key=lambda tile: least_of(lambda: _multiply(frames, corpus[:16384], tile), 2)
    )
    theirs = least_of(lambda: _multiply(frames, corpus, tile), tries)
    yield row(f"wide on dev, {len(corpus):,} frames", ours, "the bare product", theirs)


def _multiply(frames: np.ndarray, corpus: np.ndarray, tile: tuple[int, int]) -> None:
    """Each core takes its own tiles, which is quicker than sharing one."""
    (height, width), cores = tile, os.cpu_count() or 1

    def share(core: int) -> None:
        scores = np.empty(tile, np.float32)
        for first in range(core * width, len(corpus), cores * width):
            columns = np.ascontiguousarray(corpus[first : first + width].T)
            for top in range(0, len(frames), height):
                rows = frames[top : top + height]
                np.matmul(rows, columns, out=scores[: len(rows), : columns.shape[1]])

    with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
        list(pool.map(share, range(cores)))


def sweep(lab: Lab) -> Iterator[dict[str, Any]]:
    """The literal `wide-2017`'s search of the starter corpus, beside the sweep in NumPy."""
    corpus, method = wmjax.load_corpus(), wmjax.find_method("wide-2017")
    settings, params = published.LITERAL, method.params()
    inputs = [analyse(pad(signal), 40) for signal in _noisy(lab, "dev", lab.flags.sentences)]
    matcher, paper = published.prepare(settings, params, corpus), PaperSweep(corpus)

    def engine() -> list[Any]:
        problems = (published.pose(settings, params, matcher, analysis) for analysis in inputs)
        return [search(p, matcher.source, segment_start(p, matcher.source)) for p in problems]

    mels = [np.asarray(analysis.mel)[np.asarray(analysis.frame_mask)] for analysis in inputs]
    ours = time_call(engine, lab.flags.tries)
    theirs = least_of(lambda: [paper(mel, params.lam) for mel in mels], lab.flags.tries)
    yield row(f"wide-2017, {len(mels)} sentences", ours, "the paper's sweep", theirs)


def published_large(lab: Lab) -> Iterator[dict[str, Any]]:
    """`wide-2017` with `--corpus`, a sentence at a time."""
    signals, enhancer = _noisy(lab, "dev", 4), wmjax.Enhancer("wide-2017", lab.corpus)
    ours = time_call(lambda: [enhancer(x, wmjax.RATE) for x in signals], lab.flags.tries)
    yield row(f"wide-2017, {len(lab.corpus.mel):,} frames", ours, "real time", _duration(signals))


def starter(lab: Lab) -> Iterator[dict[str, Any]]:
    """`wide` with the starter corpus."""
    signals = _noisy(lab, "dev")
    with _bench(lab, signals) as bench:
        ours = time_command(bench.enhance("--method", "wide"), bench.cache, lab.flags.tries)
    yield row("wide on dev", ours, "real time", _duration(signals))


def default(lab: Lab) -> Iterator[dict[str, Any]]:
    """The default method, beside the calls to noisereduce alone, without its start-up or files."""
    from noisereduce import reduce_noise

    signals, tries = _noisy(lab, "ambient"), lab.flags.tries
    with _bench(lab, signals) as bench:
        ours = time_command(bench.enhance(), bench.cache, tries)
    theirs = least_of(lambda: [reduce_noise(x, wmjax.RATE) for x in signals], tries)
    yield row("the default on ambient", ours, "noisereduce", theirs)
    yield row("the default on ambient", ours, "real time", _duration(signals))


def voice(lab: Lab) -> Iterator[dict[str, Any]]:
    """`--voice` beside the default, as commands: with a sample of 20 s for all, or for each."""
    signals = _noisy(lab, "dev")
    with _bench(lab, signals) as bench:
        (samples := bench.folder / "samples").mkdir()
        sample = np.resize(np.concatenate(signals), 20 * wmjax.RATE)
        for number in range(len(signals)):
            soundfile.write(samples / f"{number}.wav", sample, wmjax.RATE)
        programs = [bench.enhance("--voice", each) for each in (samples / "0.wav", samples)]
        *ours, theirs = time_processes([*programs, bench.enhance()], bench.cache, lab.flags.tries)
    for work, timing in zip(("one sample", "a sample each"), ours, strict=True):
        yield row(f"--voice on dev, {work}", timing, "the default", theirs.least)


def _three_seconds(lab: Lab) -> list[np.ndarray]:
    return [np.resize(_noisy(lab, "dev", 1)[0], 3 * wmjax.RATE)]


def one_file(lab: Lab) -> Iterator[dict[str, Any]]:
    """One 3 s file in a new process: by the default method, and by `wide` with `--corpus`."""
    with _bench(lab, _three_seconds(lab)) as bench:
        programs = {"one 3 s file": command("enhance", *bench.one_pair, "--overwrite")}
        if lab.flags.corpus:
            work = f"one 3 s file, wide, {len(lab.corpus.mel):,} frames"
            programs[work] = [
                *programs["one 3 s file"],
                "--method=wide",
                *_corpus_option(lab, bench),
            ]
        bare = ["-c", "import jax"]
        *ours, theirs = time_processes([*programs.values(), bare], bench.cache, lab.flags.tries)
    for work, timing in zip(programs, ours, strict=True):
        yield row(work, timing, "importing jax", theirs.least)


def script(lab: Lab) -> Iterator[dict[str, Any]]:
    """A script that calls `wmjax.enhance` on one 3 s file, beside the command.

    Each is timed on its runs after the first, with a cache that it alone has filled.
    """
    for method in (DEFAULT,) if lab.flags.quick else (DEFAULT, "wide"):
        with _bench(lab, _three_seconds(lab)) as bench:
            programs = [
                ["-c", _SCRIPT, *bench.one_pair, method],
                command("enhance", *bench.one_pair, "--overwrite", "--method", method),
            ]
            ours, theirs = time_processes(programs, bench.cache, lab.flags.tries)
        yield row(f"a script's second run, {method}", ours, "the command's", theirs.least)


def long(lab: Lab) -> Iterator[dict[str, Any]]:
    """The default method on a recording of `--minutes`, and on one a tenth as long, once each."""
    joined = np.concatenate(_noisy(lab, "dev"))
    cuts = [np.resize(joined, round(share * lab.flags.minutes * wmjax.RATE)) for share in (6, 60)]
    for cut, tries in zip(cuts, (2, 1), strict=True):
        with _bench(lab, [cut]) as bench:
            runs = [run_python(bench.enhance(), None) for _ in range(tries)]
        length = _duration([cut])
        yield row(f"{length / 60:g} minutes", Timing(runs[0][0], *runs[-1]), "real time", length)
