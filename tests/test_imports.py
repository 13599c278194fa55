"""Imports run one way, and cost nothing until they are needed."""

import subprocess
import sys
from pathlib import Path

from importlinter.cli import lint_imports

import wmjax

ROOT = Path(__file__).parent.parent


def test_imports_run_down_the_layers(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert lint_imports(no_cache=True) == 0


def test_the_package_and_its_help_load_no_numerical_library():
    script = "import sys, wmjax.cli.main as cli; cli.main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert not {"jax", "numpy"} & set(loaded.split())


def test_every_public_name_resolves():
    assert {"enhance", "match", "metrics"} < set(dir(wmjax))
    assert all(getattr(wmjax, name) is not None for name in wmjax.__all__)
