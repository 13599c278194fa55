"""The part of the benchmark that times live streams."""

from __future__ import annotations

import functools
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

import wmjax
from experiments.common.speed.generated import generated_audio
from experiments.common.speed.timing import Timing, row, time_call
from experiments.lab import Lab
from wmjax.enhancer.live import step
from wmjax.files.samples import resample
from wmjax.methods.table import LIVE_NAMES

_BLOCK_SECONDS = 0.01
_CALLS = 64


def live(lab: Lab) -> Iterator[dict[str, Any]]:
    """One stream through `Stream.process`, and 64 through the pure step."""
    length = 1 if lab.flags.quick else 30
    audio = 0.05 * generated_audio(length * wmjax.RATE)
    cases = [("live", 48_000), *((name, wmjax.RATE) for name in LIVE_NAMES)]
    for method, rate in cases[1:2] if lab.flags.quick else cases:
        blocks = resample(audio, wmjax.RATE, rate).reshape(-1, round(_BLOCK_SECONDS * rate))
        start = time.perf_counter()
        stream = wmjax.Stream(rate, method=method)
        ready = time.perf_counter() - start
        times = np.array([_block_times(stream, blocks) for _ in range(lab.flags.tries)])
        work = f"{method}, 1 stream at {rate // 1000} kHz"
        yield row(work, Timing(ready + times[0].sum(), times.sum(1).min()), "real time", length)
        # The tail is over all tries: a stream cannot keep the best.
        first, every = (float(np.quantile(each, 0.999)) for each in (times[0], times))
        yield row(f"{work}, 99.9% of blocks", Timing(first, every), "a block", _BLOCK_SECONDS)

    stream = wmjax.Stream(wmjax.RATE)
    advance = jax.jit(jax.vmap(functools.partial(step, stream.settings, stream.params)))
    start_states = jax.tree.map(lambda leaf: leaf[None].repeat(_CALLS, 0), stream.state)
    hops = len(audio) // stream.hop // 6
    calls = np.stack([np.roll(audio, 999 * call)[: hops * stream.hop] for call in range(_CALLS)])

    def serve() -> None:
        states = start_states
        for samples in np.split(calls[..., None], hops, 1):
            states, enhanced = advance(states, samples)
            np.asarray(enhanced)

    timing = time_call(serve, lab.flags.tries)
    yield row(f"live, {_CALLS} streams under vmap", timing, "their audio", calls.size / wmjax.RATE)


def _block_times(stream: wmjax.Stream, blocks: np.ndarray) -> np.ndarray:
    clock = [time.perf_counter()]
    for block in blocks:
        stream.process(block)
        clock.append(time.perf_counter())
    return np.diff(clock)
