"""Saves the plain attributes that a script changes while it trains, such as a running sum or its best score so far."""

from __future__ import annotations

import io
import itertools
import numbers
import pickle
from collections import deque
from collections.abc import Collection, Mapping
from typing import Any

import torch

# Of a long collection, its length and this many items are enough to tell that it changed.
_ITEMS_COMPARED = 256
_COLLECTIONS = (list, tuple, set, deque)

Key = tuple[str, str]


class Attributes:
    """What has not changed since this object was made is left out, because the next attempt sets it up again."""

    def __init__(self, owners: Mapping[str, object], ignored: Collection[str] = ()) -> None:
        self._owners, self._ignored = owners, ignored
        self._first = {key: fingerprint(value) for key, value in self._values().items()}

    def include(self, keys: Collection[Key]) -> None:
        """Counts these as changed."""
        for key in keys:
            self._first.pop(key, None)

    def changed(self) -> dict[Key, Any]:
        values = self._values().items()
        return {key: value for key, value in values if key not in self._first or self._first[key] != fingerprint(value)}

    def state(self) -> dict[Key, bytes]:
        state = {}
        for key, value in self.changed().items():
            if _is_plain(value):
                try:
                    state[key] = packed(dict(value) if isinstance(value, dict) else value)
                except (pickle.PicklingError, AttributeError):  # It holds a class that was defined in a function.
                    continue
        return state

    def restore(self, state: dict[Key, bytes], device: torch.device) -> None:
        for (owner, name), content in state.items():
            if owner not in self._owners:
                continue
            value, present = unpacked(content, device), getattr(self._owners[owner], name, None)
            if isinstance(present, dict) and isinstance(value, dict):  # In place, so that a defaultdict stays one.
                present.clear()
                present.update(value)
            else:
                setattr(self._owners[owner], name, value)
        self.include(state)

    def _values(self) -> dict[Key, Any]:
        return {
            (key, name): value
            for key, owner in self._owners.items()
            for name, value in getattr(owner, "__dict__", {}).items()
            if name not in self._ignored
        }


def packed(value: Any) -> bytes:
    """Bytes can be sent to another rank without touching its device."""
    content = io.BytesIO()
    torch.save(value, content)
    return content.getvalue()


def unpacked(content: bytes, device: torch.device) -> Any:
    """Tensors that were on an accelerator go to `device`, and the others stay on the CPU."""

    def place(storage: Any, location: str) -> Any:
        return storage if "cpu" in (location, device.type) else storage.to(device=device)

    return torch.load(io.BytesIO(content), map_location=place, weights_only=False)


def fingerprint(value: Any, depth: int = 4) -> object:
    """Differs from an earlier one if the value was replaced or changed in place. It never waits for a GPU."""
    if isinstance(value, torch.Tensor):
        return _Identity(value), None if value.is_inference() else value._version
    if isinstance(value, (dict, *_COLLECTIONS)) and depth:
        items = itertools.islice(value.values() if isinstance(value, dict) else value, _ITEMS_COMPARED)
        return len(value), [fingerprint(each, depth - 1) for each in items]
    if _is_array(value):
        return _Identity(value), value.flat[:_ITEMS_COMPARED].tobytes()
    return [value] if isinstance(value, (numbers.Number, str)) else _Identity(value)


class _Identity:
    """Unlike `id`, it keeps the object alive, so that no later one can be mistaken for it."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._value is self._value

    def __hash__(self) -> int:
        return id(self._value)


def _is_array(value: Any) -> bool:
    return type(value).__module__ == "numpy" and hasattr(value, "flat")


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    if isinstance(value, _COLLECTIONS):
        return all(map(_is_plain, value))
    return value is None or type(value) is torch.Tensor or isinstance(value, (numbers.Number, str)) or _is_array(value)
