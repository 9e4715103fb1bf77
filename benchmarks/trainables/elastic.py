"""A DDP trial whose objective is the time at which each step ended: elastic.py STEP_SECONDS [STEPS]."""

import sys
import time

import torch
from torch.utils.data import TensorDataset

import hypersweep
from hypersweep.torch import Elastic

trial = hypersweep.trial(defaults={"x": 0.001})
model = torch.nn.Linear(32, 1)
optimizer = torch.optim.Adam(model.parameters(), lr=trial.params["x"])
run = Elastic(trial, model, optimizer)
for _ in trial.steps(int(sys.argv[2]) if sys.argv[2:] else None):
    for (inputs,) in run.batches(TensorDataset(torch.ones(8, 32)), global_batch=8):
        optimizer.zero_grad()
        run.model(inputs).square().mean().backward()
        optimizer.step()
    time.sleep(float(sys.argv[1]))
    if trial.id is None and run.rank == 0:
        print(f"clock={time.time()}")
    trial.report({"clock": time.time()})
