"""Random search, which is also what every other sampler falls back on."""

import numpy as np

from hypersweep_operator.api.parameters import Params
from hypersweep_operator.core.model.suggestion import SuggestionRequest
from hypersweep_operator.core.policies.search.space import Space, configuration, fresh

_REDRAWS = 64


def draw(request: SuggestionRequest, space: Space, rng: np.random.Generator) -> Params:
    """A random draw that avoids configurations already tried, as long as untried ones remain."""
    params = space.draw(rng)
    if not space.is_repeatable(params):
        return params
    every = space.every_configuration
    if every is not None and len(request.past_trials) >= len(every) + len(request.spec.search.start_from):
        return params
    if not was_tried(request, params):
        return params
    tried = {configuration(each.params) for each in request.past_trials}
    for _ in range(_REDRAWS):
        params = space.draw(rng)
        if configuration(params) not in tried:
            return params
    untried = [each for key, each in (every or {}).items() if key not in tried]
    return fresh(untried[rng.integers(len(untried))]) if untried else params


def was_tried(request: SuggestionRequest, params: Params) -> bool:
    # Plain equality is far quicker, and errs only in taking True for 1.
    return any(
        each.params == params and configuration(each.params) == configuration(params) for each in request.past_trials
    )
