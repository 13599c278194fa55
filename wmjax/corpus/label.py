"""From sentences to a corpus: analysis, training and alignment."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from wmjax.corpus.analysis import analyse, to_pcm
from wmjax.corpus.corpus import Corpus, Entry
from wmjax.corpus.pieces import LONGEST, SHORTEST, usable_pieces
from wmjax.datasets.sentences import Note, Sentence, checked, covering
from wmjax.errors import InputError
from wmjax.recognizer.decode import Alignment, decode
from wmjax.recognizer.features import features
from wmjax.recognizer.graph import Graph, interval_graph, word_graph
from wmjax.recognizer.lexicon import is_english, words
from wmjax.recognizer.model import Recognizer
from wmjax.recognizer.phones import ENGLISH, SILENCE, Interval
from wmjax.recognizer.train import Track, train, untracked
from wmjax.signal.mel import BANDS
from wmjax.signal.stft import GRID, RATE

UNITS = (SILENCE, *(f"unit{number}" for number in range(1, 40)))
"""The phones of a corpus without labels."""
MOST_PHONES = 256
TRAINING_FRAMES = 1_200_000
"""The recognizer trains on at most 3.3 hours: 300 frames for each Gaussian of English."""
_LABELLED_SHARE = 0.1


class Piece(NamedTuple):
    """What is known of a sentence before it is labelled, less its arrays."""

    name: str
    speaker: str
    text: str
    phones: Sequence[Interval]
    samples: int
    level: float


class Labeller(NamedTuple):
    """A recognizer on the device, its phones, and which of the sentences' labels it follows."""

    recognizer: Recognizer
    phones: tuple[str, ...]
    uses_text: bool
    uses_labels: bool

    def label(self, piece: Piece, mel: np.ndarray) -> Alignment:
        graph = _graph(piece, self.phones, self.uses_text) if self.uses_labels else None
        return decode(self.recognizer, features(mel), graph)


def corpus_from_sentences(
    sentences: Iterable[Sentence],
    *,
    like: Corpus | None = None,
    track: Track = untracked,
    note: Note = warnings.warn,
) -> Corpus:
    """Train a recognizer on the sentences and label them with it.

    Args:
        sentences: Clean speech, each a `Sentence` of 16 kHz mono.
        like: A corpus whose recognizer and bands to use, so that nothing is trained.
        track: Wraps the items of each named stage to show progress, as `tqdm` does.
        note: Is told of each thing that is left out, and why.

    Returns:
        The `Corpus`.
    """
    analysed = list(analysed_pieces(sentences, note))
    pieces, mels = [piece for piece, _, _ in analysed], [mel for _, _, mel in analysed]
    labeller = train_labeller(pieces, mels, like=like, track=track, note=note)
    entries = [
        Entry(piece.name, piece.speaker, audio, mel, piece.level, *labeller.label(piece, mel))
        for piece, audio, mel in track(analysed, "Labelling")
    ]
    corpus = Corpus.of(entries, labeller.phones, jax.device_get(labeller.recognizer))
    bands = BANDS if like is None else like.mel.shape[1]
    return corpus if bands == BANDS else corpus.with_bands(bands)


def analysed_pieces(
    recordings: Iterable[Sentence], note: Note
) -> Iterator[tuple[Piece, np.ndarray, np.ndarray]]:
    """Each usable sentence of the recordings, with its 16-bit audio and its mel power."""
    for recording in recordings:
        yield from map(_analysed, usable_pieces(recording, note))


