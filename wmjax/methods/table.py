"""The table of methods."""

from __future__ import annotations

import sys
import traceback
from importlib import import_module
from pathlib import Path

from wmjax.errors import InputError
from wmjax.methods.method import Method

DEFAULT = "learned"
NETWORK_NAMES = ("learned", "live", "voice")
"""The methods that are trained by a recipe."""
LIVE_NAMES = ("live", "omlsa", "mask2d")
"""The methods that run on a stream. The first is the default there."""

# Each name's module and attribute. A module is imported when its method is asked for.
_HOMES = {
    "wide": "wide:WIDE",
    "wide-2017": "published:WIDE_2017",
    "fsc": "published:FSC",
    "segment": "published:SEGMENT",
    "mask2d": "masks:MASK2D",
    "mask2d-2015": "masks:MASK2D_2015",
    "cshmm": "masks:CSHMM",
    "imcra": "masks:IMCRA",
    "logmmse": "classic:LOGMMSE",
    "omlsa": "classic:OMLSA",
    "wiener": "classic:WIENER",
    "klt": "classic:KLT",
    "lms": "lms:LMS",
    "fused": "fused:FUSED",
    "learned": "learned:LEARNED",
    "live": "live:LIVE",
}
NAMES = tuple(_HOMES)
"""The methods that need only the recording."""
_HOMES["voice"] = "voice:VOICE"
ALL_NAMES = tuple(_HOMES)


def find_method(method: str | Method | None = None) -> Method:
    """Look a method up by its name.

    Args:
        method: The name of a built-in method, or `module:ATTRIBUTE` for a `Method` of one's own.
            That form imports the module and so runs its code: never pass on a name from a
            source that you do not trust. None is the default, and a `Method` stands for itself.

    Returns:
        The `Method`.
    """
    if isinstance(method, Method):
        return method
    name = DEFAULT if method is None else method
    if name in _HOMES:
        module, attribute = _HOMES[name].split(":")
        return getattr(import_module(f"wmjax.methods.{module}"), attribute)
    if ":" in name:
        return _import_method(name)
    raise InputError(
        f"no method is called {name!r}; choose from {', '.join(ALL_NAMES)}, "
        "or name one of your own as module:ATTRIBUTE"
    )


def _import_method(name: str) -> Method:
    """The current folder is searched last, so that no file there can hide a package."""
    home, _, attribute = name.rpartition(":")
    if home.endswith(".py") or not all(map(str.isidentifier, [*home.split("."), attribute])):
        raise InputError(f"{name}: expected module:ATTRIBUTE, such as mine:METHOD for mine.py")
    sys.path.append(folder := str(Path.cwd()))
    try:
        module = import_module(home)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" ({at.filename}, line {at.lineno})" for at in frames if at.name == "<module>"]
        cause = f"{type(error).__name__}: {error}{''.join(lines[:1])}"
        raise InputError(f"{name}: cannot be imported: {cause}") from error
    finally:
        del sys.path[-1 - sys.path[::-1].index(folder)]
    if not isinstance(found := getattr(module, attribute, None), Method):
        raise InputError(f"{name}: {module} has no wmjax.Method called {attribute}")
    return found
