"""A tiny model under `hypersweep.torch`, with shuffled batches, momentum and a schedule."""

import gate
import torch
from torch.utils.data import TensorDataset

import hypersweep
from hypersweep.torch import Elastic

trial = hypersweep.trial()
torch.manual_seed(0)
inputs = torch.randn(32, 3)
data = TensorDataset(inputs, inputs.sum(1, keepdim=True))
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=trial.params["x"], momentum=0.5)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=0.5)
run = Elastic(trial, model, optimizer, scheduler=scheduler)

for _ in trial.steps():
    for batch, target in run.batches(data, global_batch=8):
        gate.wait()
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(run.model(batch), target).backward()
        optimizer.step()
    scheduler.step()
    trial.report({"score": -run.mean(torch.nn.functional.mse_loss, data)})
