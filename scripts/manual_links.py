"""A hook for MkDocs, which makes the links that leave docs/ work on the site too.

The pages link to files such as `../CHANGELOG.md`, as the repository needs. Each file that is
reached in this way becomes a page under `repository/`, and the links are pointed at that page.
"""

from __future__ import annotations

import json
import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parent.parent
_CODE_OR_LINK = re.compile(r"(?ms)^(`{3,}).*?^\1|\]\((?P<path>[\w./-]+)(?=[#)])")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Rewrite the links of every page, and add a page for each file that they reach."""
    waiting = [(page, f"docs/{page.src_uri}") for page in files.documentation_pages()]
    for page, source in waiting:  # The list grows as files are reached.
        page.content_string, targets = _relinked(page.content_string, source)
        for target in targets:
            if not target.startswith("docs/") and _place(target) not in files.src_uris:
                added = File.generated(config, _place(target), content=_as_markdown(target))
                added.inclusion = InclusionLevel.NOT_IN_NAV
                files.append(added)
                waiting.append((added, target))
    return files


def _place(path: str) -> str:
    """Where a file of the repository lies among the site's sources."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return f"repository/{path.removesuffix('.md')}.md"


def _relinked(text: str, source: str) -> tuple[str, list[str]]:
    """A page with its links as the site needs them, and the files that they name."""
    targets = []

    def replace(found: re.Match[str]) -> str:
        if not found["path"]:
            return found[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), found["path"]))
        if not (ROOT / target).is_file():
            return found[0]  # MkDocs reports it.
        targets.append(target)
        return "](" + posixpath.relpath(_place(target), posixpath.dirname(_place(source)) or ".")

    return _CODE_OR_LINK.sub(replace, text), targets


def _as_markdown(path: str) -> str:
    text, suffix = (ROOT / path).read_text(encoding="utf-8"), Path(path).suffix
    if suffix == ".md":
        return text
    if suffix != ".ipynb":
        return f"# {path}\n\n{_fenced(text, suffix[1:] or 'text')}"
    cells = ((cell["cell_type"], "".join(cell["source"])) for cell in json.loads(text)["cells"])
    return "\n\n".join(_fenced(body, "python") if kind == "code" else body for kind, body in cells)


def _fenced(code: str, language: str) -> str:
    return f"````{language}\n{code.rstrip()}\n````"
