"""Every experiment runs with --quick, in this process, sharing its work with the others."""

import json
import os
import re
from importlib import import_module
from pathlib import Path

import pytest

from experiments.common import runner
from wmjax.methods.table import NAMES as METHODS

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
    stems = {path.stem for path in runner.CONFIGS.glob("*.toml")}
    assert sorted(stems - set(METHODS)) == NAMES  # A method's config is for `wmjax tune`.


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
