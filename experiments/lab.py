"""One run of an experiment: its data, its cached work and its outputs."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import platform
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

import wmjax
from experiments.common.cache import Cache, digest
from experiments.common.sources import Sources
from experiments.common.variants import UNPROCESSED, overridden, swept, variant
from wmjax import metrics
from wmjax.errors import InputError
from wmjax.files.figures import save_figure
from wmjax.files.tables import Row, markdown, write_csv, write_text
from wmjax.metrics.aligned import score_aligned

if TYPE_CHECKING:
    from absl import flags
    from matplotlib.figure import Figure

    from wmjax.datasets.suites import Mixture

System = Callable[[np.ndarray], np.ndarray]

_PACKAGES = {"wmjax", "jax", "jaxlib", "numpy", "optax", "scipy", "soxr", "pesq", "pystoi"}
# These choose where results go and how many there are, never what one of them is.
_NEUTRAL_FLAGS = ("out", "config", "limit")


class Lab(Sources):
    """What an experiment's `run` is given. `flags` holds its flags, and `folder` its outputs."""

    def __init__(self, name: str, options: flags.FlagValues, code: Callable[..., None]) -> None:
        self.name, self._code = name, code
        out = Path(options.out) / "quick" if options.quick else Path(options.out)
        self.folder = out / name
        super().__init__(options, Cache(out / "cache"))
        self._outputs: list[str] = []

    @functools.cached_property
    def methods(self) -> list[str]:
        """`--methods`, each followed by its forms at every point of `--sweep`."""
        return swept(self)

    def params(self, method: str | wmjax.Method) -> Any:
        """Those of `--params` if they are this method's, else its shipped ones; then `--set`."""
        return overridden(self, method)

    def system(
        self, method: str | wmjax.Method, params: Any = None, corpus: wmjax.Corpus | None = None
    ) -> System:
        """A method as a map of 16 kHz audio, whose outputs all experiments share.

        A name may have changes, as in `--methods`. `params` and `corpus` stand in for those that
        it and the flags give. A method is prepared only when an output is missing.
        """
        if method == UNPROCESSED:
            return lambda noisy: noisy
        if isinstance(method, str):
            found, given, changed = variant(self, method)
        else:
            found, given, changed = method, self.params(method), None
        params = given if params is None else params
        corpus = (corpus or changed or self.corpus) if found.prepare else None
        key = _method_digest(found, params, corpus)
        enhancer = functools.cache(lambda: wmjax.Enhancer(found, corpus, params))

        def enhance(noisy: np.ndarray) -> np.ndarray:
            try:
                return enhancer()(noisy.astype(np.float32), wmjax.RATE)
            except FloatingPointError as error:  # Overrides have no bounds.
                name = method if isinstance(method, str) else found.name
                raise InputError(f"{name}: {error}; check its parameters") from error

        return lambda noisy: self._cache.array((key, noisy), lambda: enhance(noisy))

    def observer(
        self, observe: Callable[..., Any], method: wmjax.Method, params: Any, corpus: wmjax.Corpus
    ) -> Callable[[np.ndarray], list[Any]]:
        """Like `system`, but for what goes on inside a method.

        `observe` takes the place of the method's `run`. What it returns for each window of the
        audio is kept as JSON, which all experiments share.
        """
        seen: list[Any] = []

        def listen(settings: Any, params: Any, prepared: Any, clip: wmjax.Clip) -> jax.Array:
            seen.append(observe(settings, params, prepared, clip))
            return clip.audio

        listener = dataclasses.replace(method, run=listen)
        enhancer = functools.cache(lambda: wmjax.Enhancer(listener, corpus, params))
        key = observe, _method_digest(method, params, corpus)

        def compute(noisy: np.ndarray) -> list[Any]:
            seen.clear()
            enhancer()(noisy.astype(np.float32), wmjax.RATE)
            return seen

        return lambda noisy: self._cache.value((key, noisy), lambda: compute(noisy))

    def score(
        self, clean: np.ndarray, estimate: np.ndarray, names: Sequence[str]
    ) -> dict[str, float]:
        """The named metrics as `wmjax evaluate` gives them, each computed once for a pair."""

        def compute(name: str) -> float:
            scores, _ = score_aligned(clean[:, None], estimate[:, None], wmjax.RATE, [name])
            if scores.reasons:
                raise metrics.Unscorable(scores.reasons[name])
            return scores.values[name]

        metrics.check_metrics(names)
        key = digest((score_aligned, clean, estimate))
        return {n: self._cache.value((key, n), functools.partial(compute, n)) for n in names}

    def scores(
        self, system: System, mixtures: Sequence[Mixture], names: Sequence[str], label: str = ""
    ) -> list[dict[str, Any]]:
        """A row for each mixture: its `id`, `noise` and `snr_db`, and the named metrics."""
        from tqdm import tqdm

        rows = []
        for mixture in tqdm(mixtures, label, leave=False, disable=None):
            clean, noisy = mixture.signals()
            try:
                values = self.score(clean, system(noisy), names)
            except metrics.Unscorable as error:
                raise InputError(f"{mixture.id}: {label} has no score: {error}") from error
            rows.append(mixture.label() | values)
        return rows

    def cached(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Any other step, as JSON, computed once for its key under these flags and this code.

        Put the step's signals in `key`. The contents of `--corpus` and `--params` count too.
        """
        return self._cache.value((self._context, key), compute)

    def csv(self, name: str, rows: Sequence[Row]) -> None:
        write_csv(self._output(f"{name}.csv"), [_numeric(row) for row in rows])

    def table(self, name: str, rows: Sequence[Row]) -> None:
        """Write rows as CSV and as Markdown, and print them."""
        self.csv(name, rows)
        write_text(self._output(f"{name}.md"), markdown(rows))
        print(f"{name}\n\n{markdown(rows)}")

    def figure(self, name: str, figure: Figure) -> None:
        save_figure(self._output(f"{name}.png"), figure)

    def write_record(self) -> None:
        installed = {package.name: package.version for package in metadata.distributions()}
        record = {
            "experiment": self.name,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "flags": self.flags.flag_values_dict(),
            "versions": {"python": platform.python_version()}
            | {name: installed.get(name) for name in sorted(_PACKAGES)},
            "devices": [device.device_kind for device in jax.devices()],
            "machine": f"{platform.platform()}, {os.cpu_count()} cores",
            "outputs": self._outputs,
        }
        write_text(self.folder / "record.json", json.dumps(record, indent=2) + "\n")
        print(f"Wrote {self.folder}")

    def _output(self, name: str) -> Path:
        # An earlier run's record must not vouch for the outputs of one that is interrupted.
        (self.folder / "record.json").unlink(missing_ok=True)
        self._outputs.append(name)
        return self.folder / name

    @functools.cached_property
    def _context(self) -> str:
        values = self.flags.flag_values_dict()
        chosen = sorted(item for item in values.items() if item[0] not in _NEUTRAL_FLAGS)
        corpus = self.flags.corpus and _corpus_digest(self.corpus)
        params = self.flags.params and Path(self.flags.params).read_bytes()
        data = Path(wmjax.__file__).parent / "data"
        shipped = [np.fromfile(path, np.uint8) for path in sorted(data.rglob("*.*"))]
        return digest((self._code, chosen, corpus, params, shipped, jax.__version__))


def _method_digest(method: wmjax.Method, params: Any, corpus: wmjax.Corpus | None) -> str:
    code = (wmjax.Enhancer, method.run, method.prepare, jax.__version__, jax.default_backend())
    choices = method.name, method.settings, method.window, params
    return digest((code, choices, _corpus_digest(corpus)))


def _numeric(row: Row) -> Row:
    """Give an interval two columns, which a spreadsheet can read."""
    cells: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, metrics.Interval):
            cells |= {name: value.mean, f"{name} margin": value.margin}
        else:
            cells[name] = value
    return cells


_corpus_digest = functools.lru_cache(maxsize=2)(digest)
