"""Asking the sampler, which may be slow, without holding the sweep up."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from hypersweep_operator.api.parameters import Params
from hypersweep_operator.core.observations import Suggested
from hypersweep_operator.core.search import Evidence, Question, suggest

INSTANT_SEARCHES = ("random", "grid")

_log = logging.getLogger(__name__)


def answers(question: Question, trials: Iterable[int]) -> Iterator[Suggested]:
    """Parameters for several trials. Each is chosen knowing that those before it are about to run."""
    for trial in trials:
        params = _suggest(replace(question, trial=trial))
        yield Suggested(trial, params)
        question = replace(question, evidence=(*question.evidence, Evidence(trial, params, "running")))


def _suggest(question: Question) -> Params:
    try:
        return suggest(question)
    except Exception:
        # Models fail on odd data in ways of their own, and the GPUs should not wait for that.
        _log.exception("The sampler failed, so trial %d is drawn at random.", question.trial)
        search = question.spec.search.model_copy(update={"algorithm": "random"})
        return suggest(replace(question, spec=question.spec.model_copy(update={"search": search})))
