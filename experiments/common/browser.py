"""The example page, served on loopback and opened in headless Chromium."""

from __future__ import annotations

import functools
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.sync_api import Browser

EXAMPLE = Path(__file__).parents[2] / "examples" / "web"


def missing() -> list[str]:
    """What the page needs in order to be driven, and this machine lacks."""
    programs = [name for name in ("chromium", "npm") if not shutil.which(name)]
    return programs if find_spec("playwright") else [*programs, "playwright"]


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Install the page and its library in `folder`, and yield its address. It has no model yet."""
    local = shutil.ignore_patterns("node_modules", "*.onnx")
    shutil.copytree(EXAMPLE, folder, ignore=local, dirs_exist_ok=True)
    install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
    subprocess.run([str(shutil.which("npm")), *install], cwd=folder, check=True)
    handler = functools.partial(_Quiet, directory=str(folder))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def chromium(*flags: str) -> Iterator[Browser]:
    """The system's own Chromium, started with these flags too."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path, words = shutil.which("chromium"), ["--disable-gpu", *flags]
        with playwright.chromium.launch(executable_path=path, args=words) as browser:
            yield browser
