import csv
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
import soundfile

import wmjax
from wmjax.cli.main import main
from wmjax.methods.learned import LEARNED
from wmjax.methods.table import NETWORK_NAMES
from wmjax.methods.voice import VoiceParams
from wmjax.network.config import ModelConfig
from wmjax.network.network import init
from wmjax.training import checkpoint
from wmjax.training.config import TrainConfig, read_recipe
from wmjax.training.loop import Point, Progress, Stage
from wmjax.training.losses import extraction_loss, speech_loss
from wmjax.training.network import schedule
from wmjax.training.plan import plan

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
    with (tmp_path / "p.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["validation_loss"]]
    before, trained, grown = (float(row["validation_loss"]) for row in rows)
    assert 0.5 < float(rows[1]["validation_stoi"]) < 1 and "SI-SDR" in out and "erased" in out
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
        ("--method=wide", "recipe.toml: only learned, live, voice take a configuration"),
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


@pytest.mark.parametrize("name", NETWORK_NAMES)
def test_the_committed_recipe_ends_in_the_shipped_models(name):
    method, path = wmjax.find_method(name), Path(__file__).parents[2] / "configs" / f"{name}.toml"
    models = {part: network.config for part, network in method.params()._asdict().items()}
    start = {part: network.config for part, network in LEARNED.params()._asdict().items()}
    assert {stage.part: stage.model for stage in read_recipe(path, start, {})} == models
    if name != "learned":
        assert plan(method, config=path).start.network is LEARNED.params().network


def test_a_live_network_must_stay_causal():
    with pytest.raises(wmjax.InputError, match="to run live"):
        plan(wmjax.find_method("live"), values={"model.lookahead": 2})


def test_the_rate_warms_up_holds_and_falls():
    rates = schedule(TrainConfig(rounds=80, rate=0.01, decay=0.5, last_rate=0.2))
    wanted = {0: 1e-4, 100: 0.01, 1000: 0.01, 1500: 0.006, 2000: 0.002}
    np.testing.assert_allclose([rates(step) for step in wanted], [*wanted.values()], rtol=1e-4)


def test_the_extraction_loss_is_mostly_snr_against_a_second_talker(sentence):
    clean = sentence[0] / sentence[0].std()
    estimate = clean + 0.1 * clean[::-1]
    usual = float(speech_loss(clean, estimate))
    assert extraction_loss(clean, estimate, np.False_) == pytest.approx(usual)
    shortfall = 30 + 10 * np.log10(0.01 + 0.001)
    wanted = 0.12 * usual + 0.3 * shortfall
    assert extraction_loss(clean, estimate, np.True_) == pytest.approx(wanted, rel=1e-4)


@pytest.mark.slow
def test_voice_trains_through_its_retrieval(tmp_path):
    for name, speed in {"ann": 1.3, "bob": 1.0, "cy": 0.8}.items():
        (tmp_path / "clean" / name).mkdir(parents=True)
        for path in sorted(SPEECH.glob("*.flac"))[:3]:
            audio, rate = soundfile.read(path)
            soundfile.write(
                tmp_path / "clean" / name / f"{name}{path.stem[-4:]}.wav", audio, int(rate * speed)
            )
    config = ModelConfig(
        channels=8, blocks=2, hidden=8, shared=2, states=4, decoder=0, retrievals=1
    )
    wmjax.save_params(tmp_path / "start", VoiceParams(init(config)), "voice")
    paths = [str(tmp_path / name) for name in ("clean", "p", "start")]
    words = ["tune", *paths[:2], "--method=voice", "--params", paths[2], "--rounds=1", "--batch=2"]
    assert main([*words, "--set=model.retrievals=0"]) == 1
    assert main([*words, "--set=train.mixture.styles=0"]) == 0
    trained = wmjax.load_params(tmp_path / "p").network
    assert np.std(trained.retrievals.key - init(config).retrievals.key) > 1e-3


def test_a_checkpoint_outlives_a_new_setting_but_not_a_changed_one(tmp_path):
    stages = [Stage("one", 2, lambda params: (params, None), None, None)]
    progress = Progress({"gain": np.ones(2)}, None, (Point(0, 1, 0.5, None),))
    checkpoint.save_checkpoint(tmp_path / "c", progress, {"stages": [{"rounds": 2}]})

    def load(*configs):
        return checkpoint.load_checkpoint(
            tmp_path / "c", stages, progress.params, {"stages": [*configs]}
        )

    assert load({"rounds": 2, "newer": 0}).curve == progress.curve
    for configs in ([{"rounds": 3}], [{"rounds": 2}] * 2):
        with pytest.raises(wmjax.InputError, match="differs in stages"):
            load(*configs)
