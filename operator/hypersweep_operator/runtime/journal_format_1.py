"""Reads journals of format 1, which did not store their rungs.

The rungs are worked out here as the release that wrote that format did. This arithmetic must never change, even if
the schedulers' does, or it would rewrite the history of old sweeps.
"""

from typing import Any

from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.policies.search import grid

_MOST_STEPS = 1_000_000_000


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """A stored record, with the fields that format 2 added."""
    if fields["type"] != "SweepStarted" or "brackets" in fields:
        return fields
    spec = SweepSpec.model_validate(fields["spec"])
    configurations = grid.order_of(spec).length if spec.search.algorithm == "grid" else None
    return fields | {"brackets": _brackets(fields["spec"]["scheduler"]), "configurations": configurations}


def _brackets(scheduler: dict[str, Any]) -> list[dict[str, Any]]:
    name, step, factor = scheduler["algorithm"], scheduler["minSteps"], scheduler["reductionFactor"]
    last = scheduler.get("maxSteps")
    if name in ("hyperband", "bohb") and last is not None:
        most = max(cuts for cuts in range(32) if step * factor**cuts <= last)
        return [_synchronous(most, cuts, last, factor) for cuts in range(most, -1, -1)]
    steps = []
    while name != "none" and step < (last or _MOST_STEPS):
        steps.append(step)
        step = step + max(1, step // 10) if name == "median" else step * factor
    return [{"steps": [*steps, last] if last else steps, "compares_means": name == "median"}]


def _synchronous(most: int, cuts: int, last: int, factor: int) -> dict[str, Any]:
    started = -(-(most + 1) * factor**cuts // (cuts + 1))
    rungs = range(cuts + 1)
    return {
        "steps": [round(last / factor ** (cuts - rung)) for rung in rungs],
        "trials": [started // factor**rung for rung in rungs],
    }
