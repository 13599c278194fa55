"""A round is one program, and its result does not depend on the devices that share it."""

import json
import socket
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from tests.processes import finish, start
from wmjax.network.config import ModelConfig
from wmjax.simulate.dataset import PairDataset
from wmjax.training.config import StageConfig, TrainConfig
from wmjax.training.loop import Progress, fit, train_loop
from wmjax.training.network import Trainer, network_stage
from wmjax.training.program import STEPS

RATE, CLIP = 0.05, 0.5


def pairs():
    """The clean signal is half the noisy one, but for one speaker's, which is ten times it."""
    white = np.random.default_rng(0).normal(size=(4, 60_000, 1))
    return PairDataset((x * [0.5 if n else 10, 1], str(n)) for n, x in enumerate(white))


def choices(**train):
    config = TrainConfig(**{"rounds": 1, "long": 0.0, "clip": CLIP} | train)
    return {
        "config": StageConfig("mine", "network", ModelConfig(), config),
        "dataset": pairs(),
        "loss": lambda clean, estimate: jnp.mean((clean - estimate) ** 2),
        "init": lambda key: {"taps": jnp.array([0.1, 0.2])},
        "apply": lambda weights, noisy: jnp.stack([noisy, noisy[:, ::-1]], -1) @ weights["taps"],
        "optimiser": optax.sgd(RATE),
    }


def unwatched(choices):
    return [network_stage(**choices)._replace(validate=lambda _: {})]


def trained(**train):
    return np.asarray(fit(unwatched(choices(**train)), None)["taps"]).tolist()


def by_hand(batch, groups):
    dataset, taps = pairs(), np.array([0.1, 0.2])
    bank, scene = dataset.stock(0).at(0), jax.jit(dataset.scene, static_argnums=4)
    for step in range(STEPS):
        total = 0
        for group in np.array_split(step * batch + np.arange(batch), groups):
            draws = [scene(bank, dataset.key(0), n, None, 1)[0] for n in group]
            clean, noisy = np.array(draws, float).swapaxes(0, 1)
            inputs = np.stack([noisy, noisy[:, ::-1]], -1).reshape(-1, 2)
            gradient = 2 * (inputs @ taps - clean.ravel()) @ inputs / len(inputs)
            total += gradient * min(1, CLIP / np.linalg.norm(gradient))
        taps -= RATE * total
    return taps


def test_a_step_follows_the_sum_of_its_groups_clipped_gradients():
    np.testing.assert_allclose(trained(batch=5, groups=2), by_hand(5, 2), atol=1e-4)


def test_a_round_moves_nothing_between_the_host_and_the_device():
    trainer = Trainer(**choices())
    program, arguments = trainer.round(*trainer.start(None), 0)
    wanted = program(*arguments)[0]["taps"]
    with jax.transfer_guard("disallow"):
        weights, _, losses = jax.block_until_ready(program(*arguments))
    assert losses.shape == (STEPS,) and np.array_equal(weights["taps"], wanted)


def test_a_resumed_run_ends_in_the_weights_of_an_unbroken_one():
    def stages():
        return unwatched(choices(rounds=4, long=0.5) | {"optimiser": optax.adam(RATE)})

    whole = [jax.device_get(each) for each in train_loop(stages(), Progress(None))]
    *_, resumed = train_loop(stages(), whole[2])
    assert np.array_equal(resumed.params["taps"], whole[-1].params["taps"])
    assert not np.array_equal(whole[2].params["taps"], whole[-1].params["taps"])


LAYOUTS = [
    {"batch": 5, "groups": 2},
    {"batch": 4, "groups": 4, "rounds": 2, "long": 0.5},
    {"batch": 3},
]


@pytest.mark.slow
def test_four_devices_train_the_weights_of_one():
    ((devices, *found),) = finish([start(__file__, 4)])
    assert devices == 4
    np.testing.assert_allclose(found, [trained(**each) for each in LAYOUTS], atol=1e-5)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="JAX has no CPU collectives on Windows")
def test_two_processes_train_the_weights_of_one():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    first, second = finish([start(__file__, 1, process, port) for process in range(2)])
    assert first == second and first[0] == 2
    np.testing.assert_allclose(first[1:], [trained(**each) for each in LAYOUTS], atol=1e-5)


if __name__ == "__main__":
    if sys.argv[1:]:
        jax.distributed.initialize(f"127.0.0.1:{sys.argv[2]}", 2, int(sys.argv[1]))
    print(json.dumps([jax.device_count(), *(trained(**each) for each in LAYOUTS)]))
