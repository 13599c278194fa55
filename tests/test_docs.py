"""The Python examples in the README and the docs run, and their links and names lead somewhere."""

import json
import os
import pkgutil
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from wmjax.files.audio import write_audio

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if BLOCK.search(text)])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(PAGES[page]):
        above = "\n" * PAGES[page].count("\n", 0, block.start(1))
        exec(compile(above + block[1], ROOT / page, "exec"), namespace)


@pytest.mark.slow
def test_the_notebook_stores_no_outputs_and_its_tuning_helps():
    import matplotlib

    matplotlib.use("agg")
    notebook = json.loads((ROOT / "examples" / "wide_matching.ipynb").read_text(encoding="utf-8"))
    namespace = {"__name__": "__main__"}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            assert not cell["outputs"]
            exec(compile("".join(cell["source"]), cell["id"], "exec"), namespace)
    assert 0 < abs(namespace["gradient"].lam) < np.inf
    assert namespace["after"] > namespace["before"] + 0.2


@pytest.fixture
def installed(tmp_path):
    """A folder into which pip has put the wheel, built offline from a copy that is then deleted."""
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT / "wmjax", source / "wmjax", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, source)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", "--no-compile", "--target", target]
    subprocess.run([*install, *offline, source], check=True)
    shutil.rmtree(source)
    return target


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="runs the command's script")
def test_the_scoring_page_goes_from_speech_to_a_table_with_the_wheel(tmp_path, installed):
    for folder in ("TRAIN", "TEST"):
        shutil.copytree(installed / "wmjax" / "data" / "speech", tmp_path / folder)
    write_audio(tmp_path / "NOISE/a.wav", np.random.default_rng(0).normal(0, 0.1, 99_999), 16_000)
    # With -S no .pth file is read, so an editable install cannot supply what the wheel lacks.
    command = [sys.executable, "-S", installed / "bin" / "wmjax"]
    paths = os.pathsep.join([str(installed), *site.getsitepackages(), site.getusersitepackages()])
    shorter = {"tune": ["--rounds=1", "--batch=1"], "suite": ["--count=2"]}
    for line in re.findall(r"(?m)^wmjax (.*)", PAGES["docs/scoring.md"].split("\n## ")[0]):
        words = line.split()
        printed = subprocess.check_output(
            [*command, *words, *shorter.get(words[0], [])],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": paths, "PYTHONUTF8": "1"},
            encoding="utf-8",
        )
    for system in ("omlsa", "mine"):
        assert re.search(rf"\| {system} +\| [-+]\d\.\d{{3}} ± \d", printed)
    assert (tmp_path / "scores.csv").exists() and (tmp_path / "scores.html").exists()


def test_links_lead_to_files():
    broken = [
        (page, link)
        for page, text in PAGES.items()
        for link in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", BLOCK.sub("", text))
        if not (ROOT / page).parent.joinpath(link).exists()
    ]
    assert not broken


def missing(names):
    def exists(name):
        try:
            return pkgutil.resolve_name(name) is not None
        except (ImportError, AttributeError):
            return False

    assert len(names) > 20
    return [name for name in names if not exists(name)]


def test_each_equations_functions_exist():
    tables = (
        PAGES["docs/reproduction.md"].split("## From equation to function")[1].split("\n## ")[0]
    )
    names = re.findall(r"`(\w+\.[\w.]+)`", tables)
    assert not missing([re.sub(r"^(?!experiments\.)", "wmjax.", name) for name in names])


def test_dotted_names_exist():
    text = "".join(PAGES.values())
    assert not missing(re.findall(r"(?:`|-m )((?:wmjax|experiments)(?:\.\w+)+)", text))


def test_the_architectures_folders_and_files_exist():
    page = PAGES["docs/architecture.md"]
    folders = set(re.findall(r"`(\w+)/`", page.split("`experiments/`")[0])) - {"wmjax"}
    assert folders == {path.parent.name for path in ROOT.glob("wmjax/*/__init__.py")}
    files = re.findall(r"`(\w+\.py)`", page)
    assert files and all((ROOT / "wmjax" / "search" / name).exists() for name in files)
