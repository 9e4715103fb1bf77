"""The facts and decisions that make up a sweep's journal.

Their names and fields are a stored format: add fields with defaults, and never rename or remove one.
"""

from dataclasses import dataclass
from typing import Any, Literal

from hypersweep_operator.api.parameters import Params

Order = Literal["run", "pause", "stop", "finish"]
Role = Literal["trial", "placeholder", "pruner"]
Cause = Literal["completed", "left", "interrupted", "cancelled", "crashed", "outOfMemory", "noMetric"]


@dataclass(frozen=True, slots=True)
class Why:
    """The rule behind a decision, as one word, and a sentence with the figures that it used."""

    reason: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Record:
    at: float


@dataclass(frozen=True, slots=True)
class SweepStarted(Record):
    name: str
    spec: dict[str, Any]
    """With the seed, the algorithms and every default filled in."""


@dataclass(frozen=True, slots=True)
class SweepOpened(Record):
    """A process took the sweep over. Writing this fences the one before."""

    holder: str
    storage: str | None = None
    was_idle: bool = False
    """Nothing ran since the last record, so that time is not charged to the budgets."""


@dataclass(frozen=True, slots=True)
class SpecChanged(Record):
    spec: dict[str, Any]


@dataclass(frozen=True, slots=True)
class EarlierTrialAdded(Record):
    params: Params
    steps: tuple[int, ...]
    values: tuple[float | None, ...]
    completed: bool


@dataclass(frozen=True, slots=True)
class AdmissionsClosed(Record):
    why: Why


@dataclass(frozen=True, slots=True)
class Outlook:
    """What the curves so far have in common. Scores are oriented so that higher is better."""

    first_step: int
    judged_from: int
    """Ranks at earlier rungs count for nothing."""
    last_step: int
    spread: float
    """From the median trial's score to the best."""
    gains: tuple[float, ...]
    """What a good trial has gained by `first_step`, by twice that, by four times that, and so on."""


@dataclass(frozen=True, slots=True)
class Finalist:
    trial: int
    size: float
    step: int
    score: float
    """The forecast for `step`, oriented."""


@dataclass(frozen=True, slots=True)
class PlanMade(Record):
    """The `auto` scheduler's plan, which holds until the next."""

    due: float
    """When to make the next."""
    outlook: Outlook
    bar: float
    """The best forecast, oriented."""
    finalists: tuple[Finalist, ...]
    reserves: tuple[int, ...]
    """The paused trials that are worth resuming, most wanted first."""
    why: Why


@dataclass(frozen=True, slots=True)
class SweepEnding(Record):
    failed: bool
    why: Why


@dataclass(frozen=True, slots=True)
class SweepHalted(SweepEnding):
    """The sweep ends early and names no winner, because it could be the wrong one or have no model."""

    voids_results: bool = True
    """The results so far cannot be trusted, and are excluded if the sweep goes on."""


@dataclass(frozen=True, slots=True)
class CodeRecorded(Record):
    digests: dict[str, str]
    """By the name of a file, or "image". Only those that are new or have changed."""


@dataclass(frozen=True, slots=True)
class ExperimentChanged(Record):
    trials: int
    """How many trials, from the first, may have run before the change."""
    why: Why


@dataclass(frozen=True, slots=True)
class ResultsExcluded(Record):
    trials: int
    """How many trials, from the first, can no longer win, set a cut-off or inform the search."""
    why: Why


@dataclass(frozen=True, slots=True)
class SweepFinished(Record):
    failed: bool
    why: Why


@dataclass(frozen=True, slots=True)
class SweepReopened(Record):
    pass


@dataclass(frozen=True, slots=True)
class TrialRecord(Record):
    trial: int


@dataclass(frozen=True, slots=True)
class TrialCreated(TrialRecord):
    bracket: int
    size: float
    why: Why | None = None


@dataclass(frozen=True, slots=True)
class ParamsChosen(TrialRecord):
    params: Params


@dataclass(frozen=True, slots=True)
class TrialPaused(TrialRecord):
    rung: int
    why: Why


@dataclass(frozen=True, slots=True)
class TrialPromoted(TrialRecord):
    """The trial passed a rung: from a pause, at `size`, or without leaving its worker."""

    why: Why
    size: float | None = None


