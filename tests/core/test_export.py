"""The core lowers for CUDA and TPU, with no host callback and no float64."""

import re
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import wmjax
from experiments.common.speed.generated import generated_audio, generated_corpus
from tests.models import TINY
from wmjax.estimate import matching
from wmjax.methods import wide
from wmjax.methods.live import LiveParams
from wmjax.network.config import ModelConfig
from wmjax.network.network import apply, init
from wmjax.network.recurrence import min_gru
from wmjax.presence import mask2d
from wmjax.search.engine import search, top_k
from wmjax.search.screen import screen
from wmjax.search.start import parallel_start
from wmjax.signal.analysis import analyse
from wmjax.signal.clip import Clip
from wmjax.simulate.dataset import MixtureDataset
from wmjax.training.config import StageConfig, TrainConfig
from wmjax.training.network import Trainer

# No other test has this cap, so none shares a trace that was made for the wrong device.
SETTINGS, PARAMS = wmjax.Settings(wmjax.SearchSettings(max_rounds=99)), wmjax.Params()
CLIP = Clip(np.zeros(8000, "f"), np.int32(8000), np.float32(8000))


def whole_search(clip, source, sample, grammar):
    problem = matching.pose(SETTINGS, PARAMS, analyse(clip, 40))._replace(grammar=grammar)
    result = search(problem, source, parallel_start(problem, sample))
    return result, top_k(problem, result, grammar)


def screened_pass(clip, source, sample):
    problem = matching.pose(SETTINGS, PARAMS, analyse(clip, 40))
    chain = parallel_start(problem, sample)
    return source.shortlist(screen(problem, chain), chain)


def soft_mask(power):
    return mask2d.track(mask2d.Settings(), mask2d.Params(), power, jnp.ones(len(power), bool)).soft


@pytest.fixture(scope="module")
def accelerator():
    """The search chooses its tile sizes by this name, and the recurrence its form."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: "gpu")
        yield


@pytest.fixture(scope="module")
def programs(accelerator):
    (corpus_index, source), sample, _ = matching.prepare(SETTINGS, PARAMS, generated_corpus(1000))
    inputs = CLIP, source, sample, corpus_index.scoring.grammar
    result, best = jax.eval_shape(whole_search, *inputs)
    mel, bounds = np.zeros((*best.index.shape, 11, 40), "f"), np.zeros((*best.index.shape, 2), "i")
    match = wide.Match(
        SETTINGS, CLIP, matching.Kept(best, mel, bounds, result.chain.gain), None, 0.3, 8000
    )
    return {
        "search": (whole_search, inputs),
        "screen": (screened_pass, inputs[:3]),
        "mask": (soft_mask, [np.zeros((200, 257), "f")]),
        "render": (wmjax.render, (PARAMS, match)),
        "gradient": (jax.grad(lambda *both: wmjax.render(*both).var()), (PARAMS, match)),
    }


def lowered(function, inputs):
    text = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*inputs).mlir_module()
    assert not re.search(r"f64>|custom_call @\w*callback", text)
    return text


@pytest.mark.parametrize("name", ["search", "screen", "mask", "render", "gradient"])
def test_lowers_for_accelerators(programs, name):
    text = lowered(*programs[name])
    products = re.findall(r"stablehlo.dot_general.*", text)
    assert "stablehlo.while" in text
    assert all("HIGHEST" in product for product in products)
    if name in ("search", "screen"):  # 65,536 segments by 128 positions, with the frames they span.
        assert any("-> tensor<65546x392xf32>" in product for product in products)


def test_the_network_lowers_for_accelerators(accelerator):
    inputs = init(ModelConfig(decoder=8)), CLIP.audio[None], CLIP.live(ModelConfig().grid)[None]
    assert "stablehlo.dot_general" in lowered(apply, inputs)


@pytest.mark.slow
def test_a_whole_round_of_training_lowers_for_accelerators(accelerator):
    dataset = MixtureDataset((generated_audio(99_999, seed), str(seed)) for seed in range(2))
    model = replace(TINY, blocks=1)
    trainer = Trainer(StageConfig("", "network", model, TrainConfig(bfloat16=1)), dataset)
    text = lowered(*trainer.round(*trainer.start(LiveParams(init(model))), 0))
    assert "stablehlo.fft" in text and "lhs_precision_type = bf16" in text


def test_the_recurrence_and_its_gradient_lower_with_no_loop_over_time(accelerator):
    both_ways = jax.value_and_grad(lambda *x: jnp.square(min_gru(*x, False)).sum(), (0, 1))
    assert "stablehlo.while" not in lowered(both_ways, np.ones((2, 9, 4), "f"))
