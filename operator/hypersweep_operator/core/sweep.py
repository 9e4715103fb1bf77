"""The core's entry point: observations in, records out."""

from collections.abc import Iterable

from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core import observations, records, search
from hypersweep_operator.core.decide import (
    admission,
    attempts,
    changes,
    failures,
    lifecycle,
    placement,
    pruning,
    resizing,
    workers,
)
from hypersweep_operator.core.decide.turn import Policies, Turn
from hypersweep_operator.core.observations import Observation
from hypersweep_operator.core.policies import policies_for, resolve
from hypersweep_operator.core.records import Record
from hypersweep_operator.core.replay import replay
from hypersweep_operator.core.search.question import Evidence, Question
from hypersweep_operator.core.state import SweepState, Trial

_MOST_PASSES = 8


class Sweep:
    """A state and its policies. The driver must commit the records of `decide` before it acts on the state."""

    def __init__(self, state: SweepState, policies: Policies | None = None) -> None:
        self.state = state
        self.policies = policies or policies_for(state.spec)
        # So that a question costs a copy of this list, not of every curve.
        self._evidence: dict[int, Evidence] = {}
        self._stale = set(range(len(state.trials)))

    @classmethod
    def open(
        cls, journal: Iterable[Record], opened: observations.Opened, now: float, policies: Policies | None = None
    ) -> tuple["Sweep", list[Record]]:
        """Replay a journal, or start a sweep if it is empty. Returns the records to append.

        A spec that differs from the journal's takes effect with the next `SpecSeen`.
        """
        past = list(journal)
        new: list[Record] = []
        if not past:
            spec = resolve(opened.spec, seed=opened.seed, reuse=opened.reuse)
            brackets = policies_for(spec).scheduler.brackets(spec)
            new.append(records.SweepStarted(now, opened.name, spec.to_json(), brackets, search.trial_limit(spec)))
            new += [
                records.EarlierTrialAdded(now, each.params, each.steps, each.values, each.completed)
                for each in opened.earlier
            ]
        now = max(now, past[-1].at) if past else now
        new.append(records.SweepOpened(now, opened.holder, opened.storage, opened.was_idle))
        return cls(replay([*past, *new]), policies), new

    def decide(self, seen: Iterable[Observation], now: float) -> list[Record]:
        """Take what was seen, which may be nothing but the time, and apply all that follows from it."""
        turn = Turn(self.state, self.policies, max(now, self.state.updated_at))
        for observation in seen:
            _observe(turn, observation)
        # One rule can open the way for another that ran before it, and no alarm would ring for that.
        for _ in range(_MOST_PASSES):
            before = len(turn.records)
            _advance(turn)
            turn.reporters.clear()
            if all(isinstance(record, records.CheckpointsDropped) for record in turn.records[before:]):
                break
        self._stale |= turn.touched
        return turn.records

    def question(self, trial: int, now: float) -> Question:
        """What the sampler needs for a trial of `state.unsampled`. Answer with `Suggested`."""
        state = self.state
        for id in sorted(self._stale):
            if (evidence := _evidence(state, state.trials[id])) is not None:
                self._evidence[id] = evidence
        self._stale.clear()
        if self._evidence and min(self._evidence) < state.first_counted_trial:
            self._evidence = {id: each for id, each in self._evidence.items() if id >= state.first_counted_trial}
        reached = {
            rung.step for bracket in state.brackets[: len(state.shapes)] for rung in bracket.rungs if rung.entries
        }
        evidence_so_far = tuple(self._evidence.values())
        rungs, judged_from = tuple(sorted(reached)), self.policies.scheduler.judged_from(state)
        return Question(state.spec, trial, evidence_so_far, state.earlier, rungs, state.seconds_left(now), judged_from)

    def next_alarm(self, now: float) -> float | None:
        """The next time at which `decide` may act with nothing seen."""
        state = self.state
        times: list[float | None] = [*lifecycle.ending_due(state)]
        if not state.ending:
            left, affordable = state.seconds_to_deadline(now), lifecycle.affordable_seconds(state, now)
            times.append(None if left is None else now + left)
            times.append(now + affordable / state.spent.rate if affordable and state.spent.rate else None)
            times += [state.grow_after, state.size_cap_ends]
            times += [
                placement.restart_due(fold)
                for trial in state.active.values()
                for fold in trial.folds
                if fold.interruptions
            ]
            for attempt in state.live_attempts.values():
                times += [placement.placement_due(state, attempt), resizing.resize_due(state, attempt)]
                times.append(failures.timeout_due(state, state.trials[attempt.trial], now))
        return min((time for time in times if time is not None and time > now), default=None)


def as_resolved(state: SweepState, spec: SweepSpec) -> SweepSpec:
    """An edited spec, with what it leaves open filled in as the sweep has it."""
    return resolve(spec, seed=state.spec.search.seed or 0, reuse=bool(state.spec.workers.reuse))


def _observe(turn: Turn, observation: Observation) -> None:
    state = turn.state
    match observation:
        case observations.AttemptEvent():
            attempts.take_event(turn, observation)
        case observations.Suggested():
            if observation.trial in state.unsampled:
                if observation.failure is not None:
                    turn.emit(records.SamplerFailed(turn.now, observation.trial, observation.failure))
                turn.emit(records.ParamsChosen(turn.now, observation.trial, observation.params))
        case observations.SpecSeen():
            changes.take_edit(turn, as_resolved(state, observation.spec))
        case observations.CodeSeen():
            changes.take_code(turn, observation)
        case observations.Aborted():
            if not state.ending:
                turn.emit(records.SweepEnding(turn.now, True, observation.why))
        case _:
            workers.take_sighting(turn, observation)


def _advance(turn: Turn) -> None:
    state = turn.state
    if state.finished:
        lifecycle.reopen(turn)
    if state.finished:
        return
    if not state.ending:
        lifecycle.check_limits(turn)
    if not state.ending and not state.spec.suspend and (winner := lifecycle.finishing_winner(state)):
        lifecycle.vacate(turn, but=winner)
        placement.cancel_unstarted(turn)
        placement.place(turn, [winner] if winner.outcome == "running" else [])
    elif not state.ending and not state.spec.suspend:
        _run(turn)
        lifecycle.check_exhausted(turn)
    if state.ending or state.spec.suspend:
        lifecycle.vacate(turn)
        placement.cancel_unstarted(turn)
    placement.release_idle(turn)
    if state.ending:
        lifecycle.stop_paused(turn)
    pruning.prune(turn)
    if state.ending:
        lifecycle.finish(turn, state.ending)


def _run(turn: Turn) -> None:
    admission.follow_plan(turn)
    admission.retire(turn)
    admission.fit_into_pool(turn)
    placement.cancel_unstarted(turn)
    admission.admit(turn)
    admission.allocate(turn)
    resizing.carry_out(turn)
    placement.place(turn, turn.state.active.values())


def _evidence(state: SweepState, trial: Trial) -> Evidence | None:
    if trial.params is None:
        return None
    step_seconds = state.timings.step_seconds(trial.paces) if trial.paces else None
    return Evidence(
        trial.id, trial.params, trial.outcome, tuple(trial.steps), tuple(trial.scores), trial.score, step_seconds
    )
