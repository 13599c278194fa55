"""Every experiment runs with --quick, in this process, sharing its work with the others."""

import json
import os
import re
import tomllib
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

from experiments.common import runner

NAMES = sorted(
    path.stem
    for path in Path(runner.__file__).parents[1].glob("*.py")
    if '__name__ == "__main__"' in path.read_text(encoding="utf-8")
)


@pytest.fixture
def out(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "results"


def test_each_experiment_has_a_config():
    def is_recipe(path):
        """Those for `wmjax tune` have a table for each stage."""
        values = tomllib.loads(path.read_text(encoding="utf-8"))
        return any(isinstance(value, dict) and key != "quick" for key, value in values.items())

    paths = runner.CONFIGS.glob("*.toml")
    assert sorted(path.stem for path in paths if not is_recipe(path)) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_the_full_config_passes_the_checks(name, tmp_path):
    experiment, labs = import_module(f"experiments.{name}"), []
    idle = SimpleNamespace(**vars(experiment) | {"run": labs.append})
    runner.launch(idle, [f"--out={tmp_path}"])
    assert [lab.name for lab in labs] == [name]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("word_")])
def test_quick(name, out):
    runner.launch(import_module(f"experiments.{name}"), ["--quick", f"--out={out}"])
    folder = out / "quick" / name
    outputs = json.loads((folder / "record.json").read_text())["outputs"]
    assert outputs
    for output in outputs:
        content = (folder / output).read_bytes()
        if output.endswith(".png"):
            assert content.startswith(b"\x89PNG")
        else:
            assert len(content.splitlines()) > 1
            assert not re.search(rb"\bnan\b", content)
