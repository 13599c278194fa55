"""What a method is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from wmjax.signal.clip import SHORTEST

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Array, Complex, Float

    from wmjax.corpus.corpus import Corpus
    from wmjax.signal.clip import Clip
    from wmjax.signal.stft import Grid

WINDOW = 4 * SHORTEST
"""The most that a method sees at once, unless it asks for more: about 12 s at 16 kHz."""

Settings = TypeVar("Settings")
Params = TypeVar("Params")


def _nothing() -> Any:
    return None


@dataclass(frozen=True)
class Tuning(Generic[Settings, Params]):
    """A method cut in two, so that `wmjax tune` can alternate search and gradient steps.

    Attributes:
        observe: `observe(settings, params, prepared, clip, barred_speaker)` does the discrete
            work and returns a pytree of evidence. The speaker, whose sentences it must not
            use, is an index into `sorted(set(corpus.speakers))`, or -1 for none.
        render: `render(settings, params, evidence)` returns audio, differentiably in `params`.
        bounds: Two pytrees like the parameters: each one's lowest and highest value.
        refresh: `refresh(settings, params, prepared)` does again only the part of `prepare` that
            new parameters have outdated. Without it, `prepare` runs in every round.
        index: `index(settings, prepared)` returns a pytree that serves all parameters, and that
            `observe` takes in place of `prepared` under `jit`. A round's searches are then one
            compiled batch. Without it, or if it returns None, `observe` is called outside `jit`
            for each mixture.
    """

    observe: Callable[[Settings, Params, Any, Clip, Any], Any]
    render: Callable[[Settings, Params, Any], Float[Array, " samples"]]
    bounds: tuple[Params, Params]
    refresh: Callable[[Settings, Params, Any], Any] | None = None
    index: Callable[[Settings, Any], Any] | None = None


@dataclass(frozen=True)
class Causal(Generic[Settings, Params]):
    """A method one frame at a time, so that it can run live. Its input comes at any level.

    Attributes:
        grid: `grid(settings, params)` gives its frames, at 16 kHz.
        init: `init(settings, params)` returns the state before the first frame, a pytree.
        step: `step(settings, params, state, spectrum)` returns the next state, and the same
            frame enhanced. It is pure.
    """

    grid: Callable[[Settings, Params], Grid]
    init: Callable[[Settings, Params], Any]
    step: Callable[[Settings, Params, Any, Array], tuple[Any, Complex[Array, " bins"]]]


@dataclass(frozen=True)
class Method(Generic[Settings, Params]):
    """A map from 16 kHz mono to 16 kHz mono. `wmjax.enhance` owns everything around it.

    Attributes:
        name: What `--method` calls it.
        summary: One line for `--help`.
        run: `run(settings, params, prepared, clip)` returns audio as long as `clip.audio`,
            which arrives with an RMS of one (but see `speech_level`). Silence must give silence.
            It is compiled by its author, and must compile nothing when called again on the same
            shapes.
        settings: Static choices, hashable; a frozen dataclass where there are any.
        params: Returns the shipped tunable parameters, a pytree.
        prepare: `prepare(settings, params, corpus)` does the work that all inputs share. A
            method without it needs no corpus, and its `prepared` is None.
        tuning: What `wmjax tune` needs, for a method that can be tuned.
        window: A recording over 12.3 s goes through in windows of at most this many samples at
            16 kHz. They overlap by a second, so it must be two seconds or more. With zero, a
            recording is not cut: it goes through `causal`, exactly as a stream does.
        treble: `treble(params, clip, part)` enhances the band above 8 kHz. The clip is at 48 kHz
            and already enhanced below; `part` is its band above, and comes back filtered. For
            a method without it, that band follows the gain of the octave below.
        causal: What `wmjax.Stream` needs, for a method that can run live.
        enrol: `enrol(params, pieces)` encodes a sample of the voice to keep, which comes in rows
            of 3 s with an RMS of one. `run` gets the result as `prepared`.
        speech_level: The method judges a sound by its level against the recording's speech. A
            window that is much quieter than the speech around it then arrives with an RMS below
            one, and steps in level are left as they are.
        match: `match(settings, params, prepared, clip)` returns the `Match` that `wmjax match`
            shows, for a method that finds a chain of corpus segments.
    """

    name: str
    summary: str
    run: Callable[[Settings, Params, Any, Clip], Float[Array, " samples"]]
    settings: Settings = None  # type: ignore[assignment]
    params: Callable[[], Params] = _nothing
    prepare: Callable[[Settings, Params, Corpus], Any] | None = None
    tuning: Tuning[Settings, Params] | None = None
    window: int = WINDOW
    treble: Callable[[Params, Clip, Array], Float[Array, " samples"]] | None = None
    causal: Causal[Settings, Params] | None = None
    enrol: Callable[[Params, np.ndarray], Any] | None = None
    speech_level: bool = False
    match: Callable[[Settings, Params, Any, Clip], Any] | None = None
