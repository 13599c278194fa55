"""Four virtual devices, and two real processes, find the chain that one device finds."""

import json
import socket
import sys

import pytest

from tests.processes import finish, start


def find_chains(process=None, port=None):
    import jax
    import numpy as np

    if process is not None:
        address = f"127.0.0.1:{port}"
        jax.distributed.initialize(address, 2, int(process), coordinator_bind_address=address)

    from experiments.common.speed.generated import generated_corpus
    from wmjax.estimate.matcher import IndexSettings, make_matcher
    from wmjax.search.engine import search
    from wmjax.search.mesh import make_mesh
    from wmjax.search.objective import HeldScale
    from wmjax.search.problem import Problem, make_query
    from wmjax.search.settings import SearchSettings
    from wmjax.search.start import parallel_start

    corpus = generated_corpus(1000, bands=5, phones=3, sentence=90)
    settings = SearchSettings(tile=64, chunk=6, working_set=3)
    corpus_index, alone = make_matcher(IndexSettings(settings), corpus, 0.4)

    def pose(seed):
        features = generated_corpus(48, bands=5, phones=3, seed=seed).mel ** 0.4
        query = jax.jit(make_query)(settings, features, 40 + seed)
        objective = HeldScale(0.7, 1.3, 0.8 / query.norm)
        problem = Problem(query, np.ones(5, "f"), objective, corpus_index.scoring.grammar, 0.003)
        return jax.device_get((problem, parallel_start(problem, corpus_index.sample(32))))

    def chain(result):
        assert result.converged.all()
        return np.asarray(result.chain.segments.index)[..., :14].tolist()

    posed = [pose(seed) for seed in (1, 2)]
    split = corpus_index.source(make_mesh())
    found = {
        "devices": jax.device_count(),
        "alone": [chain(search(problem, alone, start)) for problem, start in posed],
        "split": [chain(search(problem, split, start)) for problem, start in posed],
    }
    if process is None:
        batch = jax.tree.map(lambda *leaves: np.stack(leaves), *posed)
        found["batched"] = chain(corpus_index.source(make_mesh(sentences=2)).search_batch(*batch))
        problem, start = posed[0][0]._replace(grammar=None), posed[0][1]
        found["screened"] = [
            chain(search(problem, each, start, bfloat16=True)) for each in (alone, split)
        ]
    print(json.dumps(found))


@pytest.mark.slow
def test_four_devices_split_the_corpus_and_the_sentences():
    (found,) = finish([start(__file__, 4)])
    assert found["devices"] == 4
    assert max(found["alone"][0]) - min(found["alone"][0]) > 500
    assert found["split"] == found["batched"] == found["alone"]
    assert found["screened"][0] == found["screened"][1]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="JAX has no CPU collectives on Windows")
def test_two_processes_split_the_corpus():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    first, second = finish([start(__file__, 1, process, port) for process in range(2)])
    assert first["devices"] == 2
    assert first["split"] == second["split"] == first["alone"]


if __name__ == "__main__":
    find_chains(*sys.argv[1:])
