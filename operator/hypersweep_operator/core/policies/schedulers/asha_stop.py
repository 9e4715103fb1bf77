"""Stopping ASHA: a trial goes on at a rung unless it is below the cut-off of those that came before."""

from hypersweep_operator.core.engine.rung_verdicts import stopping_verdict
from hypersweep_operator.core.engine.scheduler import Scheduler, Verdict
from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.trial import Trial


class StoppingAsha(Scheduler):
    def judge(self, state: SweepState, trial: Trial, new_rungs: range, now: float) -> Verdict | None:
        return stopping_verdict(state, trial, new_rungs[-1]) if new_rungs else None
