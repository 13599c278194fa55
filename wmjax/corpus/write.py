"""From a folder of clean recordings to a corpus file, a sentence at a time.

A build reads, trains and labels, as `build_corpus` does, but keeps its work in a journal.
"""

from __future__ import annotations

import os
import shutil
import sqlite3
import warnings
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from wmjax import __version__
from wmjax.corpus.corpus import Corpus
from wmjax.corpus.journal import Log, StaleJournalError, open_journal
from wmjax.corpus.label import Labeller, Piece, analysed_pieces, train_labeller
from wmjax.corpus.store import load_corpus, save_fields
from wmjax.datasets.annotations import LABEL_SUFFIXES
from wmjax.datasets.folders import Fault, SpeechTree, warn
from wmjax.datasets.sentences import Note
from wmjax.errors import InputError
from wmjax.files.arrays import Blocks
from wmjax.files.tree import find_files
from wmjax.recognizer.model import Recognizer
from wmjax.recognizer.phones import Interval
from wmjax.recognizer.train import Track, untracked
from wmjax.signal.mel import BANDS
from wmjax.signal.stft import GRID

MOST_HOURS = 5_900
"""The search numbers frames in 32 bits."""


def work_folder(path: Path) -> Path:
    """Where a corpus file's unfinished work lies. Being hidden, it is never taken for input."""
    return path.with_name(f".{path.name}.part")


def write_corpus(
    folder: str | PathLike[str],
    path: str | PathLike[str],
    *,
    track: Track = untracked,
    note: Note = warnings.warn,
    fault: Fault = warn,
    resumed: Callable[[int, int], None] = lambda read, labelled: None,
) -> Corpus:
    """Build a corpus on disk, as `wmjax corpus` does, and resume an earlier call that was stopped.

    Args:
        folder: Clean speech, with any transcripts or phone labels beside it.
        path: The corpus file to write.
        track: Shows progress, as for `build_corpus`.
        note: Is called with a line about each thing that is left out.
        fault: Is called with the `InputError` of each unreadable file, and may raise it.
        resumed: Is told how many recordings the earlier call had read, and how many sentences it
            had labelled.

    Returns:
        The `Corpus` that `build_corpus` would give.

    Raises:
        StaleJournalError: The `work_folder` is of no use, and must be deleted.
    """
    folder, path, work = Path(folder), Path(path), work_folder(Path(path))
    faults: list[InputError] = []
    tree = SpeechTree(folder, faults.append, most_hours=MOST_HOURS)
    stamps = _stamps(tree)
    for error in faults:
        fault(error)
    told: set[str] = set()

    def tell(notes: list[str], errors: list[str]) -> None:
        for line in notes:
            note(line)
        for line in errors:
            if line not in told:  # Each run finds a fault in a shared table anew.
                told.add(line)
                fault(InputError(line))

    try:
        with open_journal(work) as journal:
            build = _Build(journal, track, tell)
            build.claim(stamps, work)
            if build.remarks:
                resumed(len(build.remarks), len(build.states))
            build.read(tree, faults)
            build.label(labeller := build.train(folder))
            for draft in work.glob(".*.part"):  # What a kill left of the step below.
                draft.unlink()
            save_fields(whole := work / "corpus", build.fields(labeller))
            with whole.open("r+b") as file:
                os.fsync(file.fileno())  # The only other copy is about to go.
            whole.replace(path)
    except _UnusableError:
        shutil.rmtree(work)
        raise
    shutil.rmtree(work)
    return load_corpus(path)


class _UnusableError(InputError):
    """The speech makes no corpus, so there is nothing to go on from."""


