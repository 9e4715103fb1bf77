"""No early stopping: every trial runs to its end."""

from hypersweep_operator.api.spec import SweepSpec
from hypersweep_operator.core.engine.scheduler import Scheduler
from hypersweep_operator.core.model.rungs import Shape


class NoStopping(Scheduler):
    def brackets(self, spec: SweepSpec) -> tuple[Shape, ...]:
        last = spec.scheduler.max_steps
        return (Shape((last,) if last else ()),)
