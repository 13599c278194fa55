"""The Python examples in the README and the docs run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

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


def test_links_lead_to_files():
    broken = [
        (page, link)
        for page, text in PAGES.items()
        for link in re.findall(r"\]\(([\w./-]+\.\w+)[#)]", BLOCK.sub("", text))
        if not (ROOT / page).parent.joinpath(link).exists()
    ]
    assert not broken
