from dataclasses import replace

import jax
import numpy as np
import pytest

from tests.models import TINY
from wmjax.network.grow import grow
from wmjax.network.network import apply, enrol, init
from wmjax.network.retrieval import HEADS, Enrolment, blend, init_retrieval

CONFIG = replace(TINY, retrievals=2)


def by_hand(retrieval, own, pieces, segment):
    """Pearson's correlation of every pair of segments, one at a time, in float64."""

    def segments(values, head):
        keys = (values.reshape(len(values), -1) @ retrieval.key).reshape(len(values), HEADS, -1)
        keys = (keys - keys.mean(-1, keepdims=True)) / keys.std(-1, keepdims=True)
        padded = np.pad(keys[:, head], [(segment // 2, (segment - 1) // 2), (0, 0)])
        return [padded[frame : frame + segment].ravel() for frame in range(len(values))]

    values = pieces.astype(float) @ retrieval.value
    found = np.zeros(own.shape)
    for head, share in enumerate(np.split(np.arange(own.shape[-1]), HEADS)):
        theirs = [each for piece in values for each in segments(piece, head)]
        for frame, ours in enumerate(segments(own.astype(float), head)):
            zncc = np.array([ours @ each / len(ours) for each in theirs])
            if ours.all() and theirs[2].all():
                assert zncc[2] == pytest.approx(np.corrcoef(ours, theirs[2])[0, 1])
            weights = np.exp(12 * zncc) / np.exp(12 * zncc).sum()
            found[frame][:, share] = np.tensordot(weights, np.concatenate(values)[..., share], 1)
    return found


@pytest.mark.parametrize("segment", [0, 1, 3, 4])
def test_the_blend_is_a_softmax_of_zncc_over_every_used_piece(segment):
    rng = np.random.default_rng(segment)
    retrieval = init_retrieval(rng, CONFIG)
    own = rng.standard_normal((7, 2, 4, 4), np.float32)
    pieces = rng.standard_normal((4, 6, 2, 4, 8), np.float32)
    found = blend(retrieval, own, Enrolment(pieces, 3), segment)
    for row in range(2):
        used = pieces[:3, :, row]
        mean = np.broadcast_to(used.mean((0, 1)) @ retrieval.value, own[:, row].shape)
        wanted = by_hand(retrieval, own[:, row], used, segment) if segment else mean
        np.testing.assert_allclose(found[:, row], wanted, atol=1e-4)


def test_a_grown_network_starts_near_its_parent_and_hears_the_sample():
    audio, first, second = np.random.default_rng(0).standard_normal((3, 1, 1280), np.float32)
    parent = init(TINY, 1)
    parent = replace(parent, last=parent.last._replace(matrix=20 * parent.last.matrix))
    network = grow(parent, CONFIG)
    keep = jax.jit(lambda sample: apply(network, audio, enrolment=enrol(network, sample)))
    before, one, other = jax.jit(apply)(parent, audio), keep(first), keep(np.cumsum(second, 1))
    assert np.std(one - other) > 1e-4 and np.std(one - before) < 0.15 * np.std(before)
    with pytest.raises(ValueError, match="enrolment"):
        apply(network, audio)


@pytest.mark.parametrize(("hertz", "share"), [(0, 0), (2000, 1), (7500, 0)])
def test_only_the_middle_of_the_samples_band_is_heard(hertz, share):
    sample = np.random.default_rng(0).standard_normal((1, 5120), np.float32)
    tone = np.cos(2 * np.pi * hertz / 16_000 * np.arange(5120)) * np.hanning(5120)

    def change(top):
        network = init(replace(CONFIG, window=512, hop=256, sample_top=top))
        plain, changed = (jax.jit(enrol)(network, x).features for x in (sample, sample + tone))
        return np.std(changed - plain)

    assert change(6000) / change(0) == pytest.approx(share, abs=0.1)
    # At 0 Hz the tone is its own swell, a little of which leaks past 80 Hz in a frame.
    assert hertz == 0 or (change(6000) > 1e-3) == bool(share)
