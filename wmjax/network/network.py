"""From a noisy spectrum to an enhanced one: a gain on each subband, after a deep filter."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from wmjax.network import layers
from wmjax.network.config import ModelConfig, high_pass
from wmjax.network.features import FEATURES, aligned, spectral_features
from wmjax.network.layers import Block, Dense, Weights, product
from wmjax.network.retrieval import Enrolment, Retrieval, apply_retrieval, init_retrieval
from wmjax.network.timeline import OneFrame, Timeline
from wmjax.signal.stft import istft, stft

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Complex, Float

_TAPS = 3
_SAMPLE_BOTTOM = 80


class Decoder(NamedTuple):
    """A perceptron from the last block and the input's detail to the filter."""

    own: Dense
    skip: Weights
    out: Weights


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Network:
    """A network's weights and configuration. It is a pytree whose leaves are the weights.

    Attributes:
        first: The first input layer.
        second: The second input layer.
        blocks: The weights of all the blocks, stacked on a leading axis.
        last: The output layer.
        decoder: A last perceptron that sees the input again, if the configuration has one.
        config: The `ModelConfig`, which is static.
        retrievals: The layers that attend to a sample of a voice, stacked as `blocks` are, or None.
    """

    first: Dense
    second: Dense
    blocks: Block
    last: Dense
    decoder: Decoder | None
    config: ModelConfig = field(metadata={"static": True})
    retrievals: Retrieval | None = None


def init(config: ModelConfig, seed: int = 0) -> Network:
    """Make a network with random weights. It starts with a gain near one half.

    Args:
        config: The network's frames, widths and depth.
        seed: Chooses the weights.

    Returns:
        A `Network` whose weights are NumPy arrays.
    """
    rng = np.random.default_rng(seed)
    channels, width = config.channels, config.subbands // config.bands
    inputs, outputs = FEATURES * width, (1 + 2 * _TAPS if config.resolved else 1) * width

    def placed(inputs: int, outputs: int) -> Dense:
        """A bias for each band tells the shared weights where in the spectrum they are."""
        return Dense(layers.matrix(rng, inputs, outputs), layers.matrix(rng, config.bands, outputs))

    def stacked(parts: list[Any]) -> Any:
        return jax.tree.map(lambda *each: np.stack(each), *parts) if parts else None

    blocks = [layers.init_block(rng, config) for _ in range(config.blocks)]
    decoder = None
    if hidden := config.decoder:
        skip, out = layers.matrix(rng, inputs, hidden), layers.matrix(rng, hidden, outputs, 0.05)
        decoder = Decoder(placed(channels, hidden), skip, out)
    return Network(
        first=placed(inputs, 2 * channels),
        second=layers.dense(rng, 2 * channels, channels, 1.4),
        blocks=stacked(blocks),
        last=layers.dense(rng, channels, outputs, 0.05),
        decoder=decoder,
        config=config,
        retrievals=stacked([init_retrieval(rng, config) for _ in range(config.retrievals)]),
    )


def apply(
    network: Network,
    audio: Float[Array, "batch samples"],
    frame_mask: Bool[Array, "batch frames"] | None = None,
    *,
    part: Float[Array, "batch samples"] | None = None,
    enrolment: Enrolment | None = None,
    unroll: bool = False,
) -> Float[Array, "batch samples"]:
    """Enhance a batch of audio. It is pure, and differentiable in the weights and the audio.

    Args:
        network: The weights.
        audio: Audio at `network.config.rate` with an RMS near one, of shape `[batch, samples]`.
        frame_mask: False for the frames of `network.config.grid` that are padding, of shape
            `[batch, frames]`. None means that there is no padding.
        part: A component of `audio`, of the same shape. If it is given, the network still listens
            to `audio`, but applies its filter to `part`.
        enrolment: The voice to keep, from `enrol`. Only a network with retrievals takes one.
        unroll: Whether to unroll the blocks, which is slower to compile and faster to train.

    Returns:
        The enhanced audio, of shape `[batch, samples]`.
    """
    config = network.config
    if (enrolment is None) != (network.retrievals is None):
        raise ValueError("a network takes an enrolment if it has retrievals, and only then")
    time, spectrum = _analyse(config, audio, frame_mask)
    outputs = _outputs(time, network, spectrum, unroll, enrolment)
    if part is not None:
        _, spectrum = _analyse(config, part, frame_mask)
    filtered = _deep_filter(time, spectrum, outputs)[max(config.lookahead, 0) :]
    return jax.vmap(lambda each: istft(each, audio.shape[1], config.grid), 1)(filtered)


def enrol(network: Network, sample: Float[Array, "batch samples"]) -> Enrolment:
    """Encode a sample of a voice, with the network's input layers and its first block.

    Args:
        network: A network with retrievals.
        sample: The voice with an RMS near one, of shape `[batch, samples]`.

    Returns:
        The `enrolment` that `apply` takes.
    """
    config = network.config
    time, spectrum = _analyse(config, sample, None)
    if config.sample_top:
        hertz = config.grid.hertz(config.rate)
        spectrum *= (hertz > _SAMPLE_BOTTOM) & (hertz < config.sample_top)
    x = _embed(network, spectral_features(time, spectrum))
    x = layers.apply_block(time, _entries(network.blocks, 0), x)
    return Enrolment(layers.rms_norm(x)[None])


