"""The search's static settings."""

from __future__ import annotations

from dataclasses import dataclass

import jax


@jax.tree_util.register_static
@dataclass(frozen=True)
class SearchSettings:
    """Changing any of these compiles the search again.

    Attributes:
        length: Frames in a segment, 2 gamma + 1.
        hop: Frames from one position of the chain to the next.
        block: Consecutive corpus segments that enter the working set together.
        working_set: Blocks that each position takes from a pass over the corpus.
        tolerance: A swap is made if it raises the objective by more than this share of the
            objective's size. It is half of the 1e-6 that "exact" promises; the other half
            is left for float32 rounding.
        max_rounds: The cap on passes over the corpus.
        max_sweeps: The cap on sweeps, over all rounds.
        tile: Corpus segments scored at once, a multiple of `block`. None suits the device.
        chunk: Positions scored at once. None suits the device.
        bfloat16_from: The corpus frames from which `wide` and `fused` screen in bfloat16. A small
            corpus is spared compiling a second kind of pass.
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
        """A tile fills an accelerator. On a CPU it stays in cache, and XLA keeps it on one core."""
        return self.tile or (768 if jax.default_backend() == "cpu" else 65_536)

    @property
    def chunk_size(self) -> int:
        """Twenty-four positions span 80 frames, a whole number of a CPU's vectors."""
        return self.chunk or (24 if jax.default_backend() == "cpu" else 128)
