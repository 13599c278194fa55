"""Score the live methods, streamed in 10 ms blocks, with the delay taken out.

Example:
  python -m experiments.streaming --data DATA --methods live,omlsa
"""

from __future__ import annotations

import functools

import numpy as np
from absl import flags

import wmjax
from experiments.common import runner
from experiments.common.options import define_names
from experiments.common.summary import means
from experiments.lab import Lab
from wmjax.methods.table import LIVE_NAMES
from wmjax.metrics import METRICS

_BLOCK = wmjax.RATE // 100


def define(options: flags.FlagValues) -> None:
    define_names(options, "methods", None, "The methods to score.", LIVE_NAMES)
    flags.DEFINE_list("suites", None, "Names, CSV files, voicebank:FOLDER or mixed.", options)
    define_names(options, "metrics", None, "The metrics to compute.", METRICS)


def run(lab: Lab) -> None:
    names, files, table = lab.flags.metrics, [], []
    for method in lab.flags.methods:
        stream = wmjax.Stream(wmjax.RATE, method=method, params=lab.params(method))
        for suite in lab.flags.suites:
            label = {"suite": suite, "method": method}
            system = functools.partial(_streamed, stream)
            rows = lab.scores(system, lab.suite(suite), names, f"{method} on {suite}")
            files += [label | row for row in rows]
            table.append(label | {"files": len(rows)} | means(rows, names))
    lab.csv("files", files)
    lab.table("streaming", table)


def _streamed(stream: wmjax.Stream, noisy: np.ndarray) -> np.ndarray:
    blocks = [stream.process(noisy[at : at + _BLOCK]) for at in range(0, len(noisy), _BLOCK)]
    return np.concatenate([*blocks, stream.flush()])[stream.delay :]


if __name__ == "__main__":
    runner.main()
