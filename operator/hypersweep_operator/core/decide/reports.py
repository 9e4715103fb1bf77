"""What follows from a report: a point on the curve, the end of the trial, or a verdict."""

from collections.abc import Mapping

from hypersweep_operator.core import observations, records
from hypersweep_operator.core.decide import last_standing
from hypersweep_operator.core.decide.cutoff import stopping_verdict
from hypersweep_operator.core.decide.turn import Turn
from hypersweep_operator.core.records import Reason, Why
from hypersweep_operator.core.schedulers.base import Verdict
from hypersweep_operator.core.state import DIVERGED, Attempt, Fold, Metrics, SweepState, Trial
from hypersweep_operator.core.winner import must_save_first

# Past this many points, a curve keeps one for each 2% of steps: about 470 for a trial of 100,000 steps.
_UNTHINNED_POINTS = 128
_THINNED_GROWTH = 1.02


def take_report(turn: Turn, attempt: Attempt, report: observations.Reported, *, last: bool = False) -> None:
    state = turn.state
    trial = state.trials[attempt.trial]
    fold = trial.folds[attempt.fold]
    metric = state.spec.objective.metric
    rungs_before = len(trial.rung_scores)
    finished = None
    # Reports that were on their way when the trial was completed must not change its score.
    counts = metric in report.metrics and not fold.done and trial.outcome != "completed"
    if counts and _starts_over(attempt, fold, report):
        why = Why(
            "StartedOver",
            f"It had no checkpoint, so it trained again. Its new values replace those from step {report.step} on.",
        )
        turn.emit(records.CurveRestarted(turn.now, trial.id, attempt.id, report.step, why))
    # A restored trial repeats steps. The first value stands, as decisions may rest on it.
    if is_new := (counts and report.step > fold.step):
        finished = _finish_by_report(state, report)
        stop = _stop_condition(state, report)
        milestone = last or bool(finished or stop) or report.step >= (state.next_rung_step(trial) or report.step + 1)
        if milestone or _is_kept(state, fold, report):
            _record(turn, attempt, fold, report, with_metrics=milestone or _may_set_score(state, trial, report))
            if finished is None and not must_save_first(state, trial):
                finished = stop or _finish_by_patience(state, fold)
    elif counts and _is_better_repeat(state, attempt, report):
        value, others = report.metrics[metric], other_metrics(state, report.metrics)
        turn.emit(records.StepReported(turn.now, trial.id, attempt.id, report.step, value, metrics=others))
    if report.checkpoint is not None:
        take_checkpoint(turn, attempt, report.checkpoint, report.step, partial=False, resumable=report.resumable)
    if finished is not None:
        complete_fold(turn, trial, fold, finished)
    if is_new:
        judge(turn, trial, rungs_before)
        _give_way(turn, trial, attempt)


def other_metrics(state: SweepState, metrics: Mapping[str, float | None]) -> Metrics | None:
    return {name: value for name, value in metrics.items() if name != state.spec.objective.metric} or None


def take_checkpoint(turn: Turn, attempt: Attempt, name: str, step: int, *, partial: bool, resumable: bool) -> None:
    # A repeated message may name a checkpoint that has been pruned since.
    if all(each.name != name and each.step <= step for each in attempt.saved):
        turn.emit(records.CheckpointSaved(turn.now, attempt.trial, attempt.id, name, step, partial, resumable))


def complete_fold(turn: Turn, trial: Trial, fold: Fold, why: Why) -> None:
    if not trial.is_alive or fold.done:
        return
    if len(trial.folds) > 1:
        turn.emit(records.FoldCompleted(turn.now, trial.id, fold.index, why))
    if len(trial.folds) == 1 or all(each.done for each in trial.folds):
        turn.emit(records.TrialCompleted(turn.now, trial.id, why))


def judge(turn: Turn, trial: Trial, rungs_before: int) -> None:
    state = turn.state
    new_rungs = range(rungs_before, len(trial.rung_scores))
    if trial.is_alive and any(trial.rung_scores[rung] == DIVERGED for rung in new_rungs):
        turn.emit(
            records.TrialStopped(turn.now, trial.id, Why("Diverged", f"It had no finite value at step {trial.step}."))
        )
    if trial.outcome != "running":
        return
    turn.reporters.add(trial.id)
    verdict = turn.policies.scheduler.judge(state, trial, new_rungs, turn.now)
    if verdict is not None and verdict.action == "pause":
        verdict = last_standing.spare(turn, trial, verdict)
    if verdict is not None and verdict.action == "pause" and not trial.can_pause:
        verdict = stopping_verdict(state, trial, verdict.rung)
    if verdict is None:
        return
    if verdict.action == "stop" and must_save_first(state, trial):
        detail = f"Its {state.show(trial.score)} was the best so far, and its script may not have saved the model yet."
        verdict = Verdict("promote", verdict.rung, Why("Leader", detail))
    if verdict.action == "stop":
        turn.emit(records.TrialStopped(turn.now, trial.id, verdict.why))
    elif verdict.action == "pause":
        turn.emit(records.TrialPaused(turn.now, trial.id, verdict.rung, verdict.why))
    elif new_rungs:
        turn.emit(records.TrialPromoted(turn.now, trial.id, verdict.why))