@dataclass(frozen=True, slots=True)
class TrialStopped(TrialRecord):
    why: Why


@dataclass(frozen=True, slots=True)
class TrialCompleted(TrialRecord):
    why: Why


@dataclass(frozen=True, slots=True)
class TrialFailed(TrialRecord):
    why: Why


@dataclass(frozen=True, slots=True)
class FoldCompleted(TrialRecord):
    fold: int
    why: Why


@dataclass(frozen=True, slots=True)
class ResizeDecided(TrialRecord):
    size: float
    why: Why


@dataclass(frozen=True, slots=True)
class ResizeAbandoned(TrialRecord):
    """The cluster had no room for the larger size, so the trial goes on at `size`."""

    size: float
    why: Why


@dataclass(frozen=True, slots=True)
class CheckpointsDropped(TrialRecord):
    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class AttemptRecord(TrialRecord):
    attempt: int


@dataclass(frozen=True, slots=True)
class AttemptAssigned(AttemptRecord):
    fold: int
    size: float
    workers: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class AttemptStarted(AttemptRecord):
    can_pause: bool
    can_resize: bool
    from_step: int


@dataclass(frozen=True, slots=True)
class StepReported(AttemptRecord):
    """A step is recorded again only if a restored trial repeats it and saves a better model than it had."""

    step: int
    value: float | None
    """The objective as the script gave it; None for NaN or infinity."""
    seconds: float = 0.0
    """The training time of the last `timed_steps` steps, or of part of one if that is 0."""
    timed_steps: int = 1
    metrics: dict[str, float | None] | None = None
    """The other metrics, which are kept at rungs, at an attempt's end, and where the step may set the score."""
    line: str | None = None
    """The printed text that the value was read from."""


@dataclass(frozen=True, slots=True)
class CurveRestarted(AttemptRecord):
    """The attempt trains again without a checkpoint, so its values replace those from `step` on."""

    step: int
    why: Why


@dataclass(frozen=True, slots=True)
class CheckpointSaved(AttemptRecord):
    name: str
    step: int
    partial: bool = False
    """More work was done after `step` was scored, so this is not the model that earned the score."""
    resumable: bool = True


@dataclass(frozen=True, slots=True)
class AttemptWarned(AttemptRecord):
    why: Why


@dataclass(frozen=True, slots=True)
class SaveFailed(AttemptWarned):
    pass


@dataclass(frozen=True, slots=True)
class AttemptOrdered(AttemptRecord):
    """The attempt must leave its workers, although its trial goes on."""

    order: Order
    why: Why


@dataclass(frozen=True, slots=True)
class AttemptResized(AttemptRecord):
    """The size changed with no restart."""

    size: float


@dataclass(frozen=True, slots=True)
class InPlaceResizeRefused(AttemptRecord):
    why: Why


@dataclass(frozen=True, slots=True)
class AttemptEnded(AttemptRecord):
    cause: Cause
    message: str = ""
    exit_code: int | None = None
    metrics: dict[str, float | None] | None = None
    """The other metrics of its last report, unless a `StepReported` has them."""
    output: bool = False
    """The trial's output folder is in the storage, and holds more than logs."""
    unread: tuple[str, ...] | None = None
    """The parameters that the script never read, if the agent could tell."""


@dataclass(frozen=True, slots=True)
class WorkerRecord(Record):
    worker: int


@dataclass(frozen=True, slots=True)
class WorkerRequested(WorkerRecord):
    size: int
    role: Role = "trial"
    holds_for: int | None = None
    """The attempt that a placeholder keeps room for."""
    beside: int | None = None
    """The worker on whose node a placeholder must be."""


@dataclass(frozen=True, slots=True)
class WorkerPlaced(WorkerRecord):
    """The worker has its resources, and is billed from now."""


@dataclass(frozen=True, slots=True)
class WorkerConnected(WorkerRecord):
    address: str


@dataclass(frozen=True, slots=True)
class WorkerResizeRequested(WorkerRecord):
    size: int


@dataclass(frozen=True, slots=True)
class WorkerResized(WorkerRecord):
    pass


@dataclass(frozen=True, slots=True)
class WorkerReleased(WorkerRecord):
    pass


@dataclass(frozen=True, slots=True)
class WorkerGone(WorkerRecord):
    pass
