"""List flags whose items are checked as they are parsed, from a config or the command line."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import Any

from absl import flags


class ListFlag(flags.Flag):
    """A comma-separated list. `item` converts each word, or raises ValueError.

    One that `adds` may also be given several times; otherwise the last time counts.
    """

    def __init__(
        self,
        name: str,
        default: Any,
        description: str,
        item: Callable[[str], Any],
        *,
        adds: bool = False,
    ) -> None:
        serializer = flags.CsvListSerializer(",")
        super().__init__(_Items(item=item), serializer, name, default, description)
        self._adds = adds

    def parse(self, argument: Any) -> None:
        earlier = list(self.value or ()) if self._adds and self.present else []
        super().parse(argument)
        self.value = [*earlier, *(self.value or ())]


class _Items(flags.ListParser):
    def __init__(self, item: Callable[[str], Any]) -> None:
        super().__init__()
        self._item = item

    def parse(self, argument: Any) -> list[Any]:
        words = super().parse(argument if isinstance(argument, list) else str(argument))
        return [self._item(str(word)) for word in words]


def define_names(
    options: flags.FlagValues, name: str, default: Any, description: str, known: Collection[str]
) -> None:
    """A list of names, each among `known`."""
    choices = ", ".join(known)

    def item(word: str) -> str:
        if word not in known:
            raise ValueError(f"{word!r} is none of {choices}")
        return word

    flags.DEFINE_flag(ListFlag(name, default, f"{description} Any of: {choices}.", item), options)


def define_numbers(
    options: flags.FlagValues,
    name: str,
    default: Any,
    description: str,
    *,
    least: float = -math.inf,
    kind: type = float,
    adds: bool = False,
) -> None:
    """A list of finite numbers."""

    def item(word: str) -> float:
        if not math.isfinite(value := kind(word)):
            raise ValueError(f"{word} is not finite")
        if value < least:
            raise ValueError(f"{word} is less than {least:g}")
        return value

    flags.DEFINE_flag(ListFlag(name, default, description, item, adds=adds), options)
