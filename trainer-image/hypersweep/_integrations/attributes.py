"""Saves the plain attributes that a script changes while it trains, such as a running sum or its best score so far."""

from __future__ import annotations

import pickle
from collections.abc import Collection, Mapping
from typing import Any

import torch

from hypersweep._elastic.values import is_data, packed, unpacked, version_of

Key = tuple[str, str]


class Attributes:
    """Watches the attributes of some objects. Those that never change are not saved, as the script sets them again."""

    def __init__(self, owners: Mapping[str, object], ignored: Collection[str] = ()) -> None:
        self._owners, self._ignored = owners, ignored
        self._first = {key: version_of(value) for key, value in self._values().items()}

    def include(self, keys: Collection[Key]) -> None:
        """Counts these as changed."""
        for key in keys:
            self._first.pop(key, None)

    def changed(self) -> dict[Key, Any]:
        values = self._values().items()
        return {key: value for key, value in values if key not in self._first or self._first[key] != version_of(value)}

    def state(self) -> dict[Key, bytes]:
        state = {}
        for key, value in self.changed().items():
            if is_data(value):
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