def without_infrasound(
    config: ModelConfig, audio: Float[Array, "*batch samples"]
) -> Float[Array, "*batch samples"]:
    """The network's high-pass on a whole clip, where it is sharp. A frame's bins leak."""
    samples = audio.shape[-1]
    passed = high_pass(np.fft.rfftfreq(samples, 1 / config.rate), config.low_cut)
    return jnp.fft.irfft(jnp.fft.rfft(audio) * passed, samples) if config.low_cut else audio


def init_state(network: Network, batch: int = 1) -> list[Array]:
    """Make the state of a causal network before its first frame.

    Args:
        network: A network whose `lookahead` is zero or more.
        batch: The number of streams that run together.

    Returns:
        The state for `step`, a list of arrays of zeros.
    """
    frame = jnp.zeros((batch, network.config.grid.bins), jnp.complex64)
    return jax.tree.map(jnp.zeros_like, jax.eval_shape(step, network, [], frame)[0])


def step(
    network: Network, state: list[Array], frame: Complex[Array, "batch bins"]
) -> tuple[list[Array], Complex[Array, "batch bins"]]:
    """Run a causal network on one frame. Scanned over a spectrum, it gives what `apply` does.

    Args:
        network: A network whose `lookahead` is zero or more.
        state: The result of `init_state`, or of the step before.
        frame: One frame of the STFT on `network.config.grid`, of shape `[batch, bins]`.

    Returns:
        The next state, and the enhanced frame of `lookahead` frames ago, of the same shape.
    """
    if not network.config.causal:
        raise ValueError("only a causal network runs frame by frame")
    time = OneFrame(network.config, len(frame), state)
    filtered = _deep_filter(time, frame[None], _outputs(time, network, frame[None], unroll=True))
    return time.new_state, filtered[0]


def _analyse(config: ModelConfig, audio: Array, frame_mask: Array | None) -> tuple[Timeline, Array]:
    """The spectrum, with frames enough after it for the look-ahead."""
    lag = max(config.lookahead, 0)
    spectrum = jax.vmap(lambda each: stft(each, config.grid), out_axes=1)(audio)
    mask = jnp.ones(spectrum.shape[:2], bool) if frame_mask is None else frame_mask.T
    time = Timeline(config, jnp.pad(mask, [(lag, 0), (0, 0)], constant_values=True))
    return time, jnp.pad(spectrum, [(0, lag), (0, 0), (0, 0)])


def _embed(network: Network, features: Array) -> Array:
    return network.second(jax.nn.relu(network.first(features)))


def _entries(stack: Any, index: int | slice) -> Any:
    return jax.tree.map(lambda each: each[index], stack)


def _through(layer: Callable[[Any, Array], Array], stack: Any, x: Array, unroll: bool) -> Array:
    """Apply `layer` with each entry of a stack of weights in turn."""
    if not unroll:
        return jax.lax.scan(lambda x, weights: (layer(weights, x), None), x, stack)[0]
    for index in range(len(jax.tree.leaves(stack)[0])):
        x = layer(_entries(stack, index), x)
    return x


def _outputs(
    time: Timeline,
    network: Network,
    spectrum: Complex[Array, "frames batch bins"],
    unroll: bool,
    enrolment: Enrolment | None = None,
) -> Float[Array, "frames batch bands outputs"]:
    features = spectral_features(time, spectrum)
    x, blocks, count = _embed(network, features), network.blocks, network.config.retrievals
    if enrolment is not None:

        def block_and_retrieval(weights: tuple[Block, Retrieval], x: Array) -> Array:
            x = layers.apply_block(time, weights[0], x)
            return apply_retrieval(weights[1], x, time.frame_mask, enrolment, time.config.segment)

        early, blocks = (_entries(blocks, each) for each in (slice(count), slice(count, None)))
        x = _through(block_and_retrieval, (early, network.retrievals), x, unroll)
    x = layers.rms_norm(_through(functools.partial(layers.apply_block, time), blocks, x, unroll))
    if (decoder := network.decoder) is None:
        return network.last(x)
    hidden = jax.nn.relu(decoder.own(x) + product(features, decoder.skip))
    return network.last(x) + product(hidden, decoder.out)


def _deep_filter(
    time: Timeline,
    spectrum: Complex[Array, "frames batch bins"],
    outputs: Float[Array, "frames batch bands outputs"],
) -> Complex[Array, "frames batch bins"]:
    """Add complex multiples of each resolved bin in three frames to it, then apply the gain."""
    config, lag = time.config, max(time.config.lookahead, 0)
    parts = jnp.split(outputs, outputs.shape[-1] * config.bands // config.subbands, -1)
    logits, *taps = (part.reshape(*spectrum.shape[:2], config.subbands) for part in parts)
    filtered = time.delay(spectrum, lag) if lag else spectrum
    if resolved := config.resolved:
        frames = filtered, *(aligned(time, filtered, each) for each in config.neighbours)
        change = sum(
            jax.lax.complex(real, imaginary)[..., :resolved] * frame[..., 1 : resolved + 1]
            for real, imaginary, frame in zip(taps[::2], taps[1::2], frames, strict=True)
        )
        filtered += jnp.pad(change, [(0, 0), (0, 0), (1, config.grid.bins - 1 - resolved)])
    fixed = high_pass(config.grid.hertz(config.rate), config.low_cut)
    return filtered * product(jax.nn.sigmoid(logits), config.to_bins() * fixed)
