"""One self-contained HTML page that shows a match, and plays it."""

from __future__ import annotations

import json
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from wmjax.files.embedded import picture_address, sound_address
from wmjax.files.figures import spectrogram_levels
from wmjax.files.tables import write_text
from wmjax.methods.explain import match_sound, match_table, segment_sounds
from wmjax.signal.stft import GRID, RATE

if TYPE_CHECKING:
    from wmjax.corpus.corpus import Corpus
    from wmjax.methods.wide import Match


def write_match_page(
    path: Path,
    match: Match,
    corpus: Corpus,
    enhanced: np.ndarray,
    *,
    name: str,
    method: str,
    note: str = "",
) -> None:
    """Write the page for the input `name` atomically. `enhanced` has the level of `match.clip`."""
    search = match.settings.search
    signals = np.asarray(match.clip.audio)[: match.samples], match_sound(match, corpus), enhanced
    segments = segment_sounds(match, corpus, search.length * GRID.hop)
    peak = max(np.abs(audio).max() for audio in (*signals, segments)) / 0.9 or 1
    data = {
        "name": name,
        "method": method,
        "note": note,
        "seconds": match.samples / RATE,
        "hop": search.hop * GRID.hop / RATE,
        "length": search.length * GRID.hop / RATE,
        "corpusMinutes": len(corpus.audio) / RATE / 60,
        "corpusSpeakers": len(set(corpus.speakers)),
        "silence": corpus.phones[0],
        "rows": match_table(match, corpus),
        "trace": np.asarray(match.trace)[: int(match.report.sweeps) + 1].tolist(),
        "converged": bool(match.converged),
        "pictures": [picture_address(levels) for levels in spectrogram_levels(*signals)],
        "sounds": [sound_address(audio / peak) for audio in signals],
        "segments": sound_address(segments.ravel() / peak),
    }
    # With no "<" in the data, no name can end the script that holds it.
    inert = json.dumps(data).replace("<", r"\u003c")
    template = (files("wmjax") / "data" / "match.html").read_text("utf-8")
    write_text(path, template.replace("{{data}}", inert))
