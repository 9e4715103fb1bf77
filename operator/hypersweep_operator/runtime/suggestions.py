"""Asks the sampler for trials' parameters, and falls back to a random draw if it raises."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from hypersweep_operator.core.model.observations import Suggested
from hypersweep_operator.core.model.records import Why
from hypersweep_operator.core.policies.search import SuggestionRequest, TrialHistory, suggest

INSTANT_SEARCHES = ("random", "grid")

_log = logging.getLogger(__name__)


def answers(request: SuggestionRequest, trials: Iterable[int]) -> Iterator[Suggested]:
    """Parameters for several trials. Each is chosen knowing that those before it are about to run."""
    for trial in trials:
        answer = _suggest(replace(request, trial=trial))
        yield answer
        request = replace(request, past_trials=(*request.past_trials, TrialHistory(trial, answer.params, "running")))


def _suggest(request: SuggestionRequest) -> Suggested:
    try:
        return Suggested(request.trial, suggest(request))
    except Exception as error:
        # Models fail on odd data in ways of their own, and the GPUs should not wait for that.
        _log.exception("The sampler failed for trial %d.", request.trial)
        detail = (
            f"The {request.spec.search.algorithm} sampler failed, so trial {request.trial} was drawn at random. "
            f"{type(error).__name__}: {str(error)[:500]}"
        )
        search = request.spec.search.model_copy(update={"algorithm": "random"})
        params = suggest(replace(request, spec=request.spec.model_copy(update={"search": search})))
        return Suggested(request.trial, params, Why("SamplerFailed", detail))
