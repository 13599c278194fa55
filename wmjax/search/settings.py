"""The search's static settings."""

from __future__ import annotations

from dataclasses import dataclass

import jax


@jax.tree_util.register_static
@dataclass(frozen=True)
class SearchSettings:
    """The static settings of the search. Changing one compiles the search again.

    Attributes:
        length: The number of frames in a segment, 2 gamma + 1 in the paper.
        hop: The number of frames from one position of the chain to the next.
        block: The number of consecutive corpus segments that enter the working set together.
        working_set: The number of blocks that each position takes from a pass over the corpus.
        tolerance: A swap is made if it raises the objective by more than this share of the
            objective's size. It is half of the 1e-6 that "exact" promises; the other half is left
            for float32 rounding.
        max_rounds: The cap on passes over the corpus.
        max_sweeps: The cap on sweeps, over all rounds.
        tile: The number of corpus segments that are scored at once, a multiple of `block`. None
            chooses a number that suits the device.
        chunk: The number of positions that are scored at once, or None to suit the device.
        bfloat16_from: `wide` and `fused` screen in bfloat16 if the corpus has at least this many
            frames. A smaller corpus is spared compiling a second kind of pass.
    """

    length: int = 11
    hop: int = 3
    block: int = 8
    working_set: int = 32
    tolerance: float = 5e-7
    max_rounds: int = 100
    max_sweeps: int = 2000
    tile: int | None = None
    chunk: int | None = None
    bfloat16_from: int = 200_000

    @property
    def tile_size(self) -> int:
        """`tile`, or a size that fills an accelerator, or stays in the cache of one CPU core."""
        return self.tile or (768 if jax.default_backend() == "cpu" else 65_536)

    @property
    def chunk_size(self) -> int:
        """`chunk`, or its default. On a CPU, 24 positions span a whole number of vectors."""
        return self.chunk or (24 if jax.default_backend() == "cpu" else 128)
