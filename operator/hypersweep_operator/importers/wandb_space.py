"""Converts W&B's parameters and distributions."""

import math
from fractions import Fraction

from hypersweep_operator.api.wording import shown, suggest
from hypersweep_operator.importers.rounding import nearest_multiples
from hypersweep_operator.importers.source import Json, Source, present

_ROUNDED = ("uniform", "log_uniform", "log_uniform_values", "normal", "log_normal", "beta")
_RANGES = ("int_uniform", "inv_log_uniform", "inv_log_uniform_values", *_ROUNDED, *(f"q_{name}" for name in _ROUNDED))
_LISTED = ("", "constant", "categorical", "categorical_w_probabilities")
_LARGEST_EXPONENT = 700


def wandb_parameters(group: Source, *, grid: bool, prefix: str = "") -> Json:
    parameters: Json = {}
    for name in group.data:
        if not isinstance(written := group.data[name], dict):
            group.refuse(name, f"is {shown(written)}, but needs value, values, or min and max.")
        source = group.section(name)
        if "parameters" in source:
            found = wandb_parameters(source.section("parameters"), grid=grid, prefix=f"{prefix}{name}.")
        else:
            listed = "value" in written or "values" in written
            found = {prefix + name: _listed(source) if listed else _range(source, grid)}
        if twice := found.keys() & parameters.keys():
            group.refuse(name, f"defines {min(twice)} a second time: keep one.")
        parameters |= found
    return parameters


def _listed(source: Source) -> Json:
    if source.data.get("distribution", "") in _LISTED:
        source.ignore("distribution")
    constant = "values" not in source.data
    values = [source.get("value")] if constant else source.items("values")
    # With a type, 1.0 stays a float through kubectl apply.
    typed = all(type(value) is float for value in values) and any(value.is_integer() for value in values)
    choice = {"value": values[0]} if constant and values[0] is not None else {"values": values}
    return present(type="float" if typed else None) | choice | present(weights=source.items("probabilities") or None)


def _range(source: Source, grid: bool) -> Json:
    name = source.text("distribution")
    if not name:
        if "min" not in source and "max" not in source:
            source.refuse("", "needs value, values, or min and max.")
        whole = isinstance(source.number("min"), int) and isinstance(source.number("max"), int)
        name = "int_uniform" if whole else "uniform"
    if name in _LISTED:
        source.refuse("values", f"is missing: distribution {name} needs it.")
    if name not in _RANGES:
        source.refuse("distribution", f"is {shown(name)}: {suggest(name, _RANGES)}")
    parameter = _shape(source, name.removeprefix("q_"))
    if not name.startswith("q_"):
        return parameter
    q = source.number("q", 1)
    if q <= 0:
        source.refuse("q", f"is {q:g}, but must be above 0.")
    parameter |= {"type": "int" if isinstance(q, int) else "float", "step": q}
    if "min" in parameter:
        parameter |= _stepped(source, parameter, q) if grid and name == "q_uniform" else _rounded(source, parameter, q)
    return parameter


def _shape(source: Source, name: str) -> Json:
    log = {"log": True} if "log" in name else {}
    if name == "beta":
        shapes = {"alpha": source.number("a", 1), "beta": source.number("b", 1)}
        return {"type": "float", "min": 0, "max": 1, "distribution": "beta", **shapes}
    if name.endswith("normal"):
        spread = {"mean": source.number("mu", 0), "stddev": source.number("sigma", 1)}
        return {"type": "float", "distribution": "normal", **spread, **log}
    low, high = source.number("min"), source.number("max")
    if low > high:
        source.refuse("min", f"is {low:g}, which is above max ({high:g}): swap them.")
    if log and not name.endswith("_values"):
        if max(-low, high) > _LARGEST_EXPONENT:
            source.refuse(
                "distribution", f"takes exponents, and e^{max(-low, high):g} is too large: use {name}_values."
            )
        low, high = (float(f"{math.exp(x):.12g}") for x in ((-high, -low) if name.startswith("inv_") else (low, high)))
        source.warn(
            "", f"has exponents for bounds, so it runs from {low:.4g} to {high:.4g}. For values, use {name}_values."
        )
    return {"type": "int" if name == "int_uniform" else "float", "min": low, "max": high, **log}


def _stepped(source: Source, parameter: Json, q: float) -> Json:
    """In a grid, W&B steps from min and leaves out max."""
    low, high, step = (Fraction(str(number)) for number in (parameter["min"], parameter["max"], q))
    last = low + max(0, math.ceil((high - low) / step) - 1) * step
    source.warn("max", f"is left out of a W&B grid, so the last value is {float(last):g}.")
    whole = isinstance(q, int) and low.denominator == 1
    return {"type": "int", "min": int(low), "max": int(last)} if whole else {"type": "float", "max": float(last)}


def _rounded(source: Source, parameter: Json, q: float) -> Json:
    """Outside a grid, W&B rounds a draw to the nearest multiple of q, which may lie outside the bounds."""
    ends = nearest_multiples(parameter["min"], parameter["max"], q, log="log" in parameter)
    if ends != (parameter["min"], parameter["max"]):
        source.warn("", f"is rounded to multiples of {q:g}, so it runs from {ends[0]:g} to {ends[1]:g}.")
    return {"min": ends[0], "max": ends[1]}
