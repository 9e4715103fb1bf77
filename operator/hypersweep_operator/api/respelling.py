"""Refuses an unquoted value that YAML would turn into another: `no` into false, `010` into 8, `1.10` into 1.1."""

import re
from typing import Any

from hypersweep_operator.api.base import ManifestError
from hypersweep_operator.api.documents import Unquoted, kubectl_scalar, resolved
from hypersweep_operator.api.values import floats_among_fractions, is_inside_value
from hypersweep_operator.api.wording import Location, path_of, plain, shown

_LEADING_ZERO = re.compile(r"[-+]?0[0-9_]+")
# Spellings that can only mean a number, not a name, a version or a hash: 0.10 is a number, but 3.10 may be a version.
_NUMBER = re.compile(
    r"""[-+]?(
        0 | [1-9][0-9]{0,17} | [1-9][0-9]{0,2}(_[0-9]{3})*_(0[0-9]{2}|500)
        | 0?\.[0-9]+ | (0|[1-9][0-9]*)\.(0*|[0-9]*[1-9])
        | ([0-9]{1,3}|[0-9]*\.[0-9]*)[eE][-+]?[0-9]+ | [0-9]+[eE][-+][0-9]+ | \.(inf|Inf|INF|nan|NaN|NAN)
    )""",
    re.VERBOSE,
)


class _WholePower(int):
    """A number such as 1e3, which people write for 1000 steps as well as for a penalty of 1000.0."""


def read_sweep(tree: dict[str, Any]) -> dict[str, Any]:
    """The document that a sweep's YAML stands for. Raises ManifestError."""
    problems = []
    parameters = _section(tree, "spec", "parameters")

    def scalar(text: Unquoted, location: Location) -> Any:
        value = kubectl_scalar(text)
        for_trials = is_inside_value(location)
        name = location[2:3] if location[3:4] in (("value",), ("values",)) else location[4:5]
        has_type = for_trials and "type" in _section(parameters, *name)
        is_ours = location[0] == "spec" and location[1:2] != ("template",)
        if (is_ours and _LEADING_ZERO.fullmatch(text)) or (for_trials and not has_type and _is_respelled(text, value)):
            problems.append(
                f"Line {text.line}: {path_of(location)} has {plain(text)}, which YAML reads as {shown(value)}: "
                f'write "{plain(text)}" in quotes if it is text, and otherwise {shown(value)}.'
            )
        is_power = isinstance(value, float) and value.is_integer() and abs(value) < 2**53 and "." not in text
        return _WholePower(value) if for_trials and is_power else value

    document: dict[str, Any] = resolved(tree, scalar)
    if problems:
        raise ManifestError(*problems)
    for parameter in _section(document, "spec", "parameters").values():
        if isinstance(parameter, dict) and isinstance(parameter.get("values"), list):
            parameter["values"] = floats_among_fractions(parameter["values"], _WholePower)
    return document


def _is_respelled(text: str, value: Any) -> bool:
    if isinstance(value, bool):
        return text.lower() not in ("true", "false")
    return isinstance(value, int | float) and text != str(value) and not _NUMBER.fullmatch(text)


def _section(tree: Any, *keys: str | int) -> dict[str, Any]:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree if isinstance(tree, dict) else {}
