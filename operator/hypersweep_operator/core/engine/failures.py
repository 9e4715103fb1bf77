"""When a trial has run for too long, and when so many trials have failed that the sweep should not go on."""

import re
from collections.abc import Sequence

from hypersweep_operator.api.base import seconds
from hypersweep_operator.api.conditions import value_key
from hypersweep_operator.core.engine.context import DecisionContext
from hypersweep_operator.core.model import records
from hypersweep_operator.core.model.records import Why
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.trial import Trial

# A script may fail for some parameters only, so it takes several failures in a row to blame something else.
_SHORTEST_RUN = 5
_SHORTEST_LATE_RUN = 8
_LONG_RUN = 20
# The accepted chance of ending a healthy sweep because of bad luck. It is divided between the trials so far.
_FALSE_ALARM = 0.01


def timeout_due(state: SweepState, trial: Trial, now: float) -> float | None:
    """When the trial reaches failures.timeout, if it keeps the workers that it has."""
    if (timeout := state.spec.failures.timeout) is None or not state.clock.rate:
        return None
    clock = state.clock.read(now)
    running = [clock - each.placed_clock for each in trial.live_attempts if each.placed_at is not None]
    return now + (seconds(timeout) - trial.ran_seconds - sum(running)) / len(running) if running else None


def end_overdue_trials(context: DecisionContext) -> None:
    state = context.state
    for attempt in list(state.live_attempts.values()) if state.spec.failures.timeout else ():
        trial = state.trials[attempt.trial]
        due = timeout_due(state, trial, context.now)
        if due is None or due > context.now + 1e-6 or attempt.order == "stop":
            continue
        why = Why("TimedOut", f"It ran for longer than spec.failures.timeout, {state.spec.failures.timeout}.")
        if trial.is_alive:
            context.emit(records.TrialFailed(context.now, trial.id, why))
        else:
            context.emit(records.AttemptOrdered(context.now, trial.id, attempt.id, "stop", why))


def too_many(state: SweepState) -> Why | None:
    limit = state.spec.failures.max_trials
    if limit is None or state.outcomes["failed"] < limit:
        return None
    return with_last_failure(state, Why("TooManyFailures", f"{state.outcomes['failed']} trials failed."))


def run_of_failures(context: DecisionContext) -> Why | None:
    """Why the sweep should end, if too many trials in a row have failed.

    "In a row" goes by trial number and not by time, since trials that crash end sooner than those that work.
    """
    state = context.state
    if state.spec.failures.max_trials is not None:
        return None
    for trial in (state.trials[id] for id in sorted(context.touched)):
        if trial.outcome != "failed" or trial.id < state.first_watched_trial:
            continue
        run = _run_around(state, trial, alike=False)
        if run[0].id == state.first_watched_trial and len(run) >= _first_run_length(state, run):
            why = Why("FirstTrialsFailed", f"The first {len(run)} trials all failed.")
        elif len(run := _run_around(state, trial, alike=True)) >= _SHORTEST_LATE_RUN and _is_unlikely(state, run):
            advice = "Mend the cause and go on, or set spec.failures.maxTrials to allow more."
            why = Why("TrialsKeepFailing", f"{len(run)} trials in a row failed alike. {advice}")
        else:
            continue
        if not _parameters_explain(state, run):
            return with_last_failure(state, why)
    return None


def with_last_failure(state: SweepState, why: Why) -> Why:
    return why if state.last_failure is None else Why(why.reason, f"{why.detail} {state.last_failure.detail}")


def _run_around(state: SweepState, trial: Trial, *, alike: bool) -> list[Trial]:
    def belongs(id: int) -> bool:
        if not state.first_watched_trial <= id < len(state.trials) or state.trials[id].outcome != "failed":
            return False
        return not alike or _error(state.trials[id]) == _error(trial)

    first = last = trial.id
    while belongs(first - 1):
        first -= 1
    while belongs(last + 1):
        last += 1
    return state.trials[first : last + 1]


def _error(trial: Trial) -> str:
    """The last line of its failure, without the numbers and paths that differ from trial to trial."""
    return re.sub(r"\S*[\d/]\S*", "", trial.why.detail.rpartition("\n")[2]) if trial.why else ""


def _first_run_length(state: SweepState, run: Sequence[Trial]) -> int:
    resources = state.spec.resources
    wave = min(int(resources.total / resources.per_trial.min), resources.max_concurrent_trials or state.trial_limit)
    has_worked = state.leader is not None or any(trial.steps for trial in run)
    return max(wave, _LONG_RUN if has_worked else _SHORTEST_RUN)


def _is_unlikely(state: SweepState, run: Sequence[Trial]) -> bool:
    """Whether so long a run is improbable at the earlier trials' rate of failure, by Laplace's rule of succession."""
    before = run[0].id - state.first_watched_trial
    failed = sum(trial.outcome == "failed" for trial in state.trials[state.first_watched_trial : run[0].id])
    chance = 1.0
    for index in range(len(run)):
        chance *= (failed + index + 1) / (before + index + 2)
    return before > 0 and chance < _FALSE_ALARM / before


def _parameters_explain(state: SweepState, run: Sequence[Trial]) -> bool:
    """Whether the failures may come from one bad part of the space, such as a batch size that is too large."""
    if all(trial.attempts[-1].cause == "outOfMemory" for trial in run):
        return state.tries_everything or len(run) < _LONG_RUN
    if state.leader is None and len(run) >= _LONG_RUN:
        return False
    shared = set.intersection(*(_searched_values(state, trial) for trial in run))
    worked = (trial for trial in state.counted_trials if trial.steps and trial.outcome != "failed")
    return bool(shared) and bool(shared.difference(*(_searched_values(state, trial) for trial in worked)))


def _searched_values(state: SweepState, trial: Trial) -> set[object]:
    searched = state.spec.searched
    return {(name, value_key(value)) for name, value in (trial.params or {}).items() if name in searched}
