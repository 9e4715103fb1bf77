"""What a scheduler is asked. It answers from the state alone, so a restart changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from hypersweep_operator.core.records import PlanMade, Why
from hypersweep_operator.core.state import SweepState, Trial


@dataclass(frozen=True, slots=True)
class Verdict:
    action: Literal["promote", "pause", "stop"]
    rung: int
    why: Why


@dataclass(frozen=True, slots=True)
class Resume:
    trial: Trial
    why: Why


@dataclass(frozen=True, slots=True)
class Create:
    bracket: int
    count: int
    """How many new trials the bracket would take."""
    why: Why | None = None


Work = Resume | Create


class Scheduler:
    """On its own this is scheduler `none`: every trial runs to its end."""

    def judge(self, state: SweepState, trial: Trial, new_rungs: range, now: float) -> Verdict | None:
        """After a running trial's report, which was its first at `new_rungs`. None lets it go on.

        The core has already dealt with trials that are complete or have diverged at a rung.
        """
        return None

    def work(self, state: SweepState, now: float) -> Iterator[Work]:
        """All that could start now, most wanted first."""
        if state.trials_left:
            yield Create(0, state.trials_left)

    def retirements(self, state: SweepState, now: float) -> list[tuple[Trial, Why]]:
        """Living trials that must stop for good."""
        return []

    def plan(self, state: SweepState, now: float) -> PlanMade | None:
        """A new plan, if one is due. It is journalled, and then found in `state.plan`."""
        return None

    def pauses(self, state: SweepState, now: float) -> list[tuple[Trial, Why]]:
        """Running trials that must pause without waiting for their next report. Each can, and has passed a rung."""
        return []

    def closing(self, state: SweepState, now: float) -> Why | None:
        """Asked when there is room: the reason, if no trial may start or resume again."""
        return None

    def grant(self, state: SweepState, trial: Trial) -> int | None:
        """The step at which the trial must wait for a verdict."""
        return state.next_rung_step(trial)
