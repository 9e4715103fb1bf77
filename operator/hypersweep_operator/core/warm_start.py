"""Chooses the trials that a new sweep takes from an earlier one, for search.warmStart."""

from hypersweep_operator.api.base import ManifestError
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.model.observations import EarlierTrial
from hypersweep_operator.core.model.state import SweepState

_MOST_TRIALS = 1000
_MOST_POINTS = 16


def earlier_trials(name: str, earlier: SweepState, spec: SweepSpec) -> list[EarlierTrial]:
    """They are copied into the new journal, so the earlier sweep may be deleted afterwards."""
    old, new = earlier.spec.objective, spec.objective
    if (old.metric, old.direction) != (new.metric, new.direction):
        raise ManifestError(
            f"spec.search.warmStart names {name}, whose objective was to {old.direction} {old.metric}: "
            f"name a sweep that tried to {new.direction} {new.metric}."
        )
    scored = sorted(
        (each for each in earlier.counted_trials if each.score is not None), key=lambda each: -(each.score or 0)
    )
    # Half of the limit goes to the best trials. The other half is spread evenly over the rest, so that the sampler also
    # learns what works badly.
    best, rest = scored[: _MOST_TRIALS // 2], scored[_MOST_TRIALS // 2 :]
    taken = []
    for trial in sorted(best + rest[:: 1 + len(rest) // (_MOST_TRIALS // 2 + 1)], key=lambda each: each.id):
        last = len(trial.steps) - 1
        spread = {round((last + 1) ** (place / _MOST_POINTS)) - 1 for place in range(_MOST_POINTS + 1)}
        points = sorted({*spread, trial.steps.index(trial.score_step)})
        steps = tuple(trial.steps[point] for point in points)
        values = tuple(earlier.value(trial.scores[point]) for point in points)
        taken.append(EarlierTrial(trial.params or {}, steps, values, trial.outcome == "completed"))
    return taken
