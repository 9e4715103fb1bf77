"""Records which of the sweep's parameters a script reads, so that a parameter that it ignores is noticed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from hypersweep._trial.params import Params


class Reads:
    """Calls `on_read` for each parameter when it is first read. If in doubt, a parameter counts as read."""

    def __init__(self, names: Iterable[str], on_read: Callable[[list[str]], None]) -> None:
        self.unread = set(names)
        self.asked: dict[str, Any] = {}
        """Each name that was looked up, with its value, or None if it had none."""
        self.defaults = Params()
        self.script = ""
        """The file that called `hypersweep.trial()`."""
        self._on_read = on_read
        self._unopened: set[str] = set()

    def watch(self, values: Mapping[str, Any], prefix: str = "") -> Params:
        if not self.is_unread_under(prefix):
            return Params(values)
        self._unopened.add(prefix)
        if yaml := sys.modules.get("yaml"):
            # PyYAML's safe dumper takes no subclass of dict unless it is told of it.
            yaml.SafeDumper.add_representer(_Watched, yaml.SafeDumper.represent_dict)
        return _Watched(values, self, prefix)

    def is_unread_under(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self.unread)

    def look_up(self, prefix: str, key: str, value: Any) -> None:
        name = prefix + key
        if name not in self.asked:
            self.asked[name] = value
            self._unopened.discard(prefix)
            self._read({each for each in self.unread if f"{name}.".startswith(f"{each}.")})

    def read_all(self, prefix: str) -> None:
        self._read({name for name in self.unread if name.startswith(prefix)})

    def count_unopened_as_read(self) -> None:
        """The script may have passed a whole dictionary to compiled code, whose reads cannot be seen."""
        while self._unopened:
            self.read_all(self._unopened.pop())

    def _read(self, names: set[str]) -> None:
        if names:
            self.unread -= names
            self._on_read(sorted(names))


class _Watched(Params):
    """Because `__iter__` is overridden, `dict(params)` and `**params` go through these methods too."""

    def __init__(self, values: Any = (), reads: Reads | None = None, prefix: str = "", /, **more: Any) -> None:
        # Libraries copy a dictionary by calling its type as they would call `dict`.
        super().__init__(values, **more)
        self._reads, self._prefix = reads or Reads((), print), prefix

    def __getitem__(self, key: str) -> Any:
        reads, value = self._reads, None
        if not reads.unread or not isinstance(key, str):
            return super().__getitem__(key)
        try:
            value = super().__getitem__(key)
        finally:
            reads.look_up(self._prefix, key, value)
        if type(value) is dict and reads.is_unread_under(prefix := f"{self._prefix}{key}."):
            if dict.__contains__(self, key):
                value = self[key] = reads.watch(value, prefix)
            else:
                reads.read_all(prefix)
        return value

    def pop(self, key: str, *default: Any) -> Any:
        self.get(key)
        return super().pop(key, *default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        self.get(key)
        return super().setdefault(key, default)

    def popitem(self) -> tuple[str, Any]:
        return dict.popitem(self._read_all())

    def __iter__(self) -> Iterator[str]:
        return dict.__iter__(self._read_all())

    def keys(self) -> Any:
        return dict.keys(self._read_all())

    def values(self) -> Any:
        return dict.values(self._read_all())

    def items(self) -> Any:
        return dict.items(self._read_all())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict if self._prefix else Params, (dict(self),)

    def _read_all(self) -> _Watched:
        self._reads.read_all(self._prefix)
        for key, value in dict.items(self):
            if isinstance(value, _Watched):
                self[key] = dict(value)  # Some consumers take only plain dictionaries.
        return self
