"""Records about an attempt."""

import math
from dataclasses import replace

from hypersweep_operator.core import records
from hypersweep_operator.core.replay import scores
from hypersweep_operator.core.replay.handlers import by_record
from hypersweep_operator.core.replay.trials import give_order
from hypersweep_operator.core.state import Attempt, Checkpoint, Span, SweepState, Trial
from hypersweep_operator.core.timings import Pace


def note_placement(state: SweepState, attempt: Attempt, now: float) -> None:
    if any(state.workers[worker].placed_at is None for worker in attempt.workers):
        return
    attempt.placed_at = now
    placed = (each for each in reversed(state.trials[attempt.trial].attempts) if each.placed_at is not None)
    before = next((each for each in placed if each is not attempt), None)
    if before is not None and before.size != attempt.size:
        state.resizes += 1
    if len(attempt.workers) > 1 or (before is not None and attempt.size > before.size):
        state.refusals = 0


def _assigned(state: SweepState, record: records.AttemptAssigned) -> None:
    trial = state.trials[record.trial]
    fold = trial.folds[record.fold]
    resume_from = tuple(reversed(fold.checkpoints))
    step = resume_from[0].step if resume_from else 0
    spans = [Span(record.at, record.size, step)]
    attempt = fold.attempt = Attempt(record.attempt, trial.id, fold.index, record.workers, spans, resume_from, step)
    fold.last_group = record.workers if len(record.workers) > 1 else ()
    trial.attempts.append(attempt)
    state.attempts.append(attempt)
    state.live_attempts[attempt.id] = attempt
    for worker in record.workers:
        state.workers[worker].attempts[attempt.id] = attempt
        state.workers[worker].in_group = len(record.workers) > 1
    note_placement(state, attempt, record.at)


def _started(state: SweepState, record: records.AttemptStarted) -> None:
    attempt, trial = state.attempts[record.attempt], state.trials[record.trial]
    attempt.started, attempt.step = True, record.from_step
    attempt.spans[0] = replace(attempt.spans[0], from_step=record.from_step)
    trial.can_pause, trial.can_resize = record.can_pause, record.can_resize
    state.can_pause |= record.can_pause
    state.can_resize |= record.can_resize


def _reported(state: SweepState, record: records.StepReported) -> None:
    attempt, trial = state.attempts[record.attempt], state.trials[record.trial]
    fold = trial.folds[attempt.fold]
    if record.step <= fold.step:
        scores.raise_point(state, trial, record.step, state.orient(record.value), attempt.id)
        return
    _time(state, trial, attempt, record)
    attempt.reported_at = record.at
    attempt.step = record.step
    fold.steps.append(record.step)
    fold.scores.append(state.orient(record.value))
    if record.metrics is not None:
        trial.metrics = record.metrics
    scores.extend_curve(state, trial, attempt.id if len(trial.folds) == 1 else None)
    _match_score(trial, attempt)


def _time(state: SweepState, trial: Trial, attempt: Attempt, record: records.StepReported) -> None:
    timings = state.timings
    if attempt.training_at is None and attempt.placed_at is not None:
        # An attempt that first repeated lost steps reports late, which says nothing of its start-up.
        prompt = record.step - attempt.step <= max(1, record.timed_steps)
        repeated = (record.step - attempt.step) / max(1, record.timed_steps)
        attempt.training_at = max(attempt.placed_at, record.at - record.seconds * repeated)
        if prompt:
            timings.startups.add(attempt.training_at - attempt.placed_at)
    if record.seconds <= 0 or not record.timed_steps:
        return
    step_seconds = record.seconds / record.timed_steps
    trial.trained_seconds += step_seconds * (record.step - attempt.step)
    timings.longest_training = max(timings.longest_training, trial.trained_seconds)
    if len(attempt.spans) > 1 and attempt.step == attempt.spans[-1].from_step:
        return  # This step ran at two sizes.
    size = attempt.size
    pace = trial.paces.get(size) or trial.paces.setdefault(size, Pace())
    pace.seconds += record.seconds
    pace.steps += record.timed_steps
    if len(trial.paces) > 1:
        timings.learn(trial.id, trial.paces, size)
    if size <= timings.base:
        timings.base_steps.add(step_seconds * timings.speedup(size))


def _saved(state: SweepState, record: records.CheckpointSaved) -> None:
    attempt, trial = state.attempts[record.attempt], state.trials[record.trial]
    checkpoint = Checkpoint(record.name, record.step)
    trial.folds[attempt.fold].checkpoints.append(checkpoint)
    attempt.saved = (*(each for each in attempt.saved if each.step == record.step), checkpoint)
    if not record.partial:
        attempt.whole_save = checkpoint
        _match_score(trial, attempt)
    state.pruned = False


def _match_score(trial: Trial, attempt: Attempt) -> None:
    """Either may come first: a report that thinning left out is recorded after its save, when the attempt ends."""
    save = attempt.whole_save
    earned = save is not None and (attempt.id, save.step) == (trial.score_attempt, trial.score_step)
    if earned and trial.score_checkpoint is None and save in trial.folds[attempt.fold].checkpoints:
        trial.score_checkpoint = save


def _warned(state: SweepState, record: records.AttemptWarned) -> None:
    state.attempts[record.attempt].warnings.append(record.why)
    state.warnings[record.why.reason] = f"Trial {record.trial}: {record.why.detail}"


def _ordered(state: SweepState, record: records.AttemptOrdered) -> None:
    give_order(state.attempts[record.attempt], record.order, record.why)


def _resized(state: SweepState, record: records.AttemptResized) -> None:
    attempt = state.attempts[record.attempt]
    attempt.spans.append(Span(record.at, record.size, attempt.step))
    state.resizes += 1


def _in_place_refused(state: SweepState, record: records.InPlaceResizeRefused) -> None:
    attempt = state.attempts[record.attempt]
    attempt.in_place_refused = True
    state.workers[attempt.workers[0]].size = math.ceil(attempt.size)
    state.trials[attempt.trial].folds[attempt.fold].sized_at = record.at


def _ended(state: SweepState, record: records.AttemptEnded) -> None:
    attempt, trial = state.live_attempts.pop(record.attempt), state.trials[record.trial]
    attempt.ended_at, attempt.cause = record.at, record.cause
    attempt.message, attempt.exit_code, attempt.resume_from = record.message, record.exit_code, ()
    trial.folds[attempt.fold].attempt = None
    for worker in attempt.workers:
        del state.workers[worker].attempts[attempt.id]
    trial.metrics = record.metrics or trial.metrics
    trial.crashes += record.cause == "crashed"
    state.interruptions += record.cause == "interrupted"


HANDLERS = by_record(_assigned, _started, _reported, _saved, _warned, _ordered, _resized, _in_place_refused, _ended)
