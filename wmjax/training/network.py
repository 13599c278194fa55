"""The stage that trains a network: one of the shipped family with Muon, or any other."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import optax

from wmjax.network import network as family
from wmjax.network.grow import grow
from wmjax.simulate.bank import replicated
from wmjax.simulate.speech import TRAINING
from wmjax.simulate.talkers import Extraction
from wmjax.training.loop import Stage
from wmjax.training.losses import extraction_loss, high_band_loss, mean_scores, scores, speech_loss
from wmjax.training.program import STEPS, batch_mesh, round_program

if TYPE_CHECKING:
    from jax.sharding import Mesh
    from jaxtyping import Array

    from wmjax.simulate.dataset import Dataset
    from wmjax.training.config import StageConfig, TrainConfig

Loss = Callable[[jax.Array, jax.Array], jax.Array]

_WARM_STEPS, _LONG, _MOST_HELD_OUT = 100, 4, 192


def network_stage(
    config: StageConfig,
    dataset: Dataset,
    *,
    loss: Loss | None = None,
    first: int = 0,
    init: Callable[[Array], Any] | None = None,
    apply: Callable[..., Array] | None = None,
    optimiser: optax.GradientTransformation | None = None,
    mesh: Mesh | None = None,
) -> Stage:
    """Train one network of a method's parameters, or a model of your own.

    Args:
        config: The part to train, which grows to `config.model` if it is smaller, and how.
        dataset: The mixtures.
        loss: `loss(clean, estimate)` for one mixture, in place of the usual one.
        first: The number of the first mixture, so that each stage has new ones.
        init: `init(key)` returns your model's weights, a pytree of arrays. It is called when the
            stage starts from parameters of None.
        apply: `apply(weights, noisy)` is your model, from batch by samples to the same. With a
            `TalkerDataset` it also gets the enrolments. The stage's parameters are then the
            weights themselves, and `config.part` and `config.model` are not read.
        optimiser: Any optax optimiser, in place of Muon on the schedule of `config.train`.
        mesh: The devices that share each batch. None is all, on every host.

    Returns:
        A stage for `wmjax.training.loop.fit`.
    """
    return Trainer(config, dataset, loss, first, init, apply, optimiser, mesh).stage()


class Trainer:
    """The compiled programs and the bank behind `network_stage`, which explains the arguments.

    Attributes:
        waits: The seconds for which each round so far had to wait for the host.
    """

    def __init__(
        self,
        config: StageConfig,
        dataset: Dataset,
        loss: Loss | None = None,
        first: int = 0,
        init: Callable[[Array], Any] | None = None,
        apply: Callable[..., Array] | None = None,
        optimiser: optax.GradientTransformation | None = None,
        mesh: Mesh | None = None,
    ) -> None:
        self._config, self._dataset, self._first = config, dataset, first
        self._loss, self._init, self._apply = loss, init, apply
        self._optimiser = optimiser or muon(config.train)
        self._mesh = batch_mesh(config.train.groups, mesh)
        self._programs: dict[int, Callable[..., Any]] = {}
        self._measure = jax.jit(self._scores)
        self.waits: list[float] = []
        self._stock = dataset.stock(TRAINING, self._mesh, first)

    def stage(self) -> Stage:
        return Stage(
            self._config.name, self._config.train.rounds, self.start, self.advance, self.validate
        )

    def start(self, params: Any) -> tuple[Any, Any]:
        if self._apply is None:
            weights = grow(self._weights(params), self._config.model)
        elif params is None and self._init:
            weights = self._init(self._dataset.key(TRAINING))
        else:
            weights = params
        return self._with(params, weights), jax.jit(self._optimiser.init)(jax.device_get(weights))

    def advance(self, params: Any, state: Any, number: int) -> tuple[Any, Any, float]:
        began = time.perf_counter()
        program, arguments = self.round(params, state, number)
        self.waits.append(time.perf_counter() - began)
        if number + 1 < self._config.train.rounds:
            self._stock.prepare((number + 1) * self._config.train.top_ups)
        weights, state, losses = program(*arguments)
        return self._with(params, weights), state, float(np.asarray(losses).mean())

    def round(
        self, params: Any, state: Any, number: int
    ) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """A round's program, and its arguments on the devices."""
        train = self._config.train
        stretch = _LONG if int((number + 1) * train.long) > int(number * train.long) else 1
        self._stock.prepare(number * train.top_ups)
        first = np.int32(self._first + number * STEPS * train.batch)
        arguments = self._weights(params), state, self._stock.at(number * train.top_ups), first
        return self._program(stretch), replicated(arguments, self._mesh)

    def validate(self, params: Any) -> dict[str, float]:
        weights = jax.device_put(jax.device_get(self._weights(params)))
        return mean_scores([self._measure(weights, mixture) for mixture in self._held_out])

    def _program(self, stretch: int) -> Callable[..., Any]:
        train, key = self._config.train, np.asarray(self._dataset.key(TRAINING))

        def draw(bank: Any, number: Array) -> Any:
            return self._dataset.scene(bank, key, number, train.mixture, train.pieces * stretch)[0]

        if stretch not in self._programs:
            batch = max(train.batch // stretch, 1)
            # More groups than mixtures would leave some empty.
            groups = min(train.groups, max(batch, self._mesh.shape["groups"]))
            groups += -groups % self._mesh.shape["groups"]
            self._programs[stretch] = round_program(
                draw,
                lambda weights, batch: self._losses(*self._estimates(weights, batch), batch),
                self._optimiser,
                self._mesh,
                batch=batch,
                groups=groups,
                clip=train.clip,
            )
        return self._programs[stretch]

    @functools.cached_property
    def _held_out(self) -> list[Any]:
        train = self._config.train
        numbers = range(min(48 * train.batch, _MOST_HELD_OUT))
        return [self._dataset.validation(n, train.mixture, train.pieces).mixture for n in numbers]

    def _scores(self, weights: Any, mixture: Any) -> dict[str, Array]:
        batch = jax.tree.map(lambda each: each[None], mixture)
        clean, estimate = self._estimates(weights, batch, unroll=False)
        audible = scores(clean[0], estimate[0]) if self._config.part != "treble" else {}
        return {"loss": self._losses(clean, estimate, batch)[0], **audible}

    def _estimates(self, weights: Any, batch: Any, unroll: bool = True) -> tuple[Array, Array]:
        """The targets, and what the model makes of the mixtures."""
        enrolments: list[Any] = [batch.enrolment] if isinstance(batch, Extraction) else []
        rounded = jax.default_matmul_precision("BF16_BF16_F32")
        with rounded if self._config.train.bfloat16 else contextlib.nullcontext():
            if self._apply:
                return batch.clean, self._apply(weights, batch.noisy, *enrolments)
            enrolment = family.enrol(weights, *enrolments) if enrolments else None
            estimate = family.apply(weights, batch.noisy, enrolment=enrolment, unroll=unroll)
        return family.without_infrasound(weights.config, batch.clean), estimate

    def _losses(self, clean: Array, estimate: Array, batch: Any) -> Array:
        weights = self._config.train.loss
        if self._loss or self._config.part == "treble":
            return jax.vmap(self._loss or high_band_loss)(clean, estimate)
        clean += weights.residual * clean.any(1, keepdims=True) * (batch.noisy - batch.clean)
        if isinstance(batch, Extraction):
            extraction = functools.partial(extraction_loss, config=weights)
            return jax.vmap(extraction)(clean, estimate, batch.overlapped)
        return jax.vmap(functools.partial(speech_loss, config=weights))(clean, estimate)

    def _weights(self, params: Any) -> Any:
        return params if self._apply else getattr(params, self._config.part)

    def _with(self, params: Any, weights: Any) -> Any:
        return weights if self._apply else params._replace(**{self._config.part: weights})


def schedule(train: TrainConfig) -> optax.Schedule:
    """Warm up, hold, and fall in a straight line."""
    steps = train.rounds * STEPS
    warm = min(_WARM_STEPS, steps // 10)
    falling = min(round(train.decay * steps), steps - warm)
    rise = optax.linear_schedule(train.rate / warm, train.rate, warm)
    fall = optax.linear_schedule(train.rate, train.rate * train.last_rate, falling)
    return optax.join_schedules([rise, fall], [steps - falling])


def muon(train: TrainConfig) -> optax.GradientTransformation:
    """Muon on `schedule`, after clipping the gradient."""

    def matrices(weights: Any) -> Any:
        """Muon takes the last two axes of every array but the biases, which are left to Adam."""
        axes = optax.contrib.MuonDimensionNumbers(-2, -1)
        return jax.tree.map_with_path(
            lambda path, _: None if jax.tree_util.keystr(path).endswith("bias") else axes, weights
        )

    steps = optax.contrib.muon(
        schedule(train),
        beta=0.93,
        weight_decay=train.weight_decay,
        adam_b2=0.99,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=matrices,
    )
    return optax.chain(optax.clip_by_global_norm(train.clip), steps)
