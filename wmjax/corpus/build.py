"""From a folder of clean recordings to a corpus."""

from __future__ import annotations

import warnings
from os import PathLike
from pathlib import Path

from wmjax.corpus.corpus import Corpus
from wmjax.corpus.label import corpus_from_sentences
from wmjax.datasets.folders import Fault, read_sentences, warn
from wmjax.datasets.sentences import Note
from wmjax.errors import InputError
from wmjax.recognizer.train import Track, untracked


def build_corpus(
    folder: str | PathLike[str],
    *,
    like: Corpus | None = None,
    track: Track = untracked,
    note: Note = warnings.warn,
    fault: Fault = warn,
) -> Corpus:
    """Build a corpus in memory from every recording in a folder and its subfolders.

    Args:
        folder: Clean speech, with any transcripts or phone labels beside it.
        like: A corpus whose recognizer and bands to use, so that nothing is trained.
        track: `track(items, stage)` wraps the items of each stage, as `tqdm` does.
        note: Is called with a line about each thing that is left out.
        fault: Is called with the `InputError` of each unreadable file, and may raise it.

    Returns:
        The `Corpus`.
    """
    sentences = read_sentences(folder, track=track, fault=fault)
    try:
        return corpus_from_sentences(sentences, like=like, track=track, note=note)
    except InputError as error:
        named = str(error).startswith(str(Path(folder)))
        raise error if named else InputError(f"{folder}: {error}") from None
