"""Speech enhancement that never trains on recorded noise.

Each public name is imported on first use, so `import wmjax` loads neither JAX nor an audio library.
"""

from __future__ import annotations

import ast
from importlib import import_module
from importlib.resources import files
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wmjax.corpus.build import build_corpus as build_corpus
    from wmjax.corpus.corpus import Corpus as Corpus
    from wmjax.corpus.label import align as align
    from wmjax.corpus.label import corpus_from_sentences as corpus_from_sentences
    from wmjax.corpus.store import load_corpus as load_corpus
    from wmjax.corpus.store import save_corpus as save_corpus
    from wmjax.datasets.sentences import Sentence as Sentence
    from wmjax.enhancer import Enhancer as Enhancer
    from wmjax.enhancer import enhance as enhance
    from wmjax.errors import InputError as InputError
    from wmjax.estimate.matching import Settings as Settings
    from wmjax.estimate.params import Params as Params
    from wmjax.methods.method import Method as Method
    from wmjax.methods.method import Tuning as Tuning
    from wmjax.methods.params import load_params as load_params
    from wmjax.methods.params import save_params as save_params
    from wmjax.methods.table import find_method as find_method
    from wmjax.methods.wide import Match as Match
    from wmjax.methods.wide import match as match
    from wmjax.methods.wide import render as render
    from wmjax.recognizer.decode import Alignment as Alignment
    from wmjax.search.mesh import make_mesh as make_mesh
    from wmjax.search.recognition import Scoring as Scoring
    from wmjax.search.settings import SearchSettings as SearchSettings
    from wmjax.signal.analysis import analyse as analyse
    from wmjax.signal.clip import Clip as Clip
    from wmjax.signal.clip import pad as pad
    from wmjax.signal.correlation import zncc as zncc
    from wmjax.signal.level import active_level as active_level
    from wmjax.signal.mel import mel_power as mel_power
    from wmjax.signal.stft import GRID as GRID
    from wmjax.signal.stft import RATE as RATE
    from wmjax.signal.stft import istft as istft
    from wmjax.signal.stft import stft as stft
    from wmjax.simulate.noise import generate_noise as generate_noise

__version__ = "0.1.0"

# The block above is the one list of public names; type checkers and this table both read it.
_HOMES = {
    node.names[0].name: node.module
    for node in ast.walk(ast.parse(files(__name__).joinpath("__init__.py").read_bytes()))
    if isinstance(node, ast.ImportFrom) and node.module and node.names[0].asname
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("wmjax.metrics")
    if name not in _HOMES:
        raise AttributeError(f"module 'wmjax' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
