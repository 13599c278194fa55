"""Parts of the benchmark that train, each in a new process, beside `--baseline` if it is given."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import wmjax
from experiments.common.speed.generated import generated_audio
from experiments.common.speed.timing import CHECKOUT, Timing, row
from experiments.lab import Lab
from wmjax.cli.main import cpu_devices
from wmjax.errors import InputError
from wmjax.signal.clip import SHORTEST
from wmjax.training.program import STEPS

_ROUNDS = 20


def training(lab: Lab) -> Iterator[dict[str, Any]]:
    """A round of the default network on generated speech, and the part of it that waits."""
    speech = {f"{n % 10}/{n}": generated_audio(4 * SHORTEST, n) for n in range(40)}
    batch = lab.flags.batch
    with _job(speech, method="learned", rounds=lab.flags.tries + 1, batch=batch) as job:
        found = _run(job, CHECKOUT)
        work, timing = f"A round of training, {batch} mixtures a step", _timing(found)
        yield row(work, timing, "its audio", STEPS * batch * SHORTEST / wmjax.RATE)
        waits = Timing(found["waits"][0], float(np.mean(found["waits"][1:])))
        yield row("Its mean wait for the host", waits, "the round", timing.least)
        if lab.flags.baseline:
            # Before batches were sharded, only groups put every core to work.
            for groups in (1, 2):
                theirs = _timing(_run(job | {"groups": groups}, lab.flags.baseline)).least
                yield row(work, timing, f"the baseline, in {groups} groups", theirs)


def tuning(lab: Lab) -> Iterator[dict[str, Any]]:
    """The median round of `wmjax tune --method wide`, since the search's time varies."""
    with _job(_starter(), method="wide", rounds=4 * lab.flags.tries + 1) as job:
        ours, *theirs = (_run(job, each)["seconds"] for each in _checkouts(lab))
    beside = ("the baseline", float(np.median(theirs[0][1:]))) if theirs else ()
    yield row("A round of tuning wide", Timing(ours[0], float(np.median(ours[1:]))), *beside)


def learning(lab: Lab) -> Iterator[dict[str, Any]]:
    """The held-out loss of a small network after 20 rounds from one start, with two seeds."""
    with _job(_starter(), method="learned", rounds=_ROUNDS) as job:
        files = {}
        for name, checkout in zip(("this checkout", "the baseline"), _checkouts(lab), strict=False):
            for seed in (1, 2):
                files[name, seed] = str(Path(job["speech"]).with_name(f"{name}-{seed}"))
                _run(job | {"seed": seed, "save": files[name, seed]}, checkout)
        losses = _run(job | {"score": [*files.values()]}, CHECKOUT)["losses"]
    for (name, seed), loss in zip(files, losses, strict=True):
        yield {"work": f"{_ROUNDS} rounds of {name}, seed {seed}", "loss": loss}


def _checkouts(lab: Lab) -> list[Path | str]:
    return [CHECKOUT, *filter(None, [lab.flags.baseline])]


def _starter() -> dict[str, np.ndarray]:
    corpus = wmjax.load_corpus()
    sentences = np.split(np.float32(corpus.audio) / 2**15, corpus.sample_bounds[1:-1])
    return {f"{n % 10}/{n}": audio for n, audio in enumerate(sentences)}


@contextmanager
def _job(speech: Mapping[str, Any], **choices: Any) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "speech.npz", **speech)
        yield {"speech": str(path), "seed": 0, "batch": 4, "groups": 1} | choices


def _run(job: Mapping[str, Any], checkout: Path | str) -> dict[str, Any]:
    environment = os.environ | {
        "PYTHONPATH": str(checkout),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    if checkout == CHECKOUT:  # As `wmjax tune` does.
        environment.setdefault("JAX_NUM_CPU_DEVICES", cpu_devices())
    words = [sys.executable, "-P", str(Path(__file__).with_name("rounds.py")), json.dumps(job)]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"training in {checkout} failed: {done.stderr.strip()}")
    return json.loads(done.stdout.splitlines()[-1])


def _timing(found: Mapping[str, Any]) -> Timing:
    return Timing(found["seconds"][0], min(found["seconds"][1:]))