class _Build:
    """The stages of a build. Each does only what the journal lacks, and repeats its messages."""

    def __init__(
        self,
        journal: sqlite3.Connection,
        track: Track,
        tell: Callable[[list[str], list[str]], None],
    ) -> None:
        self.journal, self.track, self.tell = journal, track, tell
        self.remarks = Log(journal, "remarks")  # One for each recording; the rest, each sentence.
        self.pieces = Log(journal, "pieces", _piece)
        self.audio, self.mel, self.states, self.log_likelihoods = (
            Log(journal, name) for name in ("audio", "mel", "states", "log_likelihoods")
        )

    def claim(self, stamps: dict[str, str], work: Path) -> None:
        """Record what the build is made from, or check that it is still the same."""
        identity = Log(self.journal, "identity")
        if not identity:
            with self.journal:
                identity.append([__version__, stamps])
        version, before = identity[0]
        if version != __version__:
            raise StaleJournalError(f"{work}: was begun by wmjax {version}")
        if changed := before.items() ^ stamps.items():
            name = min(changed)[0]
            how = "is new" if name not in before else "has changed" if name in stamps else "is gone"
            raise StaleJournalError(f"{work}: was begun on other input: {name} {how}")

    def read(self, tree: SpeechTree, faults: list[InputError]) -> None:
        """Cut and analyse the recordings. `faults` is where the tree reports."""
        for remarks in self.remarks:
            self.tell(*remarks)
        for path in self.track(tree.recordings[len(self.remarks) :], "Reading"):
            notes: list[str] = []
            faults.clear()
            recording = tree.read(path)
            with self.journal:
                for parts in analysed_pieces([recording] if recording else [], notes.append):
                    for log, part in zip((self.pieces, self.audio, self.mel), parts, strict=True):
                        log.append(part)
                self.remarks.append(remarks := (notes, [*map(str, faults)]))
            self.tell(*remarks)

    def train(self, folder: Path) -> Labeller:
        arrays, choices = Log(self.journal, "recognizer"), Log(self.journal, "choices")
        if not choices:
            notes: list[str] = []
            try:
                trained = train_labeller(self.pieces, self.mel, track=self.track, note=notes.append)
            except InputError as error:
                raise _UnusableError(f"{folder}: {error}") from None
            with self.journal:
                for array in trained.recognizer:
                    arrays.append(np.asarray(array))
                choices.append([notes, *trained[1:]])
        notes, phones, *uses = choices[0]
        self.tell(notes, [])
        return Labeller(jax.device_put(Recognizer(*arrays)), tuple(phones), *uses)

    def label(self, labeller: Labeller) -> None:
        for i in self.track(range(len(self.states), len(self.pieces)), "Labelling"):
            alignment = labeller.label(self.pieces[i], self.mel[i])
            with self.journal:
                self.states.append(alignment.states)
                self.log_likelihoods.append(alignment.log_likelihoods)

    def fields(self, labeller: Labeller) -> dict[str, Any]:
        """The fields of a `Corpus`, with the large ones still in the journal."""
        rows = ((one.name, one.speaker, one.samples, one.level) for one in self.pieces)
        names, speakers, samples, level = zip(*rows, strict=True)
        frame_bounds = np.cumsum([0, *map(GRID.frames, samples)])
        frames = int(frame_bounds[-1])
        return {
            "mel": Blocks(self.mel, (frames, BANDS)),
            "states": Blocks(self.states, (frames,)),
            "log_likelihoods": Blocks(self.log_likelihoods, (frames,)),
            "frame_bounds": frame_bounds,
            "audio": Blocks(self.audio, (sum(samples),)),
            "sample_bounds": np.cumsum([0, *samples]),
            "level": level,
            "names": names,
            "speakers": speakers,
            "phones": labeller.phones,
            "recognizer": labeller.recognizer,
        }


def _piece(values: list[Any]) -> Piece:
    piece = Piece(*values)
    return piece._replace(phones=[Interval(*interval) for interval in piece.phones])


def _stamps(tree: SpeechTree) -> dict[str, str]:
    """The size and times of each input. The second time also moves if the first is put back."""
    paths = (*tree.recordings, *filter(Path.exists, find_files(tree.folder, LABEL_SUFFIXES)))
    stats = ((path.relative_to(tree.folder).as_posix(), path.stat()) for path in paths)
    return {name: f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}" for name, stat in stats}
