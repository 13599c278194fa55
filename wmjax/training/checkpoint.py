"""The checkpoint from which an interrupted `wmjax tune` goes on."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from wmjax.errors import InputError
from wmjax.files.arrays import load_arrays, save_arrays
from wmjax.methods.params import named_leaves
from wmjax.training.loop import Point, Progress, Stage

_FORMAT: dict[str, Any] = {"kind": "checkpoint", "version": 1}


def save_checkpoint(path: Path, progress: Progress, run: dict[str, Any]) -> None:
    """`run` is JSON that tells this run from any other."""
    arrays = named_leaves((progress.params, progress.state))
    save_arrays(path, arrays, metadata={"run": run, "curve": progress.curve}, **_FORMAT)


def load_checkpoint(
    path: Path, stages: Sequence[Stage], params: Any, run: dict[str, Any]
) -> Progress:
    """Read the progress of `run` through `stages`; `params` gives the structure."""
    arrays, metadata, _ = load_arrays(path, **_FORMAT)
    stored = metadata["run"]
    if changed := [name for name in run | stored if not _agrees(stored.get(name), run.get(name))]:
        raise InputError(f"{path}: is of a run that differs in {', '.join(changed)}")
    curve = tuple(Point(*point) for point in metadata["curve"])
    like = params, None
    for stage in stages[: curve[-1].stage + 1]:
        like = stage.start(like[0])
    if arrays.keys() != named_leaves(like).keys():
        raise InputError(f"{path}: is of another release of wmjax")
    leaves = [np.array(arrays[name]) for name in named_leaves(like)]
    params, state = jax.tree.unflatten(jax.tree.structure(like), leaves)
    return Progress(params, state, curve)


def _agrees(stored: Any, value: Any) -> bool:
    """Whether two JSON values are equal, but for settings that are newer than the stored one."""
    if isinstance(stored, dict) and isinstance(value, dict):
        return all(_agrees(each, value.get(name)) for name, each in stored.items())
    if isinstance(stored, list) and isinstance(value, list):
        return len(stored) == len(value) and all(map(_agrees, stored, value))
    return stored == value
