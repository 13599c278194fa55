"""The API reference shows each public name, which documents its arguments, shapes and result."""

import dataclasses
import inspect
import pkgutil
import re
from pathlib import Path
from typing import NamedTuple

import pytest

import wmjax
import wmjax.metrics

PAGES = (Path(__file__).parent.parent / "docs" / "reference").glob("*.md")
SHOWN = [
    name
    for page in sorted(PAGES)
    for name in re.findall(r"(?m)^::: (\S+)", page.read_text(encoding="utf-8"))
]
PUBLIC = [f"wmjax.{name}" for name in wmjax.__all__ if name != "metrics"]
PUBLIC += [f"wmjax.metrics.{name}" for name in wmjax.metrics.__all__]
WITH_AXES = re.compile(r"(Float|Complex|Int|Bool)\[[\w.]+, '[^']")
SHAPE = re.compile(r"shape|as long as")


def listed(doc, *sections):
    """The names under the headings of a Google-style docstring."""
    bodies = re.findall(rf"(?m)^(?:{'|'.join(sections)}):\n((?:    .*\n?)+)", doc)
    return set(re.findall(r"(?m)^    \**(\w+)(?: \(.*?\))?: \S", "\n".join(bodies)))


def function_faults(function):
    doc, signature = inspect.getdoc(function) or "", inspect.signature(function)
    if not doc:
        yield "no docstring"
    for name in sorted(listed(doc, "Args") ^ (signature.parameters.keys() - {"self", "cls"})):
        yield f"Args and the signature differ in {name}"
    if signature.return_annotation != "None" and not re.search(r"(?m)^(Returns|Yields):$", doc):
        yield "no result"
    hints = [signature.return_annotation, *(p.annotation for p in signature.parameters.values())]
    if any(WITH_AXES.search(str(hint)) for hint in hints) and not SHAPE.search(doc):
        yield "no shapes"


def class_faults(kind):
    doc = inspect.getdoc(kind) or ""
    fields = set(getattr(kind, "_fields", ()))
    if dataclasses.is_dataclass(kind):
        fields = {field.name for field in dataclasses.fields(kind)}
    elif inspect.isfunction(vars(kind).get("__init__")):
        fields = inspect.signature(kind).parameters.keys()
    for name in sorted(fields - listed(doc, "Args", "Attributes")):
        yield f"nothing on {name}"
    for name, member in vars(kind).items():
        if name in fields or (name.startswith("_") and name != "__call__"):
            continue
        if isinstance(member, property) and not member.__doc__:
            yield f"{name}: no docstring"
        elif inspect.isroutine(member):
            yield from (f"{name}: {fault}" for fault in function_faults(getattr(kind, name)))


def faults(thing):
    if inspect.isclass(thing):
        return list(class_faults(thing))
    return list(function_faults(thing)) if callable(thing) else []


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    assert not faults(pkgutil.resolve_name(name.replace(".", ":", 1)))


def test_the_reference_shows_every_public_name():
    # A function that has its module's name is shown by its full path.
    shown = {re.sub(r"\.(\w+)\.\1$", r".\1", name) for name in SHOWN}
    assert not set(PUBLIC) - shown


def test_a_docstring_that_leaves_things_out_is_caught():
    def scale(audio: "Float[Array, ' samples']", gain: "float") -> "float":  # noqa: F821
        """Scale audio.

        Args:
            audio: Samples.
            factor: No such argument.
        """

    class Pair(NamedTuple):
        """Two things.

        Attributes:
            first: One of them.
        """

        first: int
        second: int

    assert faults(scale) == [
        "Args and the signature differ in factor",
        "Args and the signature differ in gain",
        "no result",
        "no shapes",
    ]
    assert faults(Pair) == ["nothing on second"]
