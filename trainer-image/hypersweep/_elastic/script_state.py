"""Saves what the script's loop changes but did not give to `Elastic`: a scheduler, a second optimizer, a counter."""

from __future__ import annotations

import argparse
import contextlib
import functools
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.utils.data import Dataset

from hypersweep._elastic import values
from hypersweep._elastic.script import Script, set_variable

_DEPTH, _MOST_ITEMS = 4, 256


@dataclass(frozen=True)
class _Place:
    """A variable, or an attribute or item inside one. Its name is the same in every attempt."""

    name: str
    value: Any
    assign: Callable[[Any], object] | None


class ScriptState:
    """Records the script's variables when its loop begins, and later saves those that have changed.

    That is enough, because anything that one step leaves for the next is normally made before the loop.
    """

    def __init__(self, script: Script, model: nn.Module, given: Iterable[object]) -> None:
        self._script, self._model = script, model
        self._given = {id(each) for each in given}
        self._frames: list[types.FrameType] = []
        self._objects: dict[str, Any] = {}
        """Whatever has a state_dict."""
        self._before: dict[str, tuple[int, Any]] = {}
        """The identity and the fingerprint of each network and plain value, before the loop."""

    @property
    def objects(self) -> list[Any]:
        return list(self._objects.values())

    def record(self, *, variables: bool) -> None:
        """Notes what exists now. Use `variables=False` if the loop has begun, and plain values may have changed."""
        self._frames, self._objects = self._script.frames(), {}
        for place in self._places():
            if _has_state(place.value):
                self._objects[place.name] = place.value
                if isinstance(place.value, nn.Module) and place.name not in self._before:
                    self._before[place.name] = id(place.value), _fingerprint_of_network(place.value)
            elif variables:
                with contextlib.suppress(values.NotData):
                    self._before[place.name] = id(place.value), values.fingerprint(place.value)

    def replaced(self) -> str | None:
        """The name of an optimizer or scheduler that the loop made, which a new attempt would not have."""
        known = {id(each) for each in self._objects.values()}
        for place in self._places():
            steps = _has_state(place.value) and hasattr(type(place.value), "step")
            if steps and id(place.value) not in known and not isinstance(place.value, nn.Module):
                return place.name.partition(":")[2]
        return None

    def state_dict(self) -> dict[str, tuple[str, bytes]]:
        saved = {}
        objects = [_Place(name, value, None) for name, value in self._objects.items()]
        for place in (*objects, *(each for each in self._places() if each.name not in self._objects)):
            # What cannot be pickled, such as a list of open files, is nothing that training could depend on.
            with contextlib.suppress(Exception):
                if (entry := self._entry(place)) is not None:
                    saved[place.name] = entry[0], values.packed(entry[1])
        return saved

    def load(self, saved: dict[str, tuple[str, bytes]], device: torch.device) -> None:
        for place in list(self._places()) if saved else ():
            if place.name not in saved or (place.name not in self._objects and place.name not in self._before):
                continue
            how, content = saved[place.name]
            value = values.unpacked(content, device)
            if how == "state":
                _with_state(place.value).load_state_dict(value)
            elif (how == "assigned" or not values.put_back(place.value, value)) and place.assign is not None:
                place.assign(value)

    def _entry(self, place: _Place) -> tuple[str, Any] | None:
        value = place.value
        if place.name in self._objects:
            frozen = isinstance(value, nn.Module) and self._before[place.name][1] == _fingerprint_of_network(value)
            return None if frozen else ("state", _with_state(value).state_dict())
        if place.name not in self._before:
            return None
        identity, before = self._before[place.name]
        if isinstance(value, nn.Module):  # As in `best = copy.deepcopy(model)`.
            return "assigned", value
        if values.fingerprint(value) == before:
            return None
        return "changed" if id(value) == identity else "assigned", value

    def _places(self) -> Iterator[_Place]:
        seen = {*self._given, *map(id, self._model.modules()), *map(id, self._model.parameters())}
        for frame in reversed(self._frames):
            module, function = frame.f_globals.get("__name__"), frame.f_code.co_name
            scopes: list[Any] = [(module, frame.f_globals, frame.f_globals.__setitem__)]
            if function != "<module>":
                scopes.append((f"{module}.{function}", frame.f_locals, functools.partial(set_variable, frame)))
            for scope, names, assign in scopes:
                for name, value in list(names.items()) if id(names) not in seen else ():
                    if not name.startswith("__"):
                        place = _Place(f"{scope}:{name}", value, functools.partial(assign, name))
                        yield from self._under(place, seen, 0)
            seen.add(id(frame.f_globals))
        # A loop may also change a layer's settings, such as a dropout rate, or unfreeze it.
        for path, layer in self._model.named_modules():
            for name, value in list(vars(layer).items()):
                if values.is_scalar(value):
                    yield _Place(f"model:{path}.{name}", value, functools.partial(setattr, layer, name))
        for path, parameter in self._model.named_parameters():
            yield _Place(f"model:{path}.requires_grad", parameter.requires_grad, parameter.requires_grad_)

    def _under(self, place: _Place, seen: set[int], depth: int) -> Iterator[_Place]:
        value = place.value
        if id(value) in seen or depth > _DEPTH:
            return
        if _has_state(value):
            seen.add(id(value))
            if not self._wraps_model(value):
                yield place
        elif (inner := self._inside(place)) is None:
            yield place
        else:
            seen.add(id(value))
            for each in inner:
                yield from self._under(each, seen, depth + 1)

    def _inside(self, place: _Place) -> list[_Place] | None:
        """The parts of an object of the script, or of a container of objects. Plain data is taken whole."""
        value, kind = place.value, type(place.value)
        if kind in (argparse.Namespace, types.SimpleNamespace) or self._script.defines(kind):
            return [
                _Place(f"{place.name}.{name}", each, functools.partial(vars(value).__setitem__, name))
                for name, each in getattr(value, "__dict__", {}).items()
                # A data set's other attributes are its samples, or a cache of them.
                if values.is_scalar(each) or values.RandomGenerator.fits(each) or not isinstance(value, Dataset)
            ]
        if kind not in (list, tuple, *values.MAPPINGS) or len(value) > _MOST_ITEMS:
            return None
        items = list(value.items() if kind in values.MAPPINGS else enumerate(value))
        if not any(_has_state(each) or self._script.defines(type(each)) for _, each in items):
            return None
        return [
            _Place(f"{place.name}[{key!r}]", each, None if kind is tuple else functools.partial(value.__setitem__, key))
            for key, each in items
        ]

    def _wraps_model(self, value: Any) -> bool:
        """As DDP and torch.compile do, with nothing of their own to save."""
        return isinstance(value, nn.Module) and list(value.children()) == [self._model] and not value._parameters


def _has_state(value: Any) -> bool:
    kind = type(value)
    return (hasattr(kind, "state_dict") and hasattr(kind, "load_state_dict")) or values.RandomGenerator.fits(value)


def _with_state(value: Any) -> Any:
    return values.RandomGenerator(value) if values.RandomGenerator.fits(value) else value


def _fingerprint_of_network(network: nn.Module) -> Any:
    return [values.fingerprint(each) for each in (*network.parameters(), *network.buffers())]
