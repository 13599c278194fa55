"""Sentences from speech databases, laid out as their makers distribute them."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from wmjax.datasets.annotations import Annotations, read_phn
from wmjax.datasets.folders import find_speech
from wmjax.datasets.sentences import Sentence
from wmjax.errors import InputError
from wmjax.files.audio import find_audio, read_mono
from wmjax.files.tree import find_files

# Two men and a woman from each dialect region.
_TIMIT_CORE = re.compile(
    "mdab0|mwbt0|felc0|mtas1|mwew0|fpas0|mjmp0|mlnt0|fpkt0|mlll0|mtls0|fjlm0|"
    "mbpm0|mklt0|fnlp0|mcmj0|mjdh0|fmgd0|mgrt0|mnjm0|fdhc0|mjln0|mpam0|fmld0"
)


class Utterance(NamedTuple):
    """A clean recording, with its words and its phone file where the database has them."""

    path: Path
    speaker: str
    text: str | None = None
    phone_file: Path | None = None

    def sentence(self) -> Sentence:
        """The audio with its labels, TIMIT's 61 phones folded to 39."""
        phones = read_phn(self.phone_file) if self.phone_file else []
        text = "" if phones else self.text or ""
        name = f"{self.speaker}/{self.path.name}"
        return Sentence(read_mono(self.path), text, phones, name, self.speaker)


def read_speech(source: str, locate: Callable[[str], Path] = Path) -> list[Utterance]:
    """List the sentences of `FOLDER` or `KIND:FOLDER`, where the kind is one of `READERS`."""
    kind, colon, folder = source.partition(":")
    if not colon or kind not in READERS:
        kind, folder = "folder", source
    utterances = READERS[kind](locate(folder))
    if not utterances:
        raise InputError(f"{folder}: holds no recordings for the reader {kind!r}")
    return utterances


def read_folder(folder: Path) -> list[Utterance]:
    """Any tree of recordings, LibriSpeech's among them, with the transcripts that it has."""
    paths = find_speech(folder)
    annotations = Annotations(folder, paths, _refuse)
    return [
        Utterance(path, annotations.speaker(path), annotations.text(path).strip() or None)
        for path in paths
    ]


def read_timit(folder: Path, part: str, *, core: bool = False) -> list[Utterance]:
    """TIMIT's `train` or `test` part, less the two SA sentences that every speaker reads."""
    phones = {path.with_suffix(""): path for path in find_files(folder, [".phn"])}
    utterances = []
    for path, _, text, _ in read_folder(folder):
        name = path.absolute().as_posix().lower()
        place = re.search(rf"/{part}/dr\d/(\w+)/s[ix]\d+\.wav$", name)
        if place and (not core or _TIMIT_CORE.fullmatch(place[1])):
            utterances.append(Utterance(path, place[1], text, phones.get(path.with_suffix(""))))
    return utterances


def read_wsj0(folder: Path) -> list[Utterance]:
    """A part of WSJ0, such as `si_et_05`: the close microphone, with the `.dot` transcripts."""
    texts = {
        # Brackets mark noises, and a backslash escapes punctuation.
        name.lower(): " ".join(re.sub(r"\[.*?\]|\\", "", text).split())
        for path in find_files(folder, [".dot"])
        for text, name in re.findall(r"(?m)^(.*)\((\w+)\)\s*$", path.read_text("latin-1"))
    }
    return [
        Utterance(path, path.stem[:3].lower(), texts.get(path.stem.lower()))
        for path in find_audio(folder)
        if path.suffix.lower() != ".wv2"
    ]


READERS: dict[str, Callable[[Path], list[Utterance]]] = {
    "folder": read_folder,
    "librispeech": read_folder,
    "timit-train": functools.partial(read_timit, part="train"),
    "timit-test": functools.partial(read_timit, part="test"),
    "timit-core": functools.partial(read_timit, part="test", core=True),
    "wsj0": read_wsj0,
}


def _refuse(error: InputError) -> None:
    raise error
