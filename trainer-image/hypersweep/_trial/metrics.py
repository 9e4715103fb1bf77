"""Checks what a script reports."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

MAX_METRICS = 256
MAX_NAME_LENGTH = 256


def as_numbers(metrics: Mapping[str, Any]) -> dict[str, float | None]:
    """Plain floats by name, with None for NaN and infinity, which JSON lacks."""
    if not isinstance(metrics, Mapping):
        raise TypeError(
            f"report() got a {type(metrics).__name__}, but it needs values by name, such as {{'loss': 0.25}}."
        )
    numbers = {}
    for name, value in metrics.items():
        if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH:
            raise ValueError(
                f"A metric is named {name!r:.60}, but names are strings of 1 to {MAX_NAME_LENGTH} characters."
            )
        number = value if type(value) is float else as_number(value)
        if number is None:
            shape = getattr(value, "shape", None)
            found = f"has shape {tuple(shape)}" if shape else f"is {value!r:.60}"
            raise TypeError(f"Metric {name} {found}, but a metric is one number: reduce it, or leave it out.")
        numbers[name] = number if math.isfinite(number) else None
    return numbers


def reportable(logged: Mapping[str, Any], objective: str | None) -> dict[str, float | None]:
    """The numbers among a framework's logged values, as many as fit in a report. The objective is always kept."""
    names = sorted(logged, key=lambda name: name != objective)
    fitting = [name for name in names if len(name) <= MAX_NAME_LENGTH and as_number(logged[name]) is not None]
    return as_numbers({name: logged[name] for name in fitting[:MAX_METRICS]})


def as_number(value: Any) -> float | None:
    """The value of a number, or of a tensor or array with one element. None for anything else."""
    try:
        plain = value.item() if hasattr(value, "item") else value
        return None if isinstance(plain, (str, bytes)) else float(plain)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError, RuntimeError):
        return None
