"""One simulated day of a team. docs/reference/benchmarks.md gives the protocol."""

import statistics
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.pool import divisions
from benchmarks.quality import protocol
from hypersweep_operator.core.model.records import StepReported
from hypersweep_operator.core.pool.division import Divide, divide
from hypersweep_operator.core.pool.granting import Pool
from hypersweep_operator.sim.clock import Result
from hypersweep_operator.sim.table import Table, read_table
from hypersweep_operator.sim.team import Arrival, Team
from hypersweep_operator.sim.workload import SCALINGS, Costs

GPUS = 32
DAY_SECONDS = 86_400.0
DEADLINES = (0.25, 0.5, 1.0, 2.0)
"""In full trainings of a task's median configuration on one GPU."""

_table = cache(read_table)


@dataclass(frozen=True, slots=True)
class Day:
    policy: str
    """fair, gain, gain-unrepaid, first-come or slices-N."""
    overlap: float
    seed: int
    training_hours: float


@dataclass(frozen=True, slots=True)
class Outcome:
    regrets: list[float]
    idle: float
    """The share of GPU time, while any sweep ran, that no pod held although a sweep wanted it."""
    unheld: float
    """The same, wanted or not."""
    least_of_entitled: float
    """The lowest ratio, over the sweeps, of the GPU time that one was given to what it was entitled to."""
    peak: int


def arrivals(curves: Path, tasks: list[str], day: Day) -> list[tuple[Arrival, Table]]:
    """The same under every policy. The sweeps' durations add up to `overlap` days, and they start at random times."""
    random, training = Random(f"{day.overlap}/{day.seed}"), day.training_hours * 3600
    count = round(day.overlap * DAY_SECONDS / (training * statistics.fmean(DEADLINES)))
    found = []
    for number in range(count):
        task, deadline = random.choice(tasks), DEADLINES[(number + day.seed) % len(DEADLINES)]
        table, scaling = _table(curves / task), random.choice(["resnet50", "bert"])
        hours = deadline * training / protocol.TRAINING_SECONDS
        spec = protocol.spec_for(table, protocol.Case(task, "auto", hours, scaling, 1000 * day.seed + number, GPUS))
        workload = table.workload(training / float(np.median(table.slowness * table.lengths)))
        costs = Costs(30.0, 5.0, scaling=SCALINGS[scaling])
        found.append((Arrival(f"sweep-{number}", random.uniform(0, DAY_SECONDS), spec, workload, costs), table))
    return found


def run(curves: Path, tasks: list[str], day: Day) -> Outcome:
    worths = divisions.Worths(lambda name: team.sweep(name))
    named: dict[str, Divide] = {
        "fair": divide,
        "first-come": divisions.first_come,
        "gain": divisions.Lending(worths),
        "gain-unrepaid": divisions.Taking(worths),
    }
    division = named.get(day.policy) or divisions.slices(int(day.policy.removeprefix("slices-")))
    team: Team = Team(Pool("team", GPUS), division=division)
    sweeps = arrivals(curves, tasks, day)
    found = team.run([arrival for arrival, _ in sweeps])
    results = [found.sweeps[arrival.name] for arrival, _ in sweeps]
    gpu_seconds = GPUS * found.busy_seconds
    return Outcome(
        [_regret(table, result) for (_, table), result in zip(sweeps, results, strict=True)],
        found.idle_gpu_seconds / gpu_seconds,
        1 - sum(each.state.spent.total for each in results) / gpu_seconds,
        min(map(_of_entitled, results)),
        found.peak,
    )


def _regret(table: Table, result: Result) -> float:
    """As in the quality benchmark."""
    sign, end = 1 if table.direction == "maximize" else -1, result.state.started_at + result.seconds
    peaks = np.nan_to_num(sign * table.values, nan=-np.inf).max(axis=1)
    best, median = float(peaks.max()), float(np.median(peaks))
    reports = (each for each in result.journal if isinstance(each, StepReported) and each.at <= end)
    score = max((sign * each.value for each in reports if each.value is not None), default=-np.inf)
    return min(1.0, (best - score) / (best - median))


def _of_entitled(result: Result) -> float:
    state = result.state
    points = state.supply.history
    ends = [*(each.at for each in points[1:]), state.updated_at]
    given = sum(point.size * (end - point.at) for point, end in zip(points, ends, strict=True))
    entitled = given + state.supply.credit.read(state.updated_at)
    return given / entitled if entitled > 0 else 1.0
