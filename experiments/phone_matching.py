"""Ming and Crookes, Fig. 3: how often a matched frame has the phone that was spoken.

The truth is the clean sentence, aligned to its labels by the corpus's recognizer. The tables give
the rate over all frames, the rate over those of speech, and the chain's share of silence, in %.

Example:
  python -m experiments.phone_matching --data DATA
"""

from __future__ import annotations

from statistics import fmean

import numpy as np
from tqdm import tqdm

import wmjax
from experiments.common import runner
from experiments.common.matching import design, tables
from experiments.common.matching.chains import define_searches, searcher
from experiments.common.matching.plots import curves, line_figure
from experiments.lab import Lab

define = define_searches

_SILENCE = 0


def rates(matched: np.ndarray, spoken: np.ndarray) -> dict[str, float]:
    """Compare two runs of phones, frame by frame."""
    agree = matched == spoken
    shares = {"all": agree, "speech": agree[spoken != _SILENCE], "silence": matched == _SILENCE}
    return {name: 100 * fmean(share) for name, share in shares.items()}


def run(lab: Lab) -> None:
    mixtures = design.mixtures(lab)
    utterances = {utterance.path: utterance for utterance in lab.speech()}
    spoken = {}
    for path in dict.fromkeys(mixture.clean for mixture in mixtures):
        audio, text, phones, *_ = utterances[path].sentence()
        if not text and not phones:
            raise wmjax.InputError(f"{path}: has no transcript and no phone file")
        spoken[path] = wmjax.align(lab.corpus, audio, text, phones).phones

    scored = {}
    for word in lab.methods:
        search, corpus = searcher(lab, word)
        matched = wmjax.Alignment(corpus.states, corpus.log_likelihoods).phones
        scored[word] = [
            one.label() | rates(matched[search(one.signals()[1]).frames], spoken[one.clean])
            for one in tqdm(mixtures, word, leave=False, disable=None)
        ]
    tables.write_files(lab, scored)
    for name in ("all", "speech", "silence"):
        lab.table(name, tables.by_snr(scored, name, 1, {}))
    silent = fmean(rates(truth, truth)["silence"] for truth in spoken.values())
    lab.table("truth", [{"sentences": len(spoken), "silence": silent}])
    panels = {
        f"Phones matched, % of {name} frames": curves(scored, name) for name in ("all", "speech")
    }
    lab.figure("figure_3", line_figure("SNR in dB", panels))


if __name__ == "__main__":
    runner.main()
