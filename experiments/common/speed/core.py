"""Parts of the benchmark that run on generated arrays, with no audio library."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

import wmjax
from experiments.common.speed.generated import generated_audio, generated_corpus
from experiments.common.speed.timing import row, time_call
from experiments.lab import Lab
from wmjax.presence import mask2d
from wmjax.signal.clip import SHORTEST
from wmjax.signal.stft import power

_REAL_TIME = "real time", SHORTEST / wmjax.RATE


def matching(lab: Lab) -> Iterator[dict[str, Any]]:
    """`match`, `render` and its gradient, for 3 s of audio."""
    frames, tries = lab.flags.segments, lab.flags.tries
    corpus, audio, params = generated_corpus(frames), generated_audio(SHORTEST), wmjax.Params()
    search = functools.partial(wmjax.match, audio, corpus, params)
    yield row(f"match, {frames:,} segments", time_call(search, tries), *_REAL_TIME)
    found = search()
    yield row("render", time_call(lambda: wmjax.render(params, found), tries), *_REAL_TIME)
    if not lab.flags.quick:
        grad = jax.jit(jax.grad(lambda params, found: jnp.var(wmjax.render(params, found))))
        yield row("render's gradient", time_call(lambda: grad(params, found), tries), *_REAL_TIME)


def batched(lab: Lab) -> Iterator[dict[str, Any]]:
    """`match` under `jit` and `vmap`, which is how an accelerator is kept busy."""
    frames, batch = lab.flags.segments, lab.flags.batch
    index = wmjax.index_corpus(generated_corpus(frames))
    audio = jnp.stack([generated_audio(SHORTEST, seed) for seed in range(batch)])
    search = jax.jit(jax.vmap(wmjax.match, (0, None, None)))
    timing = time_call(lambda: search(audio, index, wmjax.Params()), lab.flags.tries)
    yield row(
        f"match, {frames:,} segments, {batch} inputs", timing, "real time", batch * _REAL_TIME[1]
    )


def mask(lab: Lab) -> Iterator[dict[str, Any]]:
    """The soft mask of a minute of audio, its STFT included."""
    length = 3 if lab.flags.quick else 60

    @jax.jit
    def soft(audio: jax.Array) -> jax.Array:
        settings = mask2d.Settings()
        spectrum = power(wmjax.stft(audio, settings.grid))
        return mask2d.track(settings, mask2d.Params(), spectrum, jnp.ones(len(spectrum), bool)).soft

    audio = jnp.asarray(generated_audio(length * wmjax.RATE))
    yield row("mask2d", time_call(lambda: soft(audio), lab.flags.tries), "real time", length)


def scaling(lab: Lab) -> Iterator[dict[str, Any]]:
    """`match` at two sizes of corpus, a tenfold apart, held on the device and streamed."""
    small, audio = lab.flags.segments, generated_audio(SHORTEST)
    corpora = [generated_corpus(frames) for frames in (small, 10 * small)]
    passes: dict[int, jax.Array] = {}

    def search(corpus: wmjax.Corpus, settings: wmjax.Settings) -> wmjax.Match:
        found = wmjax.match(audio, corpus, None, settings)
        passes[len(corpus.mel)] = found.report.rounds
        return found

    for kept, memory in (("resident", 2**40), ("streamed", small * 100)):
        settings = wmjax.Settings(memory=memory)
        searches = [functools.partial(search, corpus, settings) for corpus in corpora]
        less, more = (time_call(each, lab.flags.tries) for each in searches)
        # The passes that a search needs depend on the data, and weigh on the ratio.
        few, many = (int(passes[size]) for size in (small, 10 * small))
        work = f"match, {10 * small:,} segments, {kept}, {many} passes"
        yield row(work, more, f"{small:,}, {few} passes", less.least)
