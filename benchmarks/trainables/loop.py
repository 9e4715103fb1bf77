"""A loop of 10 ms batches that reports the time between them, as a share: loop.py BATCHES_IN_A_STEP STEPS."""

import statistics
import sys
import time
from itertools import pairwise

import torch
from torch.utils.data import TensorDataset

import hypersweep
from hypersweep.torch import Elastic

count, steps = map(int, sys.argv[1:])
trial = hypersweep.trial()
model = torch.nn.Linear(1, 1)
run = Elastic(trial, model, torch.optim.SGD(model.parameters()))
data = TensorDataset(torch.ones(2 * count, 1))
batches, share = [], 0.0
for step in trial.steps(steps):
    for _ in run.batches(data, global_batch=2):
        began = time.perf_counter()
        while time.perf_counter() < began + 0.01:
            pass
        batches.append((began, time.perf_counter()))
    if step == steps:
        # The first step is left out: it ends by saving the best model so far.
        share = statistics.fmean(after[0] - before[1] for before, after in pairwise(batches[count:])) / 0.01
    trial.report({"loss": step, "share": share})
print(share)
