"""Show what wide matching found: the chain of corpus segments behind a recording.

OUTPUT's suffix chooses the form. A .csv or .TextGrid is a table of the segments.
An audio file holds the corpus's own recordings of them, joined. An .html page
shows and plays the first 12 s. The input is mixed down to 16 kHz mono.

Example:
  wmjax match noisy.wav match.html
  wmjax match noisy.wav chain.csv --method wide-2017 --corpus mine.safetensors
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from absl import flags
from tqdm import tqdm

from wmjax.cli.main import complain
from wmjax.cli.match_page import write_match_page
from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.corpus.store import load_corpus
from wmjax.enhancer import Enhancer
from wmjax.enhancer.choice import method_for
from wmjax.errors import InputError
from wmjax.files.audio import FORMATS, read_mono, reading, write_audio
from wmjax.files.tables import Row, cell, write_csv
from wmjax.files.textgrid import write_textgrid
from wmjax.methods.explain import match_sound, match_table
from wmjax.signal.clip import pad
from wmjax.signal.stft import RATE

if TYPE_CHECKING:
    from wmjax.corpus.corpus import Corpus
    from wmjax.methods.wide import Match

ARGUMENTS = ("INPUT", "OUTPUT")
SECONDS = 12
"""The most that is searched at once, and that a page shows."""
_METHODS = "wide, fused, wide-2017, fsc or segment"


def define(options: flags.FlagValues) -> None:
    methods = f"{_METHODS}, or module:ATTRIBUTE. Default: that of --params, or else wide."
    flags.DEFINE_string("method", None, methods, options)
    flags.DEFINE_string("corpus", None, "A file from `wmjax corpus`.", options)
    flags.DEFINE_string("params", None, "A file from `wmjax tune`.", options)
    define_overwrite(options)


def run(arguments: list[str], options: flags.FlagValues) -> None:
    source, target = map(Path, arguments)
    suffix = target.suffix.lower()
    if suffix not in (".csv", ".textgrid", ".html", *FORMATS):
        raise InputError(f"{target}: must end in .csv, .TextGrid, .html, or as audio, such as .wav")
    inputs = (Path(name) for name in (source, options.corpus, options.params) if name)
    check_output(target, options.overwrite, *inputs)
    method = method_for(options.method or (None if options.params else "wide"), options.params)
    if method.match is None:
        raise InputError(f"the method {method.name} finds no chain to show; choose {_METHODS}")
    with reading(source) as (header, _):
        bandwidth = min(header.rate, RATE) / 2
    audio = read_mono(source, SECONDS + 1 if suffix == ".html" else None)
    note = ""
    if suffix == ".html" and len(audio) > SECONDS * RATE:
        audio, note = audio[: SECONDS * RATE], f"The page shows only the first {SECONDS} s."
    if not audio.size or audio.min() == audio.max():
        raise InputError(f"{source}: holds only silence{note and f' in its first {SECONDS} s'}")
    corpus = load_corpus(options.corpus)
    enhancer = Enhancer(method, corpus, options.params)

    if suffix == ".html":
        show_match(target, enhancer, corpus, audio, source.name, note, bandwidth)
        if note:
            complain(f"{source}: {note}")
        return
    pieces = np.array_split(audio, -(-len(audio) // (SECONDS * RATE)))
    tracked = tqdm(pieces, delay=1, leave=False, disable=None)
    found = (_search(enhancer, piece, bandwidth) for piece in tracked)
    if suffix in FORMATS:
        sound = np.concatenate([level * match_sound(match, corpus) for match, level in found])
        write_audio(target, sound / np.abs(sound).max(initial=1), RATE, "PCM_16")
        return
    rows = list(_rows((match for match, _ in found), corpus))
    if suffix == ".csv":
        write_csv(target, rows)
    else:
        write_textgrid(target, _tiers(rows, len(audio) / RATE), len(audio) / RATE)


def show_match(
    path: Path,
    enhancer: Enhancer,
    corpus: Corpus,
    audio: np.ndarray,
    name: str,
    note: str = "",
    bandwidth: float = RATE / 2,
) -> None:
    """Search 16 kHz mono, and write the page."""
    match, _ = _search(enhancer, audio, bandwidth)
    method = enhancer.method
    padded = method.run(method.settings, enhancer.params, enhancer.prepared, match.clip)
    enhanced = np.asarray(padded)[: len(audio)]
    write_match_page(path, match, corpus, enhanced, name=name, method=method.name, note=note)


def _search(enhancer: Enhancer, audio: np.ndarray, bandwidth: float) -> tuple[Match, float]:
    """The match of the audio without its offset and its level, and that level."""
    method, level = enhancer.method, float(audio.std(dtype=float))
    assert method.match is not None
    clip = pad((audio - audio.mean(dtype=float)) / (level or 1), bandwidth)
    match = method.match(method.settings, enhancer.params, enhancer.prepared, clip)
    return dataclasses.replace(match, samples=len(audio)), level


def _rows(matches: Iterator[Match], corpus: Corpus) -> Iterator[Row]:
    """One table for consecutive pieces. Its numbers have three decimals."""
    start = 0
    for match in matches:
        for row in match_table(match, corpus):
            # A segment in a piece's last millisecond would share its time with the next piece's.
            if row["time"] == 0 or row["time"] < match.samples / RATE - 0.001:
                row["time"] += start / RATE
                yield {key: round(x, 3) if isinstance(x, float) else x for key, x in row.items()}
        start += match.samples


def _tiers(rows: Sequence[Row], duration: float) -> dict[str, list[tuple[float, float, str]]]:
    """A tier for each column. Neighbours meet half-way, and those with equal labels are joined."""
    times = np.array([row["time"] for row in rows])
    edges = [0.0, *((times[1:] + times[:-1]) / 2).round(4).tolist(), max(duration, 0.001)]

    def intervals(column: str) -> Iterator[tuple[float, float, str]]:
        first = 0
        for label, run in groupby(cell(row[column]) for row in rows):
            end = first + len(list(run))
            yield edges[first], edges[end], label.encode(errors="backslashreplace").decode()
            first = end

    return {column: list(intervals(column)) for column in rows[0] if column != "time"}
