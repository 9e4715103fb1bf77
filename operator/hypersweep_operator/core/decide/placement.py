"""Giving workers to the trials that have a claim, and letting go of the rest."""

from hypersweep_operator.api.base import seconds
from hypersweep_operator.core import records, sizes
from hypersweep_operator.core.decide.attempts import end_attempt
from hypersweep_operator.core.decide.turn import Turn
from hypersweep_operator.core.records import Why
from hypersweep_operator.core.state import Attempt, Fold, SweepState, Trial, Worker


def request_worker(turn: Turn, size: int, role: records.Role = "trial", **where: int | None) -> int:
    worker = turn.state.workers_requested
    turn.emit(records.WorkerRequested(turn.now, worker, size, role, **where))
    return worker


def place(turn: Turn) -> None:
    for trial in turn.state.active.values():
        for fold in trial.folds:
            if fold.attempt is None and not fold.done and (workers := _find_workers(turn, trial, fold)):
                attempt = len(turn.state.attempts)
                turn.emit(records.AttemptAssigned(turn.now, trial.id, attempt, fold.index, fold.size, workers))


def _find_workers(turn: Turn, trial: Trial, fold: Fold) -> tuple[int, ...]:
    state = turn.state
    layout = sizes.layout(state.spec.resources, fold.size)
    if state.in_use <= state.spec.resources.total and len(layout) == 1:
        usable = (worker for worker in state.workers.values() if _can_take(state, worker, fold.size))
        # The fullest first, so that packed trials leave whole GPUs free.
        if (worker := max(usable, key=lambda worker: len(worker.attempts), default=None)) is not None:
            return (worker.id,)
    if state.in_use + sum(layout) > state.spec.resources.total or (len(layout) > 1 and _backs_off(turn, trial)):
        return ()
    return tuple(request_worker(turn, size) for size in layout)


def _backs_off(turn: Turn, trial: Trial) -> bool:
    return turn.now < turn.state.grow_after and bool(trial.attempts) and trial.attempts[-1].cause == "cancelled"


def _can_take(state: SweepState, worker: Worker, size: float) -> bool:
    if worker.attempts and size >= 1:
        return False
    if worker.released or worker.resizing or worker.role != "trial" or worker.size != max(size, 1):
        return False
    if not worker.attempts:
        return bool(state.spec.workers.reuse) or size < 1
    # A trial that is about to fill the GPU, or to leave it for a larger one, gets no new neighbour.
    load = sum(max(each.size, state.trials[each.trial].size) for each in worker.attempts.values())
    return load + size <= 1 + sizes.SLACK


def release_idle(turn: Turn) -> None:
    for worker in list(turn.state.workers.values()):
        if worker.role == "trial" and not worker.attempts:
            turn.release(worker)
        elif worker.holds_for is not None and not worker.released:
            attempt = turn.state.attempts[worker.holds_for]
            trial = turn.state.trials[attempt.trial]
            if attempt.ended_at is not None or trial.outcome != "running" or trial.size <= attempt.size:
                turn.release(worker)


def cancel_unstarted(turn: Turn) -> None:
    """End attempts that no agent has seen, once they are not wanted or have waited too long for room."""
    state = turn.state
    for attempt in list(state.live_attempts.values()):
        if attempt.started or is_deliverable(state, attempt):
            continue
        trial = state.trials[attempt.trial]
        if attempt.order != "run" or attempt.size != trial.size:
            end_attempt(turn, attempt, "cancelled")
        elif (due := placement_due(state, attempt)) is not None and turn.now >= due:
            smaller = (each.size for each in reversed(trial.attempts) if each.placed_at and each.size < attempt.size)
            size = sizes.fit(state.spec.resources, next(smaller, 0))
            why = Why("NoRoom", f"The cluster had no room for size {attempt.size:g}.")
            end_attempt(turn, attempt, "cancelled", why.detail)
            turn.emit(records.ResizeAbandoned(turn.now, trial.id, size, why))


def is_deliverable(state: SweepState, attempt: Attempt) -> bool:
    """Whether the attempt's agents have been told of it. A group starts only when it is whole."""
    return state.trials[attempt.trial].params is not None and all(
        state.workers[worker].address is not None for worker in attempt.workers
    )


def placement_due(state: SweepState, attempt: Attempt) -> float | None:
    """When to stop waiting. A trial of the smallest size waits for ever, unless part of it holds GPUs meanwhile."""
    if attempt.placed_at is not None:
        return None
    since: float | None = attempt.spans[0].at
    if attempt.size <= max(1, sizes.smallest(state.spec.resources)):
        placed = (state.workers[worker].placed_at for worker in attempt.workers)
        since = min((at for at in placed if at is not None), default=None)
    return None if since is None else since + seconds(state.spec.resources.placement_timeout)
