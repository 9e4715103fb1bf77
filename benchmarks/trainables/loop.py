"""A loop of 10 ms batches that reports what else takes its time, as shares: loop.py BATCHES_IN_A_STEP STEPS.

`calls` is the time in reports and order checks. `share` is all the time between batches, fetching them included.
"""

import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch.utils.data import TensorDataset

import hypersweep
from hypersweep._trial.session import Session
from hypersweep.torch import Elastic

calls: list[tuple[float, float]] = []


def timed(function: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: Any, **options: Any) -> None:
        began = time.perf_counter()
        function(*arguments, **options)
        calls.append((began, time.perf_counter()))

    return call


for name in ("safe_point", "end_step"):
    setattr(Session, name, timed(getattr(Session, name)))

count, steps = map(int, sys.argv[1:])
trial = hypersweep.trial(defaults={"x": 0.001})
model = torch.nn.Linear(1, 1)
run = Elastic(trial, model, torch.optim.SGD(model.parameters(), lr=trial.params["x"]))
data = TensorDataset(torch.ones(2 * count, 1))
batches, share, in_calls = [], 0.0, 0.0
for step in trial.steps(steps):
    for _ in run.batches(data, global_batch=2):
        began = time.perf_counter()
        while time.perf_counter() < began + 0.01:
            pass
        batches.append((began, time.perf_counter()))
    if step == steps:
        # The first step is left out: it ends by saving the best model so far.
        share = statistics.fmean(after[0] - before[1] for before, after in pairwise(batches[count:])) / 0.01
        spent = sum(end - began for began, end in calls if batches[count][0] < began < batches[-count][0])
        in_calls = spent / (0.01 * count * (steps - 2))
    timed(trial.report)({"loss": step, "share": share, "calls": in_calls})
print(share)
