"""The median rule: stop a trial whose best value is worse than the median of the others' running averages."""

from hypersweep_operator.core.records import Why
from hypersweep_operator.core.schedulers.base import Scheduler, Verdict
from hypersweep_operator.core.state import SweepState, Trial


class Median(Scheduler):
    def judge(self, state: SweepState, trial: Trial, new_rungs: range, now: float) -> Verdict | None:
        if not new_rungs:
            return None
        rung = new_rungs[-1]
        here = state.rungs(trial)[rung]
        median = here.cutoff(0.5, without=trial.entry(rung), fewest=state.spec.scheduler.min_trials)
        best = max(trial.scores)
        if median is None or best >= median:
            return None
        detail = f"Its best by step {here.step} was {state.show(best)}; the cut-off was {state.show(median)}."
        return Verdict("stop", rung, Why("BelowMedian", detail))
