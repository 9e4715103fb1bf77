"""The configurations of search.startFrom, which come before those of any sampler."""

from collections.abc import Container, Hashable

import numpy as np

from hypersweep_operator.api.parameters import Params
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.policies.search.space import Space, configuration

_REDRAWS = 64


def entries(spec: SweepSpec, space: Space) -> list[Params]:
    """All entries, with missing parameters filled in. The result does not depend on the sweep's seed."""
    found: list[Params] = []
    tried: set[Hashable] = set()
    rng = np.random.default_rng(0)
    for index in range(len(spec.search.start_from)):
        found.append(completed(spec, index, space, tried, rng))
        tried.add(configuration(found[-1]))
    return found


def completed(
    spec: SweepSpec, index: int, space: Space, tried: Container[Hashable], rng: np.random.Generator
) -> Params:
    """One entry, with missing parameters drawn at random. If possible it repeats no trial and no other entry."""
    listed = spec.search.start_from
    for _ in range(_REDRAWS):
        params = space.complete(listed[index], rng)
        if params.keys() <= listed[index].keys() or not (configuration(params) in tried or params in listed):
            break
    return params
