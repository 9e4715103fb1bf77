"""What agents say about their attempts, and what an attempt's end means for its trial."""

from hypersweep_operator.core.engine import reports, rung_verdicts
from hypersweep_operator.core.engine.context import DecisionContext
from hypersweep_operator.core.model import observations, records
from hypersweep_operator.core.model.records import Cause, Reason, Why
from hypersweep_operator.core.model.state import Attempt

_MOST_WARNINGS = 8
_MOST_INTERRUPTIONS = 20


def take_event(context: DecisionContext, event: observations.AttemptEvent) -> None:
    attempt = context.state.live_attempts.get(event.attempt)
    if attempt is None or event.worker not in attempt.workers:
        return
    leads = event.worker == attempt.workers[0]
    match event:
        case observations.Reported() if leads:
            reports.take_report(context, attempt, event)
        case observations.Saved() if leads:
            reports.take_checkpoint(
                context, attempt, event.name, event.step, partial=event.partial, resumable=event.resumable
            )
        case observations.Started() if leads:
            _take_start(context, attempt, event)
        case observations.Warned():
            known = [warning.reason for warning in attempt.warnings]
            if event.why.reason not in known and len(known) < _MOST_WARNINGS:
                context.emit(records.AttemptWarned(context.now, attempt.trial, attempt.id, event.why))
        case observations.NotSaved():
            # Each failure counts until a save has worked. After that, one warning an attempt is enough.
            counts = not context.state.has_checkpoints and event.why not in attempt.warnings and not context.state.halt
            if counts or all(warning.reason != event.why.reason for warning in attempt.warnings):
                context.emit(records.SaveFailed(context.now, attempt.trial, attempt.id, event.why))
        case observations.Halted():
            context.halt(event.why)
            end_attempt(context, attempt, "cancelled", event.why.detail)
        case observations.Ended():
            _take_end(context, attempt, event, leads=leads)


def _take_start(context: DecisionContext, attempt: Attempt, event: observations.Started) -> None:
    """A script says this again if it finds that it cannot do what it first said."""
    trial = context.state.trials[attempt.trial]
    can = (event.can_pause and context.state.storage is not None, event.can_resize)
    if not attempt.started or can != (trial.can_pause, trial.can_resize):
        context.emit(records.AttemptStarted(context.now, trial.id, attempt.id, *can, event.from_step))


def _take_end(context: DecisionContext, attempt: Attempt, event: observations.Ended, *, leads: bool) -> None:
    if event.cause == "interrupted":
        context.release(context.state.workers[event.worker])
    metrics = None
    if leads and event.last is not None:
        reports.take_report(context, attempt, event.last, last=True)
        fold = context.state.trials[attempt.trial].folds[attempt.fold]
        others = reports.other_metrics(context.state, event.last.metrics)
        metrics = (
            others if event.last.step == attempt.recorded_step == fold.step and fold.step not in fold.metrics else None
        )
    if leads and event.cut_short and not event.output:
        _note_missing_model(context, attempt)
    # Only the first member knows how the attempt ended, but any member can break it.
    if leads or event.cause in ("crashed", "outOfMemory"):
        output, unread = leads and event.output, event.unread if leads else None
        end_attempt(
            context, attempt, event.cause, event.message, event.exit_code, metrics, output=output, unread=unread
        )


def _note_missing_model(context: DecisionContext, attempt: Attempt) -> None:
    """If maxSteps ends a script before it saves, it will do so in every trial."""
    state, limit = context.state, context.state.spec.scheduler.max_steps
    if limit is None or attempt.step < limit or state.has_checkpoints or state.storage is None:
        return
    why = Why(
        "EndedBeforeSaving",
        f"The script has more steps than spec.scheduler.maxSteps, {limit}, so it was ended before it could save a "
        f"model. Have it train for {limit} steps, or save after each step, or raise maxSteps.",
    )
    if state.spec.has_output_folder and not state.has_outputs:
        context.halt(why)
    elif why.reason not in state.warnings:
        context.emit(records.AttemptWarned(context.now, attempt.trial, attempt.id, why))


def end_attempt(
    context: DecisionContext,
    attempt: Attempt,
    cause: Cause,
    message: str = "",
    exit_code: int | None = None,
    metrics: dict[str, float | None] | None = None,
    *,
    output: bool = False,
    unread: tuple[str, ...] | None = None,
) -> None:
    state = context.state
    trial = state.trials[attempt.trial]
    fold = trial.folds[attempt.fold]
    workers = [state.workers[worker] for worker in attempt.workers]
    disrupted = any(worker.released for worker in workers)
    # A group leaves as one when any member is sent SIGTERM, and the first member's word may arrive first.
    if (cause == "crashed" and disrupted) or (cause == "left" and (disrupted or len(workers) > 1)):
        cause = "interrupted"
    elif cause == "left" and attempt.order == "run":
        cause, message = "crashed", message or "The script left although it was not asked to."
    elif cause == "completed" and not fold.steps:
        cause, message = "noMetric", f"The script ended without reporting {state.spec.objective.metric}."
    if cause == "interrupted" and attempt.order != "run":
        cause = "left"
    if cause in ("completed", "left"):
        message = ""
    context.emit(
        records.AttemptEnded(context.now, trial.id, attempt.id, cause, message, exit_code, metrics, output, unread)
    )
    for worker in workers:
        if worker.in_group:
            context.release(worker)
    if cause == "completed":
        step_before, rungs_before = trial.step, len(trial.rung_scores)
        reports.complete_fold(
            context, trial, fold, Why(Reason.SCRIPT_ENDED, f"The script ended after step {fold.step}.")
        )
        if trial.step > step_before:
            rung_verdicts.judge(context, trial, rungs_before)
    elif (
        cause in ("crashed", "outOfMemory") and attempt.order == "finish" and trial.outcome not in ("failed", "stopped")
    ):
        # What follows the training, such as a check or the save, is part of the experiment.
        detail = f"It crashed after its last step, so its score does not count.\n{message}"
        context.emit(records.TrialFailed(context.now, trial.id, Why("CrashedAfterLastStep", detail.strip())))
    elif trial.outcome == "running" and not fold.done and (why := _failure(context, attempt)):
        context.emit(records.TrialFailed(context.now, trial.id, why))


def _failure(context: DecisionContext, attempt: Attempt) -> Why | None:
    """The same parameters would run out of memory, or omit the metric, again; a crash may pass."""
    if attempt.cause == "outOfMemory":
        return Why("OutOfMemory", f"It ran out of memory. {attempt.message}".strip())
    if context.state.trials[attempt.trial].folds[attempt.fold].interruptions >= _MOST_INTERRUPTIONS:
        detail = f"It was interrupted {_MOST_INTERRUPTIONS} times in a row, and got no further."
        return Why("InterruptedTooOften", f"{detail}\n{attempt.message}".strip())
    if attempt.cause == "noMetric":
        return Why("NoMetric", attempt.message)
    if attempt.cause == "crashed" and context.state.trials[attempt.trial].crashes > context.state.spec.failures.retries:
        code = "" if attempt.exit_code is None else f" with exit code {attempt.exit_code}"
        return Why("Crashed", f"It crashed{code}, and had no retry left.\n{attempt.message}".strip())
    return None
