"""Each corpus frame's log b as a posterior over the recognizer's states."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax
import numpy as np

from wmjax.corpus.analysis import analyse
from wmjax.recognizer.decode import emissions
from wmjax.recognizer.features import features
from wmjax.signal.mel import BANDS

if TYPE_CHECKING:
    from jaxtyping import Float

    from wmjax.corpus.corpus import Corpus, Entry


@functools.lru_cache(maxsize=2)
def log_posteriors(corpus: Corpus) -> Float[np.ndarray, " frames"]:
    """log b of each frame's own state, less the log of the sum of b over all states."""
    model = jax.device_put(corpus.recognizer)

    def of(entry: Entry) -> np.ndarray:
        # The recognizer keeps its bands when the corpus takes others.
        mel = entry.mel if entry.mel.shape[1] == BANDS else analyse(entry.audio)[0]
        scores = emissions(model, features(mel))
        scores -= scores.max(1, keepdims=True)
        return scores[np.arange(len(mel)), entry.states] - np.log(np.exp(scores).sum(1))

    return np.concatenate([of(entry) for entry in corpus.entries()])
