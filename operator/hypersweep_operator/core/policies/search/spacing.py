"""Rejects suggestions that nearly repeat a trial, which a model makes once it is sure of the best point."""

from hypersweep_operator.api.parameters import Params
from hypersweep_operator.core.model.suggestion import SuggestionRequest
from hypersweep_operator.core.policies.search import random
from hypersweep_operator.core.policies.search.space import Space, configuration

# The least distance between trials, as a share of a range. It shrinks in a long sweep, which would fill the range.
_NEAR, _MOST_COVERED = 1 / 400, 0.25
# One trial in so many may be nearer than that, to fine-tune the best.
_FINE_TUNING = 10


def is_new(request: SuggestionRequest, space: Space, params: Params) -> bool:
    """Whether every past trial has another choice or step, or lies more than `_NEAR` away along a range."""
    ranges = [side for side in space.continuous if side.name in params]
    if not ranges or request.trial % _FINE_TUNING == 0:
        return not random.was_tried(request, params)
    near = min(_NEAR, _MOST_COVERED / (len(request.past_trials) + 1))
    others = [each.params for each in request.past_trials]
    for side in ranges:
        low, high = side.around(params[side.name], near)
        others = [each for each in others if isinstance(v := each.get(side.name), int | float) and low <= v <= high]
        if not others:
            return True
    same = {side.name: params[side.name] for side in ranges}
    return all(configuration(each | same) != configuration(params) for each in others)
