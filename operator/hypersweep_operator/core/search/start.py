"""The configurations of search.startFrom, which come before those of any sampler."""

from collections.abc import Container, Hashable

import numpy as np

from hypersweep_operator.api.parameters import Params
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.search.space import Space, configuration

_REDRAWS = 64


def completed(
    spec: SweepSpec, index: int, space: Space, tried: Container[Hashable], rng: np.random.Generator
) -> Params:
    """One entry, with what it leaves out drawn so as to repeat neither a trial nor another entry, if it can be."""
    entries = spec.search.start_from
    for _ in range(_REDRAWS):
        params = space.complete(entries[index], rng)
        if params.keys() <= entries[index].keys() or not (configuration(params) in tried or params in entries):
            break
    return params
