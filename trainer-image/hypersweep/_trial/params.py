"""Parameters whose dotted names stand for nesting."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any


def nested(params: Mapping[str, Any]) -> dict[str, Any]:
    """Turns {"model.depth": 3} into {"model": {"depth": 3}}.

    Beside a plain value named `model`, `model.depth` has nowhere to nest, and keeps its whole name.
    """
    return _assign({}, params)


def _assign(tree: dict[str, Any], params: Mapping[str, Any]) -> dict[str, Any]:
    # Short names first, so that `model.depth` refines `model` whatever the order of the keys.
    for name in sorted(params, key=lambda name: name.count(".")):
        *parents, leaf = name.split(".")
        branch = tree
        for parent in parents:
            child = branch.get(parent, {})
            if not isinstance(child, Mapping):
                branch, leaf = tree, name
                break
            branch[parent] = dict(child)
            branch = branch[parent]
        branch[leaf] = copy.copy(params[name]) if isinstance(params[name], dict) else params[name]
    return tree


class Params(dict[str, Any]):
    """A nested dictionary that also takes dotted names: `params["model.depth"]`."""

    @classmethod
    def merged(cls, defaults: Mapping[str, Any], chosen: Mapping[str, Any]) -> Params:
        return cls(_assign(nested(defaults), chosen))

    def __missing__(self, name: str) -> Any:
        value: Any = self
        for part in str(name).split("."):
            # This bypasses the methods of the subclass that records reads.
            level = dict(dict.items(value)) if isinstance(value, dict) else value
            if not isinstance(level, Mapping) or part not in level:
                raise KeyError(
                    f"{name} is not among the parameters ({', '.join(dict.keys(self)) or 'there are none'}): "
                    "add it to spec.parameters, or to hypersweep.trial(defaults=...)."
                )
            value = level[part]
        return value

    def __contains__(self, name: Any) -> bool:
        return self.get(name, _ABSENT) is not _ABSENT

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


_ABSENT = object()
