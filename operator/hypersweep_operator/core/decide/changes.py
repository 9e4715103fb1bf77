"""Edits of the spec, and changes of the code. Results from before and after one are mixed only if the user says so."""

from collections.abc import Iterable

from hypersweep_operator.api.changes import experiment_changes
from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.api.wording import plain
from hypersweep_operator.core import observations, records
from hypersweep_operator.core.decide.attempts import end_attempt
from hypersweep_operator.core.decide.turn import Turn
from hypersweep_operator.core.records import Why
from hypersweep_operator.core.state import Attempt, SweepState

_MEND = (
    "so earlier and later scores may not be comparable. Undo the change, or set spec.earlierResults: "
    "exclude lets only later trials win, and keep ranks all trials together."
)


def refusal(state: SweepState, spec: SweepSpec) -> str | None:
    """Why a resolved spec cannot be taken yet."""
    changed = experiment_changes(state.spec, spec)
    is_void = state.halt is not None and state.halt.voids_results
    if not changed or spec.earlier_results is not None or not state.has_results or is_void:
        return None
    return f"This edit changes {' and '.join(changed)} after trials have trained, {_MEND}"


def take_edit(turn: Turn, spec: SweepSpec) -> None:
    state = turn.state
    if spec.to_json() == state.spec.to_json():
        return
    if refused := refusal(state, spec):
        # The first result arrived after the driver had accepted the edit.
        turn.halt(Why("ExperimentChanged", refused), voids_results=False)
        return
    changed = experiment_changes(state.spec, spec)
    turn.emit(records.SpecChanged(turn.now, spec.to_json()))
    if changed:
        _accept(turn, f"An edit changed {' and '.join(changed)}.", state.live_attempts.values())
    if state.halt is not None and state.halt.voids_results:
        _exclude(turn, _trials_that_trained(state), state.halt.why)
    _exclude_if_asked(turn)


def take_code(turn: Turn, seen: observations.CodeSeen) -> None:
    state = turn.state
    worker = state.workers.get(seen.worker)
    # A worker from before an edit of the template is known to differ.
    if worker is None or worker.outdated:
        return
    new = {name: digest for name, digest in seen.digests.items() if state.code.get(name) != digest}
    if changed := ", ".join(plain(name, 200) for name in sorted(new.keys() & state.code.keys())[:5]):
        if state.spec.earlier_results is None:
            why = Why("CodeChanged", f"What the trials run has changed in mid-sweep ({changed}), {_MEND}")
            turn.halt(why, voids_results=False)
            _cancel(turn, worker.attempts.values())
            return
        others = (each for each in state.live_attempts.values() if worker.id not in each.workers)
        _accept(turn, f"What the trials run has changed ({changed}).", others)
        _exclude_if_asked(turn)
        new = dict(seen.digests)
    if new:
        turn.emit(records.CodeRecorded(turn.now, new))


def _accept(turn: Turn, detail: str, earlier_attempts: Iterable[Attempt]) -> None:
    state = turn.state
    keeps = state.spec.earlier_results == "keep"
    trials = len(state.trials) if keeps else _trials_that_trained(state)
    turn.emit(records.ExperimentChanged(turn.now, trials, Why("ExperimentChanged", detail)))
    if not keeps:
        # These have no result yet, and can simply start again.
        _cancel(turn, (each for each in earlier_attempts if each.trial >= trials))


def _cancel(turn: Turn, attempts: Iterable[Attempt]) -> None:
    for attempt in list(attempts):
        end_attempt(turn, attempt, "cancelled", "The experiment changed.")


def _trials_that_trained(state: SweepState) -> int:
    """How many trials there are up to the last one that has trained."""
    trained = (each for each in reversed(state.trials) if any(fold.steps or fold.checkpoints for fold in each.folds))
    return next((trial.id + 1 for trial in trained), 0)


def _exclude_if_asked(turn: Turn) -> None:
    if (change := turn.state.change) is not None and turn.state.spec.earlier_results == "exclude":
        _exclude(turn, change.trials, change.why)


def _exclude(turn: Turn, trials: int, cause: Why) -> None:
    state = turn.state
    if trials <= state.first_counted_trial and not state.failed_saves:
        return
    why = Why("Excluded", f"The results so far no longer count. {cause.detail}")
    for trial in state.trials[state.first_counted_trial : trials]:
        if trial.is_alive:
            turn.emit(records.TrialStopped(turn.now, trial.id, why))
    turn.emit(records.ResultsExcluded(turn.now, max(trials, state.first_counted_trial), why))
