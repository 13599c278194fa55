"""From a recording of any length to the sentences that a corpus keeps of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np

from wmjax.corpus.analysis import analyse, to_pcm
from wmjax.corpus.store import starter_recognizer
from wmjax.datasets.sentences import Note, Sentence, checked, covering
from wmjax.recognizer.features import features
from wmjax.recognizer.lexicon import is_english, words
from wmjax.recognizer.transcript import split_transcript
from wmjax.signal.stft import GRID, RATE

if TYPE_CHECKING:
    from jaxtyping import Float

SHORTEST = RATE // 5
LONGEST = 40 * RATE
"""A longer recording is cut at its pauses."""
_PIECE = (500, 1500)
"""The fewest and the most frames of a piece."""
_PAUSE = 30
"""The frames over which loudness is smoothed, and that are kept of a long pause."""
_PAUSE_LEVEL = 0.02
"""A pause's amplitude is under this share of the recording's mean."""


def usable_pieces(recording: Sentence, note: Note) -> list[Sentence]:
    """Cut a recording if it is long, and return what is usable of it as 16-bit audio."""
    audio = checked(recording.audio, recording.name)
    if len(audio) < SHORTEST:
        note(f"{recording.name}: left out: shorter than {SHORTEST / RATE} s")
        return []
    if audio.min() == audio.max():
        note(f"{recording.name}: left out: silent")
        return []
    recording = recording._replace(audio=audio)
    if len(audio) <= LONGEST:
        return [_piece(recording, 0, len(audio), recording.name)]
    pieces = [
        _piece(recording, start, end, f"{recording.name}@{start / RATE:.2f}")
        for start, end in _spans(audio)
    ]
    if pauses := (len(audio) - sum(len(piece.audio) for piece in pieces)) // RATE:
        note(f"{recording.name}: left out: {pauses} s of pauses")
    if recording.phones or not recording.text:
        return pieces
    texts = _divide(words(recording.text), pieces)
    if missed := texts.count(""):
        note(f"{recording.name}: transcript not used for {missed} of its {len(pieces)} pieces")
    return [piece._replace(text=text) for piece, text in zip(pieces, texts, strict=True)]


def _spans(audio: Float[np.ndarray, " samples"]) -> Iterator[tuple[int, int]]:
    """Cut every 5 to 15 s, where the audio is quietest, and trim each piece's long pauses."""
    hops = audio[: len(audio) // GRID.hop * GRID.hop].reshape(-1, GRID.hop)
    loudness = np.convolve(hops.std(1), np.hanning(_PAUSE) / np.hanning(_PAUSE).sum(), "same")
    audible = loudness > _PAUSE_LEVEL * loudness.mean()
    shortest, longest = _PIECE
    start = 0
    while audible[start:].any():
        start += max(int(audible[start:].argmax()) - _PAUSE, 0)
        end = len(loudness)
        if end - start > longest:
            choices = loudness[start + shortest : min(start + longest, end - shortest)]
            end = start + shortest + int(choices.argmin())
        last = start + int(np.flatnonzero(audible[start:end])[-1])
        yield start * GRID.hop, min(last + _PAUSE, end) * GRID.hop
        start = end


def _piece(recording: Sentence, start: int, end: int, name: str) -> Sentence:
    phones = recording.phones and covering(recording.phones, start, end)
    return recording._replace(audio=to_pcm(recording.audio[start:end]), phones=phones, name=name)


def _divide(spoken: Sequence[str], pieces: Sequence[Sentence]) -> list[str]:
    """Share a transcript among the pieces. No recognizer is trained yet, so the starter's hears."""
    if not is_english(spoken):
        return [""] * len(pieces)
    model, phones = starter_recognizer()
    mfccs = (features(analyse(piece.audio)[0]) for piece in pieces)
    parts = split_transcript(jax.device_put(model), phones, mfccs, spoken)
    return [" ".join(part) for part in parts]
