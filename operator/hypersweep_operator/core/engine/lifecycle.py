"""When a sweep is suspended, ends, and begins again."""

from hypersweep_operator.api.backoff import Backoff
from hypersweep_operator.core.engine import failures, halts
from hypersweep_operator.core.engine.clean_up import best_trials
from hypersweep_operator.core.engine.context import DecisionContext
from hypersweep_operator.core.engine.placement import request_worker
from hypersweep_operator.core.model import records
from hypersweep_operator.core.model.records import Reason, Why
from hypersweep_operator.core.model.state import SweepState, Trial
from hypersweep_operator.core.model.winner import must_save_first, winner

PRUNER_SECONDS = 120.0
_CLEAN_UP_TRIES = 3
_CLEAN_UP_BACKOFF = Backoff(first=2, longest=60)
# Pods are billed while they shut down, so this much of the GPU-hours is kept back, up to a twentieth of them.
_SHUTDOWN_SECONDS = 30.0


def check_limits(context: DecisionContext) -> None:
    failures.end_overdue_trials(context)
    if why := _budget_spent(context.state, context.now):
        context.emit(records.SweepEnding(context.now, False, why))
    elif why := failures.too_many(context.state) or failures.run_of_failures(context):
        context.emit(records.SweepEnding(context.now, True, why))
    else:
        halts.check(context, ended=False)


def finishing_winner(state: SweepState) -> Trial | None:
    """The trial that has reached the target, while its script may still have to save. The sweep ends after it."""
    leader = state.leader
    if leader is None or not _meets_target(state, leader.score):
        return None
    if leader.is_alive:
        return leader if must_save_first(state, leader) else None
    return leader if leader.live_attempts else None


def _meets_target(state: SweepState, score: float | None) -> bool:
    target = state.spec.objective.target
    return target is not None and score is not None and score >= state.orient(target)


def check_exhausted(context: DecisionContext) -> None:
    state = context.state
    if not state.active and not state.live_attempts:
        count = len(state.trials)
        detail = "The trial has ended." if count == 1 else f"All {count} trials have finished or were not promoted."
        why = Why("TrialsFinished", detail)
        if count == state.trial_limit and state.tries_everything and _budget_allows_more(state):
            why = Why(
                "SpaceUsedUp", f"The search space is used up: its {state.configurations} configurations were tried."
            )
        context.emit(records.SweepEnding(context.now, False, why))


def _budget_allows_more(state: SweepState) -> bool:
    budget = state.spec.budget
    return len(state.trials) < budget.trials if budget.trials else bool(budget.to_json())


def affordable_seconds(state: SweepState, now: float) -> float | None:
    """Resource-seconds that may still be spent before the shutdown."""
    if state.spec.budget.gpu_hours is None:
        return None
    budget = state.spec.budget.gpu_hours * 3600
    return budget - min(_SHUTDOWN_SECONDS * state.spec.resources.total, budget / 20) - state.spent.read(now)


def _budget_spent(state: SweepState, now: float) -> Why | None:
    objective = state.spec.objective
    best = None if objective.target is None or finishing_winner(state) else winner(state)
    if best is not None and _meets_target(state, best.score):
        reached = f"{objective.metric} reached {state.show(best.score)}"
        return Why("TargetReached", f"{reached}; the target was {objective.target:g}.")
    if (left := state.seconds_to_deadline(now)) is not None and left <= 1e-6:
        return Why("DeadlineReached", "The sweep's time is up.")
    if (affordable := affordable_seconds(state, now)) is not None and affordable <= 1e-6 * max(1, state.spent.rate):
        return Why("GpuHoursSpent", f"The budget of {state.spec.budget.gpu_hours:g} GPU-hours is spent.")
    return None


