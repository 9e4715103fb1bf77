"""Stopping ASHA: a trial goes on at a rung unless it is below the cut-off of those that came before."""

from hypersweep_operator.core.records import Why
from hypersweep_operator.core.schedulers.base import Scheduler, Verdict
from hypersweep_operator.core.state import SweepState, Trial


def stopping_verdict(state: SweepState, trial: Trial, rung: int) -> Verdict:
    """Also the rule for a trial that another scheduler would pause, but that cannot save."""
    score = trial.rung_scores[rung]
    here = state.rungs(trial)[rung]
    cutoff = here.cutoff(1 / state.spec.scheduler.reduction_factor, without=trial.entry(rung))
    had = f"It had {state.show(score)} at step {here.step}"
    if cutoff is None:
        return Verdict("promote", rung, Why("FirstAtRung", f"{had}, where there was no cut-off yet."))
    if score < cutoff:
        return Verdict("stop", rung, Why("MissedCutoff", f"{had}; the cut-off was {state.show(cutoff)}."))
    return Verdict("promote", rung, Why("MetCutoff", f"{had}; the cut-off was {state.show(cutoff)}."))


class StoppingAsha(Scheduler):
    def judge(self, state: SweepState, trial: Trial, new_rungs: range, now: float) -> Verdict | None:
        return stopping_verdict(state, trial, new_rungs[-1]) if new_rungs else None
