"""Converts Katib's parameters, following how its search services really sample them."""

import json
import math
from contextlib import suppress
from fractions import Fraction
from typing import Any

from hypersweep_operator.api.wording import shown, suggest
from hypersweep_operator.importers.rounding import nearest_multiples
from hypersweep_operator.importers.source import Json, Source, present

_TYPES = ("double", "int", "discrete", "categorical")
_DISTRIBUTIONS = ("uniform", "unknown", "logUniform", "normal", "logNormal")


def katib_parameters(sources: list[Source], algorithm: str) -> Json:
    parameters: Json = {}
    for source in sources:
        source.require("name", "parameterType", "feasibleSpace")
        name, kind, space = source.text("name"), source.text("parameterType"), source.section("feasibleSpace")
        if name in parameters:
            source.refuse("name", f"is {shown(name)}, which is listed twice: keep one.")
        if kind not in _TYPES:
            source.refuse("parameterType", f"is {shown(kind)}: {suggest(kind, _TYPES)}")
        if kind in ("discrete", "categorical"):
            space.require("list")
            # Katib fills this in on every parameter that it stores.
            space.ignore("distribution")
            parameters[name] = {"values": _as_written(space.items("list"))}
        else:
            parameters[name] = _range(space, kind, algorithm)
    return parameters


def _as_written(values: list[Any]) -> list[Any]:
    """Numbers, if each will reach the command line spelled as it is here. Otherwise text."""
    texts = [value if isinstance(value, str) else json.dumps(value) for value in values]
    with suppress(ValueError, OverflowError):
        numbers = [int(number) if number.is_integer() else number for number in map(float, texts)]
        if all(abs(number) < 2**53 for number in numbers) and list(map(str, numbers)) == texts:
            return numbers
    return texts


def _range(space: Source, kind: str, algorithm: str) -> Json:
    low, high = space.number("min"), space.number("max")
    step = space.number("step", 0) or None
    distribution = space.text("distribution", "uniform")
    if distribution not in _DISTRIBUTIONS:
        space.refuse("distribution", f"is {shown(distribution)}: {suggest(distribution, _DISTRIBUTIONS)}")
    if algorithm == "bayesianoptimization":
        distribution = "logUniform" if kind == "double" and low > 0 else "uniform"
        if distribution == "logUniform":
            space.warn("", "gets log: true, because Katib's bayesianoptimization samples every double on a log scale.")
        if step:
            space.warn("step", "is dropped, because Katib's bayesianoptimization ignores it.")
        step = None
    if step and step > 0 and algorithm in ("random", "tpe") and Fraction(str(low)) % Fraction(str(step)):
        low, high = nearest_multiples(low, high, step, log=distribution.startswith("log"))
        space.warn("step", f"makes Katib's {algorithm} round to multiples of it, so it runs from {low:g} to {high:g}.")
    log = distribution.startswith("log")
    parameter = present(type="float" if kind == "double" else "int", min=low, max=high, step=step, log=log or None)
    if distribution in ("normal", "logNormal") and low < high and (low > 0 or not log):
        start, end = (math.log(low), math.log(high)) if log else (low, high)
        mean, stddev = (float(f"{number:.12g}") for number in ((start + end) / 2, (end - start) / 6))
        parameter |= {"distribution": "normal", "mean": mean, "stddev": stddev}
        space.warn("distribution", "is centred, with a sixth of the range as its spread, and is cut at min and max.")
    return parameter