def vacate(context: DecisionContext, *, but: Trial | None = None) -> None:
    """Ask every attempt to leave. Its trial keeps its claim, and resumes if the sweep does."""
    state = context.state
    if but is not None:
        why = Why(Reason.SWEEP_ENDED, f"Trial {but.id} reached the target.")
    else:
        why = Why(Reason.SWEEP_ENDED, state.ending.why.detail) if state.ending else Why(Reason.SUSPENDED)
    for attempt in state.live_attempts.values():
        if attempt.order == "run" and state.trials[attempt.trial] is not but:
            order: records.Order = "pause" if state.trials[attempt.trial].can_pause else "stop"
            context.emit(records.AttemptOrdered(context.now, attempt.trial, attempt.id, order, why))
    for worker in list(state.workers.values()):
        # A budget cannot wait for a step to end, so the end of a sweep relies on the grace period.
        if worker.role == "placeholder" or (state.ending and worker.role == "trial"):
            context.release(worker)


def stop_paused(context: DecisionContext) -> None:
    """Only the best few stay resumable after the end, so that the others' checkpoints can go."""
    state = context.state
    if state.workers or not state.outcomes["paused"]:
        return
    best = best_trials(state)
    for trial in state.trials:
        if trial.outcome == "paused" and trial.id not in best:
            why = Why("NotPromoted", "The sweep ended while it was paused.")
            context.emit(records.TrialStopped(context.now, trial.id, why))


def finish(context: DecisionContext, ending: records.SweepEnding) -> None:
    state = context.state
    for worker in list(state.workers.values()):
        if worker.role == "pruner" and not worker.released and context.now >= worker.requested_at + PRUNER_SECONDS:
            why = Why("CleanUpFailed", f"Unwanted checkpoints were not deleted within {PRUNER_SECONDS:g} s.")
            context.emit(records.CleanUpFailed(context.now, worker.id, why))
            context.release(worker)
    if state.workers:
        return
    if (due := _clean_up_due(state)) is not None:
        if context.now >= due:
            request_worker(context, 0, "pruner")
        return
    if not ending.failed:
        halts.check(context, ended=True)
    ending = state.halt or ending
    failure = None if ending.failed else _no_result(state, ending.why)
    context.emit(records.SweepFinished(context.now, ending.failed or failure is not None, failure or ending.why))


def _clean_up_due(state: SweepState) -> float | None:
    """When to delete the unwanted checkpoints. After the last try they stay until the sweep ends again."""
    failed = state.failed_clean_ups
    if state.pruned or len(failed) >= _CLEAN_UP_TRIES:
        return None
    return failed[-1].at + _CLEAN_UP_BACKOFF.after(len(failed)) if failed else 0.0


def _no_result(state: SweepState, ended: Why) -> Why | None:
    if state.leader is not None:
        return None
    counted = state.counted_trials
    if counted and all(trial.outcome == "failed" for trial in counted):
        return failures.with_last_failure(state, Why("AllTrialsFailed", "Every trial failed."))
    if state.trials and not counted:
        return Why("NoResult", f"{ended.detail} Every trial is excluded: raise the budget to run new ones.")
    which = (
        "No trial, but for those that failed,"
        if any(trial.steps for trial in counted if trial.outcome == "failed")
        else "No trial"
    )
    detail = f"{ended.detail} {which} reported a finite {state.spec.objective.metric}."
    return failures.with_last_failure(state, Why("NoResult", detail))


def reopen(context: DecisionContext) -> None:
    state = context.state
    if not state.edited_since_ending:
        return
    may_go_on = not _budget_spent(state, context.now) and not failures.too_many(state)
    has_work = state.active or next(context.policies.scheduler.work(state, context.now), None) is not None
    # With its results excluded, a sweep that had succeeded must end again, this time as one with no result.
    if (may_go_on and has_work) or (state.phase == "Succeeded" and state.leader is None):
        context.emit(records.SweepReopened(context.now))


def ending_due(state: SweepState) -> list[float | None]:
    """When the shutdown stops waiting for the last pruning, and when it tries that again."""
    if state.ending is None or state.finished:
        return []
    pruners = (worker for worker in state.workers.values() if worker.role == "pruner" and not worker.released)
    return [_clean_up_due(state), *(worker.requested_at + PRUNER_SECONDS for worker in pruners)]
