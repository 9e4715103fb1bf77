"""When a sweep is suspended, ends, and begins again."""

from hypersweep_operator.core import records
from hypersweep_operator.core.decide.placement import request_worker
from hypersweep_operator.core.decide.turn import Turn
from hypersweep_operator.core.records import Why
from hypersweep_operator.core.state import SweepState

PRUNER_SECONDS = 120.0
# Pods are billed while they shut down, so this much of the GPU-hours is kept back, up to a twentieth of them.
_SHUTDOWN_SECONDS = 30.0
# A script may fail for some parameters only, so it takes this many failures in a row to blame the script.
_FIRST_TRIALS_WITHOUT_A_VALUE = 5
_FIRST_TRIALS = 20


def check_limits(turn: Turn) -> None:
    if why := _budget_spent(turn.state, turn.now):
        turn.emit(records.SweepEnding(turn.now, False, why))
    elif why := _too_many_failures(turn.state) or _first_trials_failed(turn.state):
        turn.emit(records.SweepEnding(turn.now, True, why))


def check_exhausted(turn: Turn) -> None:
    state = turn.state
    if not state.active and not state.live_attempts:
        count = len(state.trials)
        detail = "The trial has ended." if count == 1 else f"All {count} trials have finished or were not promoted."
        turn.emit(records.SweepEnding(turn.now, False, Why("TrialsFinished", detail)))


def affordable_seconds(state: SweepState, now: float) -> float | None:
    """Resource-seconds that may still be spent before the shutdown."""
    if state.spec.budget.gpu_hours is None:
        return None
    budget = state.spec.budget.gpu_hours * 3600
    return budget - min(_SHUTDOWN_SECONDS * state.spec.resources.total, budget / 20) - state.spent.read(now)


def _budget_spent(state: SweepState, now: float) -> Why | None:
    objective, leader = state.spec.objective, state.leader
    score = None if leader is None else leader.score
    if objective.target is not None and score is not None and score >= state.orient(objective.target):
        return Why(
            "TargetReached", f"{objective.metric} reached {state.show(score)}; the target was {objective.target:g}."
        )
    if (left := state.seconds_to_deadline(now)) is not None and left <= 1e-6:
        return Why("DeadlineReached", "The sweep's time is up.")
    if (affordable := affordable_seconds(state, now)) is not None and affordable <= 1e-6 * max(1, state.spent.rate):
        return Why("GpuHoursSpent", f"The budget of {state.spec.budget.gpu_hours:g} GPU-hours is spent.")
    return None


def _too_many_failures(state: SweepState) -> Why | None:
    limit = state.spec.failures.max_trials
    if limit is None or state.outcomes["failed"] < limit:
        return None
    return _with_last_failure(state, Why("TooManyFailures", f"{state.outcomes['failed']} trials failed."))


def _first_trials_failed(state: SweepState) -> Why | None:
    resources = state.spec.resources
    # Trials that crash end sooner than those that work, so the whole first wave must be in.
    wave = min(int(resources.total / resources.per_trial.min), resources.max_concurrent_trials or state.trial_limit)
    count = max(wave, _FIRST_TRIALS if state.leader else _FIRST_TRIALS_WITHOUT_A_VALUE)
    if state.spec.failures.max_trials is not None or state.outcomes["failed"] < count:
        return None
    first = state.trials[state.first_watched_trial : state.first_watched_trial + count]
    if len(first) < count or any(trial.outcome != "failed" for trial in first):
        return None
    return _with_last_failure(state, Why("FirstTrialsFailed", f"The first {count} trials all failed."))


def _with_last_failure(state: SweepState, why: Why) -> Why:
    return why if state.last_failure is None else Why(why.reason, f"{why.detail} {state.last_failure.detail}")


def vacate(turn: Turn) -> None:
    """Ask every attempt to leave. Its trial keeps its claim, and resumes if the sweep does."""
    state = turn.state
    why = Why("SweepEnded", state.ending.why.detail) if state.ending else Why("Suspended")
    for attempt in state.live_attempts.values():
        if attempt.order == "run":
            order: records.Order = "pause" if state.trials[attempt.trial].can_pause else "stop"
            turn.emit(records.AttemptOrdered(turn.now, attempt.trial, attempt.id, order, why))
    for worker in list(state.workers.values()):
        # A budget cannot wait for a step to end, so the end of a sweep relies on the grace period.
        if worker.role == "placeholder" or (
            state.ending and worker.role == "trial" and not _may_finish(turn, worker.id)
        ):
            turn.release(worker)


def _may_finish(turn: Turn, worker: int) -> bool:
    """A completed trial may be publishing its model. It gets a moment for that, unless a budget forbids."""
    ending, attempts = turn.state.ending, turn.state.workers[worker].attempts.values()
    if ending is None or ending.why.reason != "TargetReached" or turn.now >= ending.at + _SHUTDOWN_SECONDS:
        return False
    return bool(attempts) and all(attempt.order == "finish" for attempt in attempts)


def stop_paused(turn: Turn) -> None:
    """Only the best few stay resumable after the end, so that the others' checkpoints can go."""
    state = turn.state
    if state.workers or not state.outcomes["paused"]:
        return
    best = {standing[2] for standing in state.leaderboard[: state.spec.storage.keep_best]}
    for trial in state.trials:
        if trial.outcome == "paused" and trial.id not in best:
            why = Why("NotPromoted", "The sweep ended while it was paused.")
            turn.emit(records.TrialStopped(turn.now, trial.id, why))


def finish(turn: Turn, ending: records.SweepEnding) -> None:
    state = turn.state
    for worker in list(state.workers.values()):
        if worker.role == "pruner" and turn.now >= worker.requested_at + PRUNER_SECONDS:
            turn.release(worker)
    if state.workers:
        return
    if not state.pruned:
        request_worker(turn, 0, "pruner")
        return
    failed, why = ending.failed, ending.why
    if not failed and state.trials and state.outcomes["failed"] == len(state.trials):
        failed, why = True, _with_last_failure(state, Why("AllTrialsFailed", "Every trial failed."))
    elif not failed and state.leader is None:
        detail = f"{why.detail} No trial reported a finite {state.spec.objective.metric}."
        failed, why = True, _with_last_failure(state, Why("NoResult", detail))
    turn.emit(records.SweepFinished(turn.now, failed, why))


def reopen(turn: Turn) -> None:
    state = turn.state
    if not state.edited_since_ending or _budget_spent(state, turn.now) or _too_many_failures(state):
        return
    if state.active or next(turn.policies.scheduler.work(state, turn.now), None) is not None:
        turn.emit(records.SweepReopened(turn.now))


def ending_due(state: SweepState) -> list[float]:
    """When the shutdown stops waiting for workers."""
    if state.ending is None:
        return []
    return [
        worker.requested_at + PRUNER_SECONDS if worker.role == "pruner" else state.ending.at + _SHUTDOWN_SECONDS
        for worker in state.workers.values()
        if not worker.released
    ]
