"""The corpus in memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wmjax.corpus.analysis import FULL_SCALE, analyse, frame_power
from wmjax.errors import InputError
from wmjax.signal.stft import GRID

if TYPE_CHECKING:
    from jaxtyping import ArrayLike, Float, Int

    from wmjax.recognizer.model import Recognizer


class Entry(NamedTuple):
    """One sentence's share of each field of a `Corpus`."""

    name: str
    speaker: str
    audio: Int[np.ndarray, " samples"]
    mel: Float[np.ndarray, "frames bands"]
    level: float
    states: Int[np.ndarray, " frames"]
    log_likelihoods: Float[np.ndarray, " frames"]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Clean sentences laid end to end, in NumPy arrays that may be mapped from a file.

    Attributes:
        mel: Uncompressed mel power on `GRID`, of shape `[frames, bands]`. Each sentence is divided
            by its `level`.
        states: Each frame's HMM state Q by forced alignment (eq. 14), of shape `[frames]`. The
            frame's phone is Q // 3.
        log_likelihoods: Each frame's log b_Q (eq. 14), of shape `[frames]`.
        frame_bounds: Indices of shape `[sentences + 1]`. Sentence i holds the frames from
            `frame_bounds[i]` up to `frame_bounds[i + 1]`.
        audio: 16-bit samples at 16 kHz, of shape `[samples]`.
        sample_bounds: The same as `frame_bounds`, for `audio`.
        level: The active level of each sentence's summed mel power, with full scale at 1, of shape
            `[sentences]`.
        names: Each sentence's name.
        speakers: Each sentence's speaker.
        phones: The phones' names, with silence first.
        recognizer: The HMMs that gave `states` and `log_likelihoods`.
    """

    mel: Float[np.ndarray, "frames bands"]
    states: Int[np.ndarray, " frames"]
    log_likelihoods: Float[np.ndarray, " frames"]
    frame_bounds: Int[np.ndarray, " bounds"]
    audio: Int[np.ndarray, " samples"]
    sample_bounds: Int[np.ndarray, " bounds"]
    level: Float[np.ndarray, " sentences"]
    names: tuple[str, ...]
    speakers: tuple[str, ...]
    phones: tuple[str, ...]
    recognizer: Recognizer

    @classmethod
    def of(cls, entries: Iterable[Entry], phones: Sequence[str], recognizer: Recognizer) -> Corpus:
        """Lay sentences end to end.

        Args:
            entries: One or more sentences, such as `entries` returns.
            phones: The phones' names, with silence first.
            recognizer: The HMMs that labelled the sentences.

        Returns:
            A `Corpus` in memory.
        """
        columns = list(zip(*entries, strict=True))
        if not columns:
            raise InputError("a corpus needs at least one sentence")
        names, speakers, audio, mel, level, states, log_likelihoods = columns
        return cls(
            mel=np.concatenate(mel, dtype=np.float32),
            states=np.concatenate(states, dtype=np.int32),
            log_likelihoods=np.concatenate(log_likelihoods, dtype=np.float32),
            frame_bounds=np.cumsum([0, *map(len, mel)]),
            audio=np.concatenate(audio, dtype=np.int16),
            sample_bounds=np.cumsum([0, *map(len, audio)]),
            level=np.array(level, np.float32),
            names=names,
            speakers=speakers,
            phones=tuple(phones),
            recognizer=recognizer,
        )

    def entry(self, sentence: int) -> Entry:
        """Look at one sentence, without copying its arrays.

        Args:
            sentence: The sentence's index.

        Returns:
            Its `name`, `speaker`, `audio`, `mel`, `level`, `states` and `log_likelihoods`.
        """
        sentence = range(len(self.names))[sentence]
        frames = slice(*self.frame_bounds[sentence : sentence + 2])
        return Entry(
            self.names[sentence],
            self.speakers[sentence],
            self.audio[slice(*self.sample_bounds[sentence : sentence + 2])],
            self.mel[frames],
            float(self.level[sentence]),
            self.states[frames],
            self.log_likelihoods[frames],
        )

    def entries(self) -> list[Entry]:
        """Look at all the sentences.

        Returns:
            The `entry` of each sentence, in order.
        """
        return [self.entry(sentence) for sentence in range(len(self.names))]

    def samples(self, sentence: int) -> Float[np.ndarray, " samples"]:
        """Get one sentence's audio.

        Args:
            sentence: The sentence's index.

        Returns:
            Float32 at 16 kHz with full scale at 1, of shape `[samples]`.
        """
        return self.entry(sentence).audio.astype(np.float32) / FULL_SCALE

    def spectra(self, frames: Int[ArrayLike, "*shape"]) -> Float[np.ndarray, "*shape bins"]:
        """Compute the DFT power of some frames from the audio, for eq. 16.

        Args:
            frames: Indices into the rows of `mel`, of any shape.

        Returns:
            The power on the scale of `mel`, of shape `[*frames.shape, bins]`.
        """
        flat = np.asarray(frames, np.int64).ravel()
        if flat.size and not 0 <= flat.min() <= flat.max() < len(self.mel):
            raise IndexError(f"the corpus's frames are numbered 0 to {len(self.mel) - 1}")
        sentence = np.searchsorted(self.frame_bounds, flat, side="right") - 1
        start, end = self.sample_bounds[sentence], self.sample_bounds[sentence + 1]
        power = frame_power(self.audio, flat - self.frame_bounds[sentence], start, end)
        return (power / self.level[sentence, None]).reshape(*np.shape(frames), GRID.bins)

    def subset(self, sentences: Iterable[int]) -> Corpus:
        """Choose some of the sentences.

        Args:
            sentences: Their indices, in the order in which they are wanted.

        Returns:
            A new `Corpus`, with the same labels and recognizer.
        """
        return Corpus.of(map(self.entry, sentences), self.phones, self.recognizer)

    def with_bands(self, bands: int) -> Corpus:
        """Analyse the audio again with another number of mel bands.

        Args:
            bands: The new number of bands.

        Returns:
            A new `Corpus`, with the same labels and recognizer.
        """

        def again(entry: Entry) -> Entry:
            mel, level = analyse(entry.audio, bands)
            return entry._replace(mel=mel, level=level)

        return Corpus.of(map(again, self.entries()), self.phones, self.recognizer)

    def joined(self, other: Corpus) -> Corpus:
        """Append another corpus to this one.

        Args:
            other: A corpus with the same bands, which the same recognizer has labelled.

        Returns:
            A new `Corpus` with the sentences of both.
        """
        alike = np.array_equal(self.recognizer.means, other.recognizer.means)
        if not alike or self.mel.shape[1] != other.mel.shape[1]:
            raise InputError("corpora with different recognizers or bands cannot be joined")
        return Corpus.of(self.entries() + other.entries(), self.phones, self.recognizer)
