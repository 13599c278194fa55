"""From sentences in memory to a corpus: analysis, training and alignment."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterable, Sequence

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
from wmjax.recognizer.phones import ENGLISH, SILENCE, Interval
from wmjax.recognizer.train import Track, train, untracked
from wmjax.signal.mel import BANDS
from wmjax.signal.stft import GRID, RATE

UNITS = (SILENCE, *(f"unit{number}" for number in range(1, 40)))
"""The phones of a corpus without labels."""
MOST_PHONES = 256
_LABELLED_SHARE = 0.1


def corpus_from_sentences(
    sentences: Iterable[Sentence],
    *,
    like: Corpus | None = None,
    track: Track = untracked,
    note: Note = warnings.warn,
) -> Corpus:
    """Train a recognizer on the sentences and label them with it.

    With `like`, nothing is trained: the result has that corpus's recognizer and bands.
    """
    kept = [piece for sentence in sentences for piece in usable_pieces(sentence, note)]
    if not kept:
        raise InputError("no usable speech to build a corpus from")
    if like is None:
        kept = _without_foreign_text(kept, note)
    phones = _phone_set(kept) if like is None else like.phones
    analysed = [analyse(sentence.audio) for sentence in track(kept, "Analysing")]
    mfccs = [features(mel) for mel, _ in analysed]
    graphs = [_graph(sentence, phones, note) for sentence in kept]
    labelled = list(itertools.compress(mfccs, graphs))
    if like is not None:
        model = jax.device_put(like.recognizer)
    elif sum(map(len, labelled)) >= _LABELLED_SHARE * sum(map(len, mfccs)):
        if missing := len(mfccs) - len(labelled):
            note(f"{missing} of {len(mfccs)} sentences have no labels, and get recognised phones")
        model = train(labelled, [graph for graph in graphs if graph], len(phones), track=track)
    else:
        if labelled:
            note(f"labels not used: they cover under {_LABELLED_SHARE:.0%} of the speech")
        phones, graphs = UNITS, [None] * len(mfccs)
        model = train(mfccs, None, len(phones), track=track)
    entries = [
        Entry(
            one.name,
            one.speaker,
            one.audio,
            *analysed[i],
            *decode(model, mfccs[i], graphs[i]),
        )
        for i, one in enumerate(track(kept, "Labelling"))
    ]
    corpus = Corpus.of(entries, phones, jax.device_get(model))
    bands = BANDS if like is None else like.mel.shape[1]
    return corpus if bands == BANDS else corpus.with_bands(bands)


def align(
    corpus: Corpus, audio: np.ndarray, text: str = "", phones: Sequence[Interval] = ()
) -> Alignment:
    """Label each frame of a 16 kHz mono sentence with the corpus's recognizer.

    With `phones` or an English `text` this is forced alignment; with neither, phone-loop decoding.
    """
    audio = checked(audio, "audio")
    if not SHORTEST <= len(audio) <= LONGEST:
        raise InputError(f"audio: a sentence lasts {SHORTEST / RATE} to {LONGEST // RATE} s")
    sentence = Sentence(to_pcm(audio), text, phones and covering(phones, 0, len(audio)), "audio")
    graph = _graph(sentence, corpus.phones, _refuse)
    return decode(jax.device_put(corpus.recognizer), features(analyse(sentence.audio)[0]), graph)


def _refuse(message: str) -> None:
    raise InputError(message)


def _without_foreign_text(sentences: list[Sentence], note: Note) -> list[Sentence]:
    if is_english([word for one in sentences if not one.phones for word in words(one.text)]):
        return sentences
    note("transcripts not used: the English dictionary lacks too many of their words")
    return [sentence._replace(text="") for sentence in sentences]


def _phone_set(sentences: Sequence[Sentence]) -> tuple[str, ...]:
    named = {interval.phone for sentence in sentences for interval in sentence.phones}
    if named <= {SILENCE} or any(words(one.text) for one in sentences if not one.phones):
        named.update(ENGLISH)
    if len(named) > MOST_PHONES:
        raise InputError(f"the phone files name {len(named)} phones; the limit is {MOST_PHONES}")
    return (SILENCE, *sorted(named - {SILENCE}))


def _graph(sentence: Sentence, phones: Sequence[str], note: Note) -> Graph | None:
    if sentence.phones:
        graph = interval_graph(sentence.phones, phones)
    elif spoken := words(sentence.text):
        graph = word_graph(spoken, phones)
    else:
        return None
    if graph.usual.sum() > GRID.frames(len(sentence.audio)):
        note(f"{sentence.name}: labels not used: they hold more phones than the audio has room for")
        return None
    return graph
