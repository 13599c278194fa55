"""A match made plain: its chain as a table, and as the sound of the corpus's own segments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.corpus.analysis import FULL_SCALE, excerpts
from wmjax.errors import InputError
from wmjax.recognizer.model import STATES_PER_PHONE
from wmjax.search.problem import make_query
from wmjax.signal import safe
from wmjax.signal.analysis import analyse
from wmjax.signal.correlation import zncc
from wmjax.signal.stft import GRID, RATE, power

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Float, Int

    from wmjax.corpus.corpus import Corpus
    from wmjax.methods.wide import Match
    from wmjax.search.settings import SearchSettings
    from wmjax.signal.clip import Clip


def match_table(match: Match, corpus: Corpus) -> list[dict[str, Any]]:
    """Say where each segment of a match comes from, and how well it fits.

    Args:
        match: The result of `match` for one recording.
        corpus: The corpus that was searched, or that the index was made from.

    Returns:
        A dictionary for each position of the chain. `time` is the segment's centre in the input,
        and `offset` is its centre in the corpus's `sentence`, both in seconds. `speaker` is that
        sentence's speaker, and `phone` is the phone at the centre. `gain` is the entry of
        `match.gains`. `zncc` is eq. 1 for the two segments' compressed mel power.
    """
    search = match.settings.search
    sentences, centres = _sources(match, corpus)
    fits = _correlations(search, match.compression, match.clip, _own_mel(match))
    phones = corpus.states[corpus.frame_bounds[sentences] + centres] // STATES_PER_PHONE
    gains, fits = jax.device_get((match.kept.gain, fits))
    return [
        {
            "time": position * search.hop * GRID.hop / RATE,
            "sentence": corpus.names[sentence],
            "speaker": corpus.speakers[sentence],
            "offset": int(centres[position]) * GRID.hop / RATE,
            "phone": corpus.phones[phones[position]],
            "gain": float(gains[position]),
            "zncc": float(fits[position]),
        }
        for position, sentence in enumerate(sentences)
    ]


def match_sound(match: Match, corpus: Corpus) -> Float[np.ndarray, " samples"]:
    """Join the corpus's own recordings of the chain's segments, each fading into the next.

    None of the input is in the result, which is what the search took the speech to be.

    Args:
        match: The result of `match` for one recording.
        corpus: The corpus that was searched, or that the index was made from.

    Returns:
        16 kHz mono as long as the input. Each segment is at the level that its gain gives it.
    """
    hop = match.settings.search.hop * GRID.hop
    fade = np.hanning(2 * hop + 1)[None, :-1].astype(np.float32)
    rising, falling = np.hsplit(segment_sounds(match, corpus, 2 * hop) * fade, 2)
    falling[:-1] += rising[1:]
    return np.pad(falling.ravel(), (0, match.samples))[: match.samples]


def segment_sounds(match: Match, corpus: Corpus, width: int) -> Float[np.ndarray, "positions _"]:
    """The `width` samples around the centre of each segment, at the level that its gain gives."""
    sentences, centres = _sources(match, corpus)
    start, end = corpus.sample_bounds[sentences], corpus.sample_bounds[sentences + 1]
    samples = excerpts(corpus.audio, centres, start, end, width) / np.float32(FULL_SCALE)
    gains = np.asarray(match.kept.gain)[: len(centres)] ** (1 / float(match.compression))
    powers = gains * float(_speech_level(match.clip, corpus.mel.shape[1])) / corpus.level[sentences]
    return (samples * np.sqrt(powers)[:, None]).astype(np.float32)


def _sources(match: Match, corpus: Corpus) -> tuple[Int[np.ndarray, " n"], Int[np.ndarray, " n"]]:
    """Each segment's sentence, and the frame of that sentence on which it is centred."""
    chain = np.asarray(match.chain)
    if chain.ndim != 1:
        raise InputError("match: holds a batch; take one row of each of its leaves")
    chain = chain[chain >= 0]
    first_frames = corpus.mel.take(chain, axis=0, mode="clip")
    if not np.array_equal(first_frames, _own_mel(match)[: len(chain), 0]):
        raise InputError("corpus: is not the one in which this match was found")
    sentences = np.searchsorted(corpus.frame_bounds, chain, side="right") - 1
    return sentences, chain + match.settings.search.length // 2 - corpus.frame_bounds[sentences]


def _own_mel(match: Match) -> Float[np.ndarray, "positions length bands"]:
    """The mel power of the chain's own segments, without the margins that deltas need."""
    mel, length = np.asarray(match.kept.mel)[:, 0], match.settings.search.length
    return mel[:, (mel.shape[1] - length) // 2 :][:, :length]


@jax.jit
def _correlations(
    search: SearchSettings, compression: ArrayLike, clip: Clip, mel: Array
) -> Float[Array, " positions"]:
    heard = analyse(clip, mel.shape[2])
    band_mask = heard.band_mask[None]
    features = safe.root(heard.mel, compression) * band_mask
    segments = make_query(search, features, heard.frame_mask.sum()).segments()
    return jax.vmap(zncc)(segments, safe.root(mel, compression) * band_mask[None])


@jax.jit(static_argnums=1)
def _speech_level(clip: Clip, bands: int) -> Float[Array, ""]:
    """The level by which `analyse` divided the input's power."""
    heard = analyse(clip, bands)
    before = jnp.sum(power(heard.spectrum), where=heard.frame_mask[:, None])
    return safe.divide(before, heard.power.sum())
