"""A network small enough to compile quickly."""

from wmjax.network.config import ModelConfig

TINY = ModelConfig(
    window=64,
    hop=32,
    subbands=16,
    resolved=8,
    bands=4,
    channels=8,
    hidden=8,
    shared=2,
    states=4,
    blocks=4,
    decoder=0,
    low_cut=0.0,
)
