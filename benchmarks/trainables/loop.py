"""A loop of 10 ms batches that reports what else takes its time, as shares: loop.py BATCHES_IN_A_STEP STEPS.

`calls` is the time in reports and order checks. `share` is all the time between batches, fetching them included.
"""

import statistics
import sys
import time
from itertools import pairwise
from typing import Any

import torch
from torch.utils.data import TensorDataset

import hypersweep
from hypersweep._trial.session import Session
from hypersweep.torch import Elastic

count, steps = map(int, sys.argv[1:])
batches: list[tuple[float, float]] = []
checks: list[tuple[float, float]] = []
reports_began: list[float] = []
reports_ended: list[float] = []
shares = {"share": 0.0, "calls": 0.0}


def timed_safe_point(session: Session, original: Any = Session.safe_point) -> None:
    began = time.perf_counter()
    original(session)
    checks.append((began, time.perf_counter()))


def timed_end_step(session: Session, step: int, original: Any = Session.end_step, **options: Any) -> None:
    original(session, step, **options)
    reports_ended.append(time.perf_counter())


def train() -> None:
    began = time.perf_counter()
    while time.perf_counter() < began + 0.01:
        pass
    batches.append((began, time.perf_counter()))


def metrics(step: int) -> dict[str, float]:
    if step == steps:
        if count > 1 and not checks:
            raise SystemExit("The loop never checked its orders between two batches, so that cost is not measured.")
        # The first step is left out: it ends by saving the best model so far.
        shares["share"] = statistics.fmean(after[0] - before[1] for before, after in pairwise(batches[count:])) / 0.01
        calls = [*checks, *zip(reports_began, reports_ended, strict=True)]
        spent = sum(end - began for began, end in calls if batches[count][0] < began < batches[-count][0])
        shares["calls"] = spent / (0.01 * count * (steps - 2))
    reports_began.append(time.perf_counter())
    return {"loss": step, **shares}


for name, timed in (("safe_point", timed_safe_point), ("end_step", timed_end_step)):
    setattr(Session, name, timed)

trial = hypersweep.trial(defaults={"x": 0.001})
model = torch.nn.Linear(1, 1)
run = Elastic(trial, model, torch.optim.SGD(model.parameters(), lr=trial.params["x"]))
data = TensorDataset(torch.ones(2 * count, 1))
# HyperSweep reads this loop's source. Timing code in it would look like a running sum, which turns the checks off.
for step in trial.steps(steps):
    for _ in run.batches(data, global_batch=2):
        train()
    trial.report(metrics(step))
print(shares["share"])
