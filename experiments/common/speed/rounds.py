"""A program that trains with whichever wmjax is on its path, and prints JSON.

It uses only documented names, so that it runs in an older checkout too.
"""

from __future__ import annotations

import dataclasses
import json
import sys
import time
from typing import Any

import jax
import numpy as np

import wmjax
from wmjax.network.network import init
from wmjax.simulate.dataset import MixtureDataset
from wmjax.training.config import StageConfig, TrainConfig
from wmjax.training.losses import LossConfig
from wmjax.training.network import network_stage
from wmjax.training.tuner import tuning_stage

_SMALL = {"channels": 16, "blocks": 1, "hidden": 32, "shared": 4, "states": 32, "decoder": 0}
_LOSS = LossConfig(0.3, 0.8, 9.0, 3.5, 0.09, 2.0)
_SHARES = {"rooms": 0.35, "styles": 0.12, "turns": 0.15, "low_snr": 0.4, "noiseless": 0.08}


def main(job: dict[str, Any]) -> dict[str, Any]:
    """Time each round. With `save`, train a small network; with `score`, validate such files."""
    speech = [(audio, name.split("/")[0]) for name, audio in np.load(job["speech"]).items()]
    dataset, method = MixtureDataset(speech, seed=job["seed"]), wmjax.find_method(job["method"])
    params, train = method.params(), TrainConfig(job["rounds"], job["batch"], job["groups"], long=0)
    if method.tuning:
        stage = tuning_stage(method, wmjax.load_corpus(), dataset)
    else:
        if "save" in job or "score" in job:
            params = params._replace(
                network=init(dataclasses.replace(params.network.config, **_SMALL))
            )
            # Only the mixtures and the loss that every checkout has.
            shares = dict.fromkeys(vars(train.mixture), 0.0) | _SHARES
            loss = dataclasses.replace(_LOSS, **dict.fromkeys([*vars(_LOSS)][8:], 0.0))
            train = dataclasses.replace(train, mixture=type(train.mixture)(**shares), loss=loss)
        stage = network_stage(StageConfig("", "network", params.network.config, train), dataset)
    if "score" in job:
        return {"losses": [stage.validate(wmjax.load_params(f))["loss"] for f in job["score"]]}

    (params, state), seconds = stage.start(params), []
    for number in range(job["rounds"]):
        start = time.perf_counter()
        params, state, _ = jax.block_until_ready(stage.advance(params, state, number))
        seconds.append(time.perf_counter() - start)
    if "save" in job:
        wmjax.save_params(job["save"], params, method)
    trainer = getattr(stage.advance, "__self__", None)
    return {"seconds": seconds, "waits": getattr(trainer, "waits", None)}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
