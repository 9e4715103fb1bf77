"""Which sizes a trial may have, and the workers that each takes."""

import math

from hypersweep_operator.api.spec import Resources

# Shares such as a third do not add up exactly.
SLACK = 1e-6


def smallest(resources: Resources) -> float:
    """perTrial.min, with a share rounded up to one that divides a GPU evenly."""
    wanted = resources.per_trial.min
    return wanted if wanted >= 1 else 1 / math.floor(1 / wanted + 0.05)


def largest(resources: Resources) -> float:
    return fit(resources, resources.total)


def is_elastic(resources: Resources) -> bool:
    return resources.has_policy and largest(resources) > smallest(resources)


def is_allowed(resources: Resources, size: float) -> bool:
    return fit(resources, size) == size


def fit(resources: Resources, wanted: float) -> float:
    """The largest allowed size that is not above `wanted`; failing that, the smallest."""
    least = smallest(resources)
    size = math.floor(min(wanted, resources.per_trial.max or least, resources.total) + SLACK)
    while size > least:
        excess = max(
            size % unit if unit and size > unit else 0 for unit in (resources.allocation_grid, resources.per_node)
        )
        if not excess:
            return float(size)
        size -= excess
    return least


def layout(resources: Resources, size: float) -> tuple[int, ...]:
    """The sizes of the workers that run one attempt."""
    whole = math.ceil(size)
    if resources.per_node is None or whole <= resources.per_node:
        return (whole,)
    return (resources.per_node,) * (whole // resources.per_node)
