"""How a network is trained: a recipe of stages, each with a model and its training."""

from __future__ import annotations

import dataclasses
import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from wmjax.errors import InputError
from wmjax.network.config import ModelConfig
from wmjax.simulate.mixing import MixtureConfig
from wmjax.training.losses import LossConfig

Config = TypeVar("Config")

_LOSS = LossConfig(
    wide_band=1.0, spectral=4.0, si_sdr=0.04, erasure=3.0, waveform=0.04, residual=0.0125
)


@dataclass(frozen=True)
class TrainConfig:
    """The data, the loss and the schedule of one stage.

    Attributes:
        rounds: The number of rounds, each of 25 steps.
        batch: The mixtures in a step.
        groups: The number of groups in a batch. Each group's gradient is clipped, which bounds
            what one hard mixture can do to a step.
        pieces: A mixture's length, in pieces of 49,152 samples, which is about 3 s at 16 kHz.
        long: The share of rounds whose mixtures are four times as long, and a quarter as many.
        rate: Muon's learning rate, after 100 steps of warm-up.
        decay: The share of the steps, at the end, in which the rate falls to `last_rate`.
        last_rate: The learning rate at the end, as a share of `rate`.
        weight_decay: Each step takes this times the rate off the weights.
        clip: The greatest norm of a group's gradient, and of their sum. A few mixtures have ten
            times the usual.
        top_ups: The number of times in a round that the bank gets five minutes of new speech.
        bfloat16: With 1, the network's matrix products round their inputs to bfloat16.
        mixture: What training hears.
        loss: The weights of the loss's terms.
    """

    rounds: int = 700
    batch: int = 4
    groups: int = 1
    pieces: int = 1
    long: float = 0.1
    rate: float = 0.003
    decay: float = 0.7
    last_rate: float = 0.0
    weight_decay: float = 0.04
    clip: float = 2.5
    top_ups: int = 1
    bfloat16: int = 0
    mixture: MixtureConfig = MixtureConfig()  # noqa: RUF009
    loss: LossConfig = _LOSS

    def __post_init__(self) -> None:
        for name in ("rounds", "batch", "groups", "pieces", "top_ups"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} must be at least 1")
        if self.bfloat16 not in (0, 1):
            raise InputError("bfloat16 must be 0 or 1")
        if self.clip <= 0:
            raise InputError("clip must be above 0")
        shares = {
            n: getattr(self, n) for n in ("long", "rate", "decay", "last_rate", "weight_decay")
        }
        for name, share in (shares | vars(self.mixture)).items():
            if not 0 <= share <= 1:
                raise InputError(f"{name} must lie between 0 and 1, not {share}")


@dataclass(frozen=True)
class StageConfig:
    """One stage of a recipe.

    Attributes:
        name: The stage's name in logs and in `--only`.
        part: The network that the stage trains, "network" or "treble".
        model: That network's frames, widths and depth.
        train: The data, the loss and the schedule.
    """

    name: str
    part: str
    model: ModelConfig
    train: TrainConfig


def read_recipe(
    path: Path | None, models: Mapping[str, ModelConfig], overrides: Mapping[str, float]
) -> list[StageConfig]:
    """Read a recipe, which is a TOML file with a table for each stage.

    A stage keeps the model of the last stage that trained the same part, except for what it lists.

    Args:
        path: The file. None gives one stage with the defaults.
        models: The model that each part starts with, by the part's name.
        overrides: Values by dotted names, such as `train.batch`, which change every stage.

    Returns:
        The stages, in order.
    """
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path else {"network": {}}
        if not tables:
            raise InputError("has no stage")
        latest, stages = dict(models), []
        for name, table in tables.items():
            if not isinstance(table, dict):
                raise InputError(f"{name} must be inside a stage's table, such as [first]")
            if (part := table.pop("part", "network")) not in list(latest):
                raise InputError(f"part must be {' or '.join(latest)}, not {part!r}")
            start = StageConfig(name, part, latest[part], TrainConfig())
            stages.append(with_overrides(start, dict(_dotted(table)) | dict(overrides)))
            latest[part] = stages[-1].model
        return stages
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}" if path else str(error)) from error


def with_overrides(config: Config, values: Mapping[str, Any]) -> Config:
    """Set the numbers in nested dataclasses by their dotted names."""
    known = dict(_dotted(dataclasses.asdict(config)))  # type: ignore[call-overload]
    known = {name: value for name, value in known.items() if not isinstance(value, str)}
    for name, value in values.items():
        if name not in known:
            raise InputError(f"no setting is called {name!r}; choose from {', '.join(known)}")
        kind = type(known[name])
        if type(value) not in (int, float) or not math.isfinite(value) or kind(value) != value:
            raise InputError(f"{name} must be a {'whole ' * (kind is int)}number, not {value!r}")
        known[name] = kind(value)

    def rebuild(node: Any, prefix: str) -> Any:
        if not dataclasses.is_dataclass(node):
            return known.get(prefix[:-1], node)
        fields = {name: rebuild(each, f"{prefix}{name}.") for name, each in vars(node).items()}
        return dataclasses.replace(node, **fields)  # type: ignore[type-var]

    return rebuild(config, "")


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
