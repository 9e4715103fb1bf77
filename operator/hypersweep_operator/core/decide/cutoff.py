"""The verdict at a rung for a trial that cannot pause: it must go on or stop at once, by those that came before it."""

from hypersweep_operator.core.records import Why
from hypersweep_operator.core.schedulers.base import Verdict
from hypersweep_operator.core.state import SweepState, Trial


def stopping_verdict(state: SweepState, trial: Trial, rung: int) -> Verdict:
    score = trial.rung_scores[rung]
    here = state.rungs(trial)[rung]
    cutoff = here.cutoff(1 / state.spec.scheduler.reduction_factor, without=trial.entry(rung))
    had = f"It had {state.show(score)} at step {here.step}"
    if cutoff is None:
        return Verdict("promote", rung, Why("FirstAtRung", f"{had}, where there was no cut-off yet."))
    if score < cutoff:
        return Verdict("stop", rung, Why("MissedCutoff", f"{had}; the cut-off was {state.show(cutoff)}."))
    return Verdict("promote", rung, Why("MetCutoff", f"{had}; the cut-off was {state.show(cutoff)}."))
