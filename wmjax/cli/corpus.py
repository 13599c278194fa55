"""Build a corpus from clean speech, with or without transcripts.

Example:
  wmjax corpus LibriSpeech/train-clean-5 corpus.safetensors
  wmjax enhance noisy.wav clean.wav --method wide --corpus corpus.safetensors

Labels come from phone files (.PHN, .TextGrid), else from English transcripts,
else from units that are learned from the audio. After an interruption, the same
command goes on from where it stopped.
"""

from __future__ import annotations

import functools
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from wmjax.cli.main import complain
from wmjax.cli.outputs import check_output, define_overwrite
from wmjax.errors import InputError

ARGUMENTS = ("CLEAN_DIR", "CORPUS_FILE")


def define(options: flags.FlagValues) -> None:
    define_overwrite(options)


def run(arguments: Sequence[str], options: flags.FlagValues) -> None:
    from tqdm import tqdm

    from wmjax.corpus.corpus import Corpus
    from wmjax.corpus.journal import StaleJournalError
    from wmjax.corpus.label import UNITS
    from wmjax.corpus.write import work_folder, write_corpus
    from wmjax.files.audio import find_audio
    from wmjax.signal.stft import RATE

    folder, output = map(Path, arguments)
    check_output(output, options.overwrite, *find_audio(folder))
    work = work_folder(output)
    notes: list[str] = []
    faults: list[InputError] = []

    def resumed(read: int, labelled: int) -> None:
        done = f"recordings read: {read}, sentences labelled: {labelled}"
        print(f"Going on from {work}: {done}", flush=True)

    def write() -> Corpus:
        notes.clear()
        faults.clear()
        track = functools.partial(tqdm, leave=False, disable=None, unit="sentence")
        return write_corpus(
            folder, output, track=track, note=notes.append, fault=faults.append, resumed=resumed
        )

    try:
        corpus = write()
    except StaleJournalError as error:
        if not options.overwrite:
            raise InputError(f"{error}; pass --overwrite to start again") from error
        print(f"Starting again: {error}")
        shutil.rmtree(work)
        corpus = write()
    finally:
        for line in (*notes, *faults):
            complain(line)
        if isinstance(sys.exception(), KeyboardInterrupt) and work.exists():
            complain(f"{work}: holds the work so far, which the same command goes on from")
    labels = "learned units" if corpus.phones == UNITS else "phones"
    print(
        f"Wrote {output}: {len(corpus.audio) / RATE / 60:.1f} minutes; "
        f"sentences: {len(corpus.names)}, speakers: {len(set(corpus.speakers))}, "
        f"{labels}: {len(corpus.phones)}"
    )
    if faults:
        raise InputError(f"{output}: built without the files above that could not be read")
