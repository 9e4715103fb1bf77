"""Conditional parameters: which exist in a trial, and in what order to decide them."""

import json
from collections.abc import Hashable, Mapping

from pydantic import JsonValue

from hypersweep_operator.api.base import FieldError
from hypersweep_operator.api.parameters import Parameter, Params


def value_key(value: JsonValue) -> Hashable:
    """A key for comparing JSON values. As on the API server, 1 equals 1.0 but does not equal true."""
    if isinstance(value, bool):
        return json.dumps(value), None
    if isinstance(value, list):
        return "list", tuple(map(value_key, value))
    if isinstance(value, dict):
        return "map", frozenset((key, value_key(item)) for key, item in value.items())
    return value


def is_active(parameter: Parameter, params: Params) -> bool:
    """Whether the parameter exists in a trial, given the values chosen so far. Its parents are those in `when`."""
    return all(
        parent in params and value_key(params[parent]) in map(value_key, wanted)
        for parent, wanted in (parameter.when or {}).items()
    )


def parents_first(parameters: Mapping[str, Parameter]) -> list[str]:
    """The names in alphabetical order, but each after those in its `when`. The order of keys plays no part."""
    ordered: dict[str, None] = {}

    def visit(name: str, chain: tuple[str, ...]) -> None:
        if name in chain:
            circle = " -> ".join((*chain[chain.index(name) :], name))
            raise FieldError(f"{name}.when", f"goes round in a circle ({circle}): remove one of these conditions.")
        if name not in ordered:
            for parent in sorted(parameters[name].when or ()):
                visit(parent, (*chain, name))
            ordered[name] = None

    for name in sorted(parameters):
        visit(name, ())
    return list(ordered)
