"""Build a corpus from clean speech, with or without transcripts.

Example:
  wmjax corpus LibriSpeech/train-clean-5 corpus.safetensors
  wmjax enhance noisy.wav clean.wav --method wide --corpus corpus.safetensors

Labels come from phone files (.PHN, .TextGrid), else from English transcripts,
else from units that are learned from the audio.
"""

from __future__ import annotations

import functools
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

    from wmjax.corpus.build import build_corpus
    from wmjax.corpus.label import UNITS
    from wmjax.corpus.store import save_corpus
    from wmjax.files.audio import find_audio
    from wmjax.signal.stft import RATE

    folder, output = map(Path, arguments)
    check_output(output, options.overwrite, *find_audio(folder))
    notes: list[str] = []
    faults: list[InputError] = []
    track = functools.partial(tqdm, leave=False, disable=None, unit="sentence")
    try:
        corpus = build_corpus(folder, track=track, note=notes.append, fault=faults.append)
    finally:
        for line in (*notes, *faults):
            complain(line)
    save_corpus(output, corpus)
    labels = "learned units" if corpus.phones == UNITS else "phones"
    print(
        f"Wrote {output}: {len(corpus.audio) / RATE / 60:.1f} minutes; "
        f"sentences: {len(corpus.names)}, speakers: {len(set(corpus.speakers))}, "
        f"{labels}: {len(corpus.phones)}"
    )
    if faults:
        raise InputError(f"{output}: built without the files above that could not be read")
