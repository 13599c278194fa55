"""The loops of a pass, against a sort of every product."""

import jax
import numpy as np
import pytest

from wmjax.search import tiles
from wmjax.search.settings import SearchSettings

POSITIONS, SEGMENTS = 23, 7 * 48


@pytest.mark.parametrize(("length", "hop"), [(11, 3), (2, 4)])
def test_packed_positions_get_their_best_blocks_and_ties_go_to_the_lowest(length, hop, monkeypatch):
    monkeypatch.setattr(tiles, "SLAB", 200)
    settings = SearchSettings(length, hop, block=2, working_set=3, tile=48, chunk=5)
    rng = np.random.default_rng(0)
    corpus, query = (
        rng.integers(2, size=(frames + length - 1, 2)).astype("f")
        for frames in (SEGMENTS, (POSITIONS - 1) * hop + 1)
    )

    def read_tile(start):
        return jax.lax.dynamic_slice_in_dim(corpus, start, 48 + length - 1)

    def score(chunk, tile):
        return tiles.segment_products(settings, tile, chunk).reshape(-1, 2, 5).max(1)

    @jax.jit
    def best(query, wanted):
        packing = tiles.pack(settings, wanted)
        found = tiles.best_blocks(packing, packing.frames(query), SEGMENTS, read_tile, score)
        return *found, packing.used

    unfolded = (np.lib.stride_tricks.sliding_window_view(x, length, 0) for x in (query, corpus))
    peaks = np.einsum("kfl,nfl->kn", *unfolded)[::hop].reshape(POSITIONS, -1, 2).max(2)
    for share in (0.1, 0.2, 0.5, 1):
        wanted = rng.random(POSITIONS) < share
        scores, blocks, used = best(query, wanted)
        np.testing.assert_array_equal(blocks[wanted], np.argsort(-peaks, stable=True)[wanted, :3])
        np.testing.assert_array_equal(scores[wanted], -np.sort(-peaks)[wanted, :3])
        assert used <= wanted.sum() * -(-length // hop)
