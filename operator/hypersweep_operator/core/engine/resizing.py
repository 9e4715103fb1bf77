"""Resizes a running attempt: in place, or by saving a checkpoint and resuming on a new worker."""

import math
from itertools import zip_longest

from hypersweep_operator.api.base import seconds
from hypersweep_operator.core.engine.context import DecisionContext
from hypersweep_operator.core.engine.placement import request_worker
from hypersweep_operator.core.model import records, sizes
from hypersweep_operator.core.model.records import Reason, Why
from hypersweep_operator.core.model.state import SweepState, Worker
from hypersweep_operator.core.model.trial import Attempt, Trial


def carry_out(context: DecisionContext) -> None:
    state = context.state
    for attempt in state.live_attempts.values():
        trial = state.trials[attempt.trial]
        worker = state.workers[attempt.workers[0]]
        if attempt.size == trial.size == worker.size:
            continue
        alone = len(worker.attempts) == 1 and not worker.in_group
        if attempt.order != "run" or (
            attempt.size == trial.size and not (alone and worker.size != math.ceil(trial.size))
        ):
            continue
        if alone and math.ceil(trial.size) == worker.size and not worker.resizing:
            context.emit(records.AttemptResized(context.now, trial.id, attempt.id, trial.size))
        elif alone and state.spec.resources.name == "cpu" and not attempt.in_place_refused:
            _in_place(context, trial, attempt, worker)
        elif not trial.can_pause and attempt.step == 0 and trial.size < attempt.size:
            context.emit(records.AttemptOrdered(context.now, trial.id, attempt.id, "stop", _moves(trial, attempt)))
        elif not trial.can_pause:
            _abandon(context, trial, attempt, "It cannot save, so it cannot move to another worker.")
        elif trial.size < attempt.size or _reserve_growth(context, trial, attempt):
            context.emit(records.AttemptOrdered(context.now, trial.id, attempt.id, "pause", _moves(trial, attempt)))


def _moves(trial: Trial, attempt: Attempt) -> Why:
    return Why(Reason.RESIZED, f"It moves from size {attempt.size:g} to {trial.size:g}.")


def resize_due(state: SweepState, attempt: Attempt) -> float | None:
    """When to stop waiting for the cluster to make room."""
    waits = attempt.placeholders or (state.workers[attempt.workers[0]].resizing and not attempt.in_place_refused)
    if attempt.order != "run" or not waits:
        return None
    asked = [state.workers[each].requested_at for each in attempt.placeholders]
    since = max([state.trials[attempt.trial].folds[attempt.fold].sized_at, *asked])
    return since + seconds(state.spec.resources.placement_timeout)


def _is_overdue(context: DecisionContext, attempt: Attempt) -> bool:
    due = resize_due(context.state, attempt)
    return due is not None and context.now >= due


def _in_place(context: DecisionContext, trial: Trial, attempt: Attempt, worker: Worker) -> None:
    state, size = context.state, math.ceil(trial.size)
    if worker.size != size:
        if size <= worker.held or state.in_use + size - worker.held <= state.spec.resources.total:
            context.emit(records.WorkerResizeRequested(context.now, worker.id, size))
    elif _is_overdue(context, attempt):
        why = Why("Deferred", "The node did not apply the new limits in time.")
        context.emit(records.InPlaceResizeRefused(context.now, trial.id, attempt.id, why))


def _reserve_growth(context: DecisionContext, trial: Trial, attempt: Attempt) -> bool:
    """Reserves the extra GPUs with placeholder workers, and returns True once those are on nodes.

    The trial trains on meanwhile, because GPUs that look free may be scattered over nodes or beyond a quota.
    """
    state = context.state
    shared = len(state.workers[attempt.workers[0]].attempts) > 1
    pairs = zip_longest(sizes.layout(state.spec.resources, trial.size), () if shared else attempt.workers)
    extras = [(size - (0 if old is None else state.workers[old].size), old) for size, old in pairs]
    missing = [(extra, old) for extra, old in extras if extra > 0]
    holders = [state.workers[each] for each in attempt.placeholders]
    if not holders and missing:
        if state.in_use + sum(extra for extra, _ in missing) <= state.spec.resources.total:
            for extra, old in missing:
                request_worker(context, extra, "placeholder", holds_for=attempt.id, beside=old)
        return False
    if len(holders) >= len(missing) and all(holder.placed_at is not None for holder in holders):
        return True
    if len(holders) < len(missing) or _is_overdue(context, attempt):
        _abandon(context, trial, attempt, f"The cluster had no room for size {trial.size:g}.")
    return False


def _abandon(context: DecisionContext, trial: Trial, attempt: Attempt, detail: str) -> None:
    context.emit(records.ResizeAbandoned(context.now, trial.id, attempt.size, Why("NoRoom", detail)))
