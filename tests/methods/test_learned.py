import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import wmjax
from wmjax.cli.main import main
from wmjax.methods.learned import LEARNED, untrained
from wmjax.metrics import METRICS
from wmjax.network.features import NETWORK_GRID
from wmjax.network.guide import advise, heeded, new_guide
from wmjax.network.network import denoise
from wmjax.signal.clip import SHORTEST, pad

SPEECH = Path(wmjax.__file__).parent / "data" / "speech"


def test_it_has_at_most_half_a_million_parameters():
    assert sum(np.size(leaf) for leaf in jax.tree.leaves(LEARNED.params())) <= 500_000


def test_it_beats_fused_on_real_speech_and_leaves_clean_speech_alone(sentence):
    clean, noisy = sentence
    ours, theirs = (wmjax.enhance(noisy, 16000, method) for method in ("learned", "fused"))
    assert METRICS["pesq_raw"](clean, ours) > METRICS["pesq_raw"](clean, theirs)
    assert METRICS["stoi"](clean, ours) > METRICS["stoi"](clean, noisy)
    assert METRICS["stoi"](clean, wmjax.enhance(clean, 16000, "learned")) > 0.985


def test_more_padding_changes_nothing(sentence):
    @jax.jit
    def run(network, clip):
        return denoise(network, clip.audio[None], clip.live(NETWORK_GRID)[None])[0, :40_000]

    clip, network = pad(sentence[1][:40_000] / sentence[1].std()), LEARNED.params().network
    longer = clip._replace(audio=np.pad(clip.audio, (0, SHORTEST)))
    np.testing.assert_allclose(run(network, clip), run(network, longer), atol=2e-3)


def test_a_guide_is_deaf_to_the_hints_that_it_goes_without():
    guide = new_guide(without=["mask"])
    guide = guide._replace(outs=np.ones_like(guide.outs))
    hints = np.random.default_rng(0).random((1, 3, 16, 32), np.float32)
    advice = [advise(guide, hints * heeded(without)) for without in ([], ["mask"], ["match"])]
    np.testing.assert_array_equal(advice[0], advice[1])
    assert not np.allclose(advice[0], advice[2])


def test_tune_trains_both_stages_from_nothing(tmp_path, capsys):
    (tmp_path / "clean").mkdir()
    for path in SPEECH.glob("*.flac"):
        shutil.copy(path, tmp_path / "clean")
    words = ["tune", str(tmp_path / "clean"), str(tmp_path / "p"), "--method=learned"]
    assert main([*words, "--only=lam"]) == 1
    assert main([*words, "--rounds=1", "--batch=1"]) == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if " of 1: " in line]
    before, trained, _, _ = (float(line.split()[-1]) for line in lines)
    assert trained < before - 0.1
    params = wmjax.load_params(tmp_path / "p", "learned")
    assert np.any(params.guide.outs)
    assert params.fused.subtraction == pytest.approx(untrained().fused.subtraction)
