"""The plan of the `auto` scheduler, as the journal stores it."""

from dataclasses import dataclass

from hypersweep_operator.core.model.records import PolicyRecord, Why, stored_as
from hypersweep_operator.core.model.state import SweepState


@dataclass(frozen=True, slots=True)
class SweepForecast:
    """What the curves so far have in common. Scores are oriented so that higher is better."""

    first_step: int
    judged_from: int
    """The first rung at which trials are compared. Before it, every trial goes on."""
    last_step: int
    spread: float
    """The gap between the median trial's score and the best. Forecasts use it as their unit."""
    gains: tuple[float, ...]
    """What a good trial has gained by `first_step`, by twice that, by four times that, and so on."""


@dataclass(frozen=True, slots=True)
class Finalist:
    trial: int
    size: float
    step: int
    score: float
    """The score expected at `step`. Higher is better."""


@stored_as("PlanMade")
@dataclass(frozen=True, slots=True)
class PlanMade(PolicyRecord):
    """A plan. It is in force until the next one is made."""

    due: float
    """When to make the next plan."""
    outlook: SweepForecast
    """The name under which the journal stores `forecast`."""
    bar: float
    """The best expected final score of any trial. Higher is better."""
    finalists: tuple[Finalist, ...]
    reserves: tuple[int, ...]
    """The paused trials that are worth resuming, most wanted first."""
    why: Why

    @property
    def forecast(self) -> SweepForecast:
        return self.outlook


def current_plan(state: SweepState) -> PlanMade | None:
    return state.memory if isinstance(state.memory, PlanMade) else None