def train_labeller(
    pieces: Sequence[Piece],
    mels: Sequence[np.ndarray],
    *,
    like: Corpus | None = None,
    track: Track,
    note: Note,
) -> Labeller:
    """Decide which labels to follow, and train on an even sample, or take `like`'s recognizer.

    Only that sample is held, so `pieces` and `mels` may lie on disk.
    """
    if not pieces:
        raise InputError("no usable speech to build a corpus from")
    spoken = (word for piece in pieces if not piece.phones for word in words(piece.text))
    if not (uses_text := like is not None or is_english(spoken)):
        note("transcripts not used: the English dictionary lacks too many of their words")
    phones = _phone_set(pieces, uses_text) if like is None else like.phones
    labelled = np.array(
        [bool(_graph(piece, phones, uses_text, note)) for piece in track(pieces, "Checking")]
    )
    if like is not None:
        return Labeller(jax.device_put(like.recognizer), phones, uses_text, True)

    frames = np.array([GRID.frames(piece.samples) for piece in pieces])
    if uses_labels := bool(frames[labelled].sum() >= _LABELLED_SHARE * frames.sum()):
        if missing := (~labelled).sum():
            note(f"{missing} of {len(pieces)} sentences have no labels, and get recognised phones")
        chosen = even_sample(frames * labelled, TRAINING_FRAMES)
        graphs = list(filter(None, (_graph(pieces[i], phones, uses_text) for i in chosen)))
    else:
        if labelled.any():
            note(f"labels not used: they cover under {_LABELLED_SHARE:.0%} of the speech")
        chosen, graphs, phones = even_sample(frames, TRAINING_FRAMES), None, UNITS
    model = train([features(mels[i]) for i in chosen], graphs, len(phones), track=track)
    return Labeller(model, phones, uses_text, uses_labels)


def even_sample(sizes: np.ndarray, most: int) -> list[int]:
    """Items from end to end, none of size 0, whose sizes pass `most` by less than one item's."""
    share, chosen, owed = min(most / sizes.sum(), 1), [], 0.0
    for number, size in enumerate(sizes):
        owed += share * size
        if size and owed > 0:
            chosen.append(number)
            owed -= size
    return chosen


def align(
    corpus: Corpus, audio: np.ndarray, text: str = "", phones: Sequence[Interval] = ()
) -> Alignment:
    """Label each frame of a sentence with the corpus's recognizer.

    With `phones` or an English `text` this is forced alignment; with neither, phone-loop decoding.

    Args:
        corpus: The corpus whose recognizer and phones to use.
        audio: 16 kHz mono of shape `[samples]`, from 0.2 to 40 s long.
        text: The words that are spoken.
        phones: The phones that are spoken, each with its start and end in seconds.

    Returns:
        An `Alignment`, whose arrays have an entry for every 10 ms frame.
    """
    audio = checked(audio, "audio")
    if not SHORTEST <= len(audio) <= LONGEST:
        raise InputError(f"audio: a sentence lasts {SHORTEST / RATE} to {LONGEST // RATE} s")
    sentence = Sentence(to_pcm(audio), text, phones and covering(phones, 0, len(audio)), "audio")
    piece, _, mel = _analysed(sentence)
    graph = _graph(piece, corpus.phones, True, _refuse)
    return decode(jax.device_put(corpus.recognizer), features(mel), graph)


def _refuse(message: str) -> None:
    raise InputError(message)


def _analysed(sentence: Sentence) -> tuple[Piece, np.ndarray, np.ndarray]:
    audio, text, phones, name, speaker = sentence
    mel, level = analyse(audio)
    return Piece(name, speaker, text, phones, len(audio), level), audio, mel


def _phone_set(pieces: Sequence[Piece], uses_text: bool) -> tuple[str, ...]:
    named = {interval.phone for piece in pieces for interval in piece.phones}
    if named <= {SILENCE} or (uses_text and any(words(p.text) for p in pieces if not p.phones)):
        named.update(ENGLISH)
    if len(named) > MOST_PHONES:
        raise InputError(f"the phone files name {len(named)} phones; the limit is {MOST_PHONES}")
    return (SILENCE, *sorted(named - {SILENCE}))


def _graph(
    piece: Piece, phones: Sequence[str], uses_text: bool, note: Note = lambda message: None
) -> Graph | None:
    if piece.phones:
        graph = interval_graph(piece.phones, phones)
    elif uses_text and (spoken := words(piece.text)):
        graph = word_graph(spoken, phones)
    else:
        return None
    if graph.usual.sum() > GRID.frames(piece.samples):
        note(f"{piece.name}: labels not used: they hold more phones than the audio has room for")
        return None
    return graph
