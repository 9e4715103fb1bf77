"""Handles edits of the spec and changes of the code.

Results from before and after a change are ranked together only if the user sets spec.earlierResults to keep.
"""

from collections.abc import Iterable

from hypersweep_operator.api.changes import experiment_changes
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.api.wording import plain
from hypersweep_operator.core.engine.attempts import end_attempt
from hypersweep_operator.core.engine.context import DecisionContext
from hypersweep_operator.core.model import observations, records
from hypersweep_operator.core.model.records import Why
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.trial import Attempt

_ADVICE = (
    "so earlier and later scores may not be comparable. Undo the change, or set spec.earlierResults: "
    "exclude lets only later trials win, and keep ranks all trials together."
)


def refusal(state: SweepState, spec: SweepSpec) -> str | None:
    """The message for the user, if this edit cannot be accepted until spec.earlierResults is set."""
    changed = experiment_changes(state.spec, spec)
    is_void = state.halt is not None and state.halt.voids_results
    if not changed or spec.earlier_results is not None or not state.has_results or is_void:
        return None
    return f"This edit changes {' and '.join(changed)} after trials have trained, {_ADVICE}"


def take_edit(context: DecisionContext, spec: SweepSpec) -> None:
    state = context.state
    if spec.to_json() == state.spec.to_json():
        return
    if refused := refusal(state, spec):
        # The first result arrived after the driver had accepted the edit.
        context.halt(Why("ExperimentChanged", refused), voids_results=False)
        return
    changed = experiment_changes(state.spec, spec)
    context.emit(records.SpecChanged(context.now, spec.to_json()))
    if changed:
        _accept(context, f"An edit changed {' and '.join(changed)}.", state.live_attempts.values())
    if state.halt is not None and state.halt.voids_results:
        _exclude(context, _trials_that_trained(state), state.halt.why)
    _exclude_if_asked(context)


def take_code(context: DecisionContext, seen: observations.CodeSeen) -> None:
    state = context.state
    worker = state.workers.get(seen.worker)
    # A worker from before an edit of the template is known to differ.
    if worker is None or worker.outdated:
        return
    new = {name: digest for name, digest in seen.digests.items() if state.code.get(name) != digest}
    if changed := ", ".join(plain(name, 200) for name in sorted(new.keys() & state.code.keys())[:5]):
        if state.spec.earlier_results is None:
            why = Why("CodeChanged", f"What the trials run has changed in mid-sweep ({changed}), {_ADVICE}")
            context.halt(why, voids_results=False)
            _cancel(context, worker.attempts.values())
            return
        others = (each for each in state.live_attempts.values() if worker.id not in each.workers)
        _accept(context, f"What the trials run has changed ({changed}).", others)
        _exclude_if_asked(context)
        new = dict(seen.digests)
    if new:
        context.emit(records.CodeRecorded(context.now, new))


def _accept(context: DecisionContext, detail: str, earlier_attempts: Iterable[Attempt]) -> None:
    state = context.state
    keeps = state.spec.earlier_results == "keep"
    trials = len(state.trials) if keeps else _trials_that_trained(state)
    context.emit(records.ExperimentChanged(context.now, trials, Why("ExperimentChanged", detail)))
    if not keeps:
        # These have no result yet, and can simply start again.
        _cancel(context, (each for each in earlier_attempts if each.trial >= trials))


def _cancel(context: DecisionContext, attempts: Iterable[Attempt]) -> None:
    for attempt in list(attempts):
        end_attempt(context, attempt, "cancelled", "The experiment changed.")


def _trials_that_trained(state: SweepState) -> int:
    """How many trials there are up to the last one that has trained."""
    trained = (each for each in reversed(state.trials) if any(fold.steps or fold.checkpoints for fold in each.folds))
    return next((trial.id + 1 for trial in trained), 0)


def _exclude_if_asked(context: DecisionContext) -> None:
    if (change := context.state.change) is not None and context.state.spec.earlier_results == "exclude":
        _exclude(context, change.trials, change.why)


def _exclude(context: DecisionContext, trials: int, cause: Why) -> None:
    state = context.state
    if trials <= state.first_counted_trial and not state.failed_saves:
        return
    why = Why("Excluded", f"The results so far no longer count. {cause.detail}")
    for trial in state.trials[state.first_counted_trial : trials]:
        if trial.is_alive:
            context.emit(records.TrialStopped(context.now, trial.id, why))
    context.emit(records.ResultsExcluded(context.now, max(trials, state.first_counted_trial), why))