def _give_way(turn: Turn, trial: Trial, attempt: Attempt) -> None:
    """A fold at the rung leaves its room to one that waits, or the trial would be judged only at its end."""
    rung = turn.state.next_rung_step(trial)
    if rung is None or attempt.order != "run" or not trial.can_pause or not turn.policies.scheduler.folds_take_turns:
        return
    behind = (fold.attempt for fold in trial.folds if fold.step < rung and not fold.done)
    if trial.folds[attempt.fold].step >= rung and any(each is None or each.placed_at is None for each in behind):
        why = Why("OtherFoldsWait", f"Other folds had no room to reach step {rung}.")
        turn.emit(records.AttemptOrdered(turn.now, trial.id, attempt.id, "pause", why))


def _starts_over(attempt: Attempt, fold: Fold, report: observations.Reported) -> bool:
    """Such an attempt trains another model, which may replace the first one in the trial's output folder."""
    return attempt.step == attempt.recorded_step == 0 and report.step <= fold.step


def _may_set_score(state: SweepState, trial: Trial, report: observations.Reported) -> bool:
    objective = state.spec.objective
    if trial.score is None or objective.scoring == "last" or state.spec.folds > 1:
        return True
    return state.orient(report.metrics[objective.metric]) > trial.score


def _is_better_repeat(state: SweepState, attempt: Attempt, report: observations.Reported) -> bool:
    """The agent saves no model worse than this one, so without it a later best score could have no checkpoint."""
    objective, best = state.spec.objective, state.trials[attempt.trial].score
    if report.checkpoint is None or report.step <= attempt.step or best is None:
        return False
    score = state.orient(report.metrics.get(objective.metric))
    return objective.scoring == "best" and state.spec.folds == 1 and score > best


def _is_kept(state: SweepState, fold: Fold, report: observations.Reported) -> bool:
    """A best value that is left out here still reaches the curve, as the `peak` of a later report."""
    target = state.spec.objective.target
    score = state.orient(report.metrics[state.spec.objective.metric])
    return (
        len(fold.steps) < _UNTHINNED_POINTS
        or report.step >= fold.step * _THINNED_GROWTH
        or report.checkpoint is not None
        or state.spec.scheduler.patience is not None
        or (state.spec.folds == 1 and target is not None and score >= state.orient(target))
    )


def _record(turn: Turn, attempt: Attempt, fold: Fold, report: observations.Reported, *, with_metrics: bool) -> None:
    metric = turn.state.spec.objective.metric
    timed_steps = 0 if report.partial else report.timed_steps or max(1, report.step - attempt.step)
    if report.peak is not None and fold.step < report.peak[0] < report.step:
        others = other_metrics(turn.state, report.peak_metrics or {})
        turn.emit(records.StepReported(turn.now, attempt.trial, attempt.id, *report.peak, metrics=others))
    others = other_metrics(turn.state, report.metrics) if with_metrics else None
    value = report.metrics[metric]
    turn.emit(
        records.StepReported(
            turn.now, attempt.trial, attempt.id, report.step, value, report.seconds, timed_steps, others, report.line
        )
    )


def _finish_by_report(state: SweepState, report: observations.Reported) -> Why | None:
    scheduler = state.spec.scheduler
    if scheduler.max_steps is not None and report.step >= scheduler.max_steps:
        return Why("MaxSteps", f"It reached step {report.step}.")
    if report.final:
        return Why(Reason.SCRIPT_ENDED, f"Step {report.step} was the script's last.")
    return None


def _stop_condition(state: SweepState, report: observations.Reported) -> Why | None:
    for condition in state.spec.scheduler.stop_when:
        value = report.metrics.get(condition.metric)
        if value is not None and (
            (condition.above is not None and value >= condition.above)
            or (condition.below is not None and value <= condition.below)
        ):
            return Why("StopCondition", f"{condition.metric} was {value:.6g} at step {report.step}.")
    return None


def _finish_by_patience(state: SweepState, fold: Fold) -> Why | None:
    count = state.spec.scheduler.patience
    if count is None or len(fold.scores) < 2 * count:
        return None
    before, latest = sum(fold.scores[-2 * count : -count]) / count, sum(fold.scores[-count:]) / count
    if latest > before:
        return None
    detail = f"By step {fold.step} its last {count} values averaged {state.show(latest)}, after {state.show(before)}."
    return Why("Patience", detail)
