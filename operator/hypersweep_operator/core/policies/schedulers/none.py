"""No early stopping: every trial runs to its end."""

from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.engine.scheduler import Scheduler
from hypersweep_operator.core.model.rungs import BracketLayout


class NoStopping(Scheduler):
    def brackets(self, spec: SweepSpec) -> tuple[BracketLayout, ...]:
        last = spec.scheduler.max_steps
        return (BracketLayout((last,) if last else ()),)
