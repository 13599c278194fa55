import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import wmjax
from wmjax.cli.main import main
from wmjax.methods.learned import LEARNED
from wmjax.network.config import ModelConfig
from wmjax.training import checkpoint
from wmjax.training.config import TrainConfig, read_recipe
from wmjax.training.network import schedule

SPEECH = Path(wmjax.__file__).parent / "data" / "speech"
RECIPE = """
[small]
model = { channels = 8, blocks = 1, hidden = 8, shared = 2, states = 4, decoder = 0 }
train = { rounds = 1, batch = 1, rate = 0.02, mixture.styles = 0 }

[grown]
model.hidden = 12
train = { rounds = 2, batch = 1, mixture.styles = 0 }
"""


@pytest.fixture
def tune(tmp_path):
    shutil.copytree(SPEECH, tmp_path / "clean")
    (tmp_path / "recipe.toml").write_text(RECIPE, "utf-8-sig", newline="\r\n")
    paths = [str(tmp_path / name) for name in ("clean", "p", "recipe.toml")]
    return lambda *words: main(
        ["tune", *paths[:2], "--method=learned", "--config", paths[2], *words]
    )


@pytest.mark.slow
def test_stages_train_grow_and_go_on_after_an_interruption(tune, tmp_path, capsys, monkeypatch):
    save = checkpoint.save_checkpoint

    def interrupt(path, progress, run):
        save(path, progress, run)
        if progress.curve[-1][:2] == (1, 1):
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "save_checkpoint", interrupt)
    assert tune("--corpus=mine.safetensors") == 130
    out, err = capsys.readouterr()
    before, trained, grown = (float(line.split()[-1]) for line in out.splitlines())
    assert trained < before - 0.1 and grown == pytest.approx(trained, abs=0.05)
    assert "only the matching methods use" in err

    assert tune() == 0
    assert "Going on from round 1" in capsys.readouterr().out
    network, treble = wmjax.load_params(tmp_path / "p")
    assert (network.config.channels, network.blocks.local_out.shape) == (8, (1, 12, 8))
    assert jax.tree.all(jax.tree.map(np.array_equal, treble, LEARNED.params().treble))


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("--only=guide", "no stage is called 'guide'; choose from small, grown"),
        ("--set=model.depth=3", "no setting is called 'model.depth'"),
        ("--set=model.blocks=1.5", "model.blocks must be a whole number"),
        ("--set=model.rate=8000", "the rate of network must be 16000"),
        ("--set=train.mixture.rooms=2", "rooms must lie between 0 and 1"),
        ("--set=train.loss.erasure=nan", "train.loss.erasure must be a number"),
        ("--params=shipped", "channels cannot go from"),
        ("--method=wide", "recipe.toml: only learned takes a configuration"),
    ],
)
def test_a_wrong_choice_is_refused_in_a_line(tune, capsys, word, cause):
    assert tune(word) == 1
    assert cause in (err := capsys.readouterr().err) and err.count("\n") == 1


@pytest.mark.parametrize("text", ["", "[a", "rounds = 3", "[a]\npart = 1", "[a]\nmodel.hop = 'x'"])
def test_a_wrong_recipe_is_named(tmp_path, text):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(wmjax.InputError, match=r"r\.toml: "):
        read_recipe(tmp_path / "r.toml", {"network": ModelConfig()}, {})


def test_the_committed_recipe_ends_in_the_shipped_models():
    models = {part: network.config for part, network in LEARNED.params()._asdict().items()}
    recipe = read_recipe(Path(__file__).parents[2] / "configs" / "learned.toml", models, {})
    assert {stage.part: stage.model for stage in recipe} == models


def test_the_rate_warms_up_holds_and_falls():
    rates = schedule(TrainConfig(rounds=80, rate=0.01, decay=0.5, last_rate=0.2))
    wanted = {0: 1e-4, 100: 0.01, 1000: 0.01, 1500: 0.006, 2000: 0.002}
    np.testing.assert_allclose([rates(step) for step in wanted], [*wanted.values()], rtol=1e-4)
