"""The table of methods."""

from __future__ import annotations

from importlib import import_module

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
    """Look a method up by name. None is the default, and a `Method` stands for itself."""
    if isinstance(method, Method):
        return method
    name = DEFAULT if method is None else method
    if name not in _HOMES:
        raise InputError(f"no method is called {name!r}; choose from {', '.join(ALL_NAMES)}")
    module, attribute = _HOMES[name].split(":")
    return getattr(import_module(f"wmjax.methods.{module}"), attribute)
