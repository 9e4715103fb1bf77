"""Reads another tool's file, so that a wrong type is refused by name and no field is dropped in silence."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from hypersweep_operator.api.base import ManifestError
from hypersweep_operator.api.wording import plain, shown

Json = dict[str, Any]


@dataclass(frozen=True)
class Options:
    """What the user adds to the file, or overrides in it."""

    image: str | None = None
    name: str | None = None
    program: str | None = None
    metric: str | None = None
    direction: str | None = None
    trials: int | None = None
    total: int | None = None
    step_name: str | None = None


class Source:
    """A mapping that remembers which of its keys were read."""

    def __init__(self, data: Any, path: str, warnings: list[str]) -> None:
        self.path = path
        self.warnings = warnings
        if not isinstance(data, dict):
            self.refuse("", f"is {shown(data)}, but must be a mapping.")
        self.data: Json = data
        self._read: set[str] = set()
        self._children: list[Source] = []

    def __contains__(self, key: str) -> bool:
        return self.data.get(key) is not None

    def get(self, key: str) -> Any:
        self._read.add(key)
        return self.data.get(key)

    def ignore(self, *keys: str) -> None:
        """For keys that have no effect on a sweep."""
        self._read.update(keys)

    def require(self, *keys: str) -> None:
        for key in keys:
            if key not in self:
                self.refuse(key, "is missing: add it.")

    def text(self, key: str, default: str = "") -> str:
        value = self.get(key)
        if isinstance(value, list | dict):
            self.refuse(key, f"is {shown(value)}, but must be text.")
        return default if value is None else str(value)

    def number(self, key: str, default: float | None = None) -> float:
        """An int or a float, as written, in quotes or not. Without a default, the key is required."""
        if (value := self.get(key)) is None and default is not None:
            return default
        self.require(key)
        number = math.nan
        with suppress(ValueError):
            number = float(str(value))
            number = int(str(value)) if abs(number) < 2**63 else number
        if not math.isfinite(number):
            self.refuse(key, f"is {shown(value)}, but must be a number.")
        return number

    def count(self, key: str, default: int | None = None) -> int:
        number = self.number(key, default)
        if number != int(number) or number < 0:
            self.refuse(key, f"is {number:g}, but must be a whole number, 0 or more.")
        return int(number)

    def items(self, key: str) -> list[Any]:
        value = self.get(key)
        if value is not None and not isinstance(value, list):
            self.refuse(key, f"is {shown(value)}, but must be a list.")
        return value or []

    def section(self, key: str) -> "Source":
        value = self.get(key)
        return self._child({} if value is None else value, self._at(key))

    def sections(self, key: str) -> list["Source"]:
        return [self._child(item, f"{self._at(key)}[{index}]") for index, item in enumerate(self.items(key))]

    def settings(self, key: str) -> "Source":
        """A list of names and values, as one mapping."""
        return self._child({each.text("name"): each.get("value") for each in self.sections(key)}, self._at(key))

    def warn(self, key: str, text: str) -> None:
        self.warnings.append(f"{self._at(key)} {plain(text, 600)}")

    def refuse(self, key: str, text: str) -> NoReturn:
        raise ManifestError(f"{self._at(key)} {plain(text, 600)}")

    def unread(self) -> Iterator[str]:
        yield from (self._at(key) for key in self.data if key in self and key not in self._read)
        for child in self._children:
            yield from child.unread()

    def _at(self, key: str) -> str:
        return ".".join(filter(None, (self.path, plain(key))))

    def _child(self, data: Any, path: str) -> "Source":
        self._children.append(child := Source(data, path, self.warnings))
        return child


def present(**fields: Any) -> Json:
    """The fields that have a value, which keeps the manifest short."""
    return {key: value for key, value in fields.items() if value not in (None, "", {})}
