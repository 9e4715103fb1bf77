"""Loops as people write them, with state that Elastic is not given: elastic_habits.py HABIT [UPDATE]."""

import copy
import os
import signal
import sys

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from torch.utils.data import TensorDataset

import hypersweep
from hypersweep.torch import Elastic

torch.manual_seed(0)
inputs = torch.randn(22, 4)
data = TensorDataset(inputs, inputs.sum(1, keepdim=True))
model = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Tanh(), nn.BatchNorm1d(4, affine=False)), nn.Linear(4, 1))
optimizer = torch.optim.SGD(model[0].parameters(), lr=0.05, momentum=0.9)
head_optimizer = torch.optim.Adam(model[2].parameters(), lr=0.05)
trial = hypersweep.trial()
run = Elastic(trial, model, optimizer)


def learn(loss):
    model.zero_grad()
    loss.backward()
    optimizer.step()
    head_optimizer.step()
    if sys.argv[2:] == [str(int(head_optimizer.state[model[2].bias]["step"]))]:
        os.kill(os.getpid(), signal.SIGTERM)


def score():
    return run.mean(F.mse_loss, data)


def state_of_its_own():
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    scaler = torch.amp.GradScaler("cpu", init_scale=4, growth_interval=3)
    average, noise = copy.deepcopy(model), torch.Generator().manual_seed(1)
    offset = torch.rand(())
    updates, history, meter = 0, {"scores": []}, Meter()
    for _ in trial.steps(4):
        for x, y in run.batches(data, 8):
            updates += 1
            head_optimizer.param_groups[0]["lr"] = 0.005 * updates
            model.zero_grad()
            scaler.scale(F.mse_loss(run.model(x), y + offset + torch.rand((), generator=noise))).backward()
            scaler.step(optimizer)
            scaler.step(head_optimizer)
            scaler.update()
            for mean, new in zip(average.parameters(), model.parameters(), strict=True):
                mean.data.lerp_(new.data, 0.1)
        scheduler.step()
        history["scores"].append(score())
        meter.total += average.eval()(inputs).mean().item()
        trial.report({"score": sum(history["scores"]), "average": meter.total, "scale": scaler.get_scale()})


class Meter:
    def __init__(self):
        self.total = 0.0


def running_sum():
    for _ in trial.steps(4):
        total = 0.0
        for x, y in run.batches(data, 8):
            loss = F.mse_loss(run.model(x), y)
            learn(loss)
            total += loss.item() * len(x)
        trial.report({"score": total / len(data)})


def whole_sum():
    for _ in trial.steps(4):
        total = 0.0
        for x, y in run.batches(data, 5):
            loss = F.mse_loss(run.model(x), y)
            learn(loss)
            total += run.whole(loss) * run.whole(len(x))
        trial.report({"score": total / len(data)})


def model_called_directly():
    for _ in trial.steps(4):
        for x, y in run.batches(data, 8):
            learn(F.mse_loss(model(x), y))
        trial.report({"score": score()})


def noise_and_recomputed_dropout():
    nn.init.ones_(model[2].weight)
    for _ in trial.steps(4):
        for x, y in run.batches(data, 8):
            x = (x + 0.1 * torch.randn_like(x) + 0.1 * torch.randn(len(x), 4)) * (torch.rand(1) + 0.5)
            output = checkpoint(lambda each: F.dropout(each, 0.3).square(), run.model(x), use_reentrant=False)
            learn(F.l1_loss(output, y))
        trial.report({"score": score()})


def divided_sums(drop_last=False):
    """On two ranks, each divisor equals the batch or a share. Only the first and the last count samples."""
    for _ in trial.steps(4):
        for x, y in run.batches(data, 8, drop_last=drop_last):
            errors = torch.cat([run.model(x) - y, y], 1).abs()
            rows, columns = errors.shape
            loss = errors.sum() / (rows * columns)
            loss = loss + errors.sum() / 8
            loss = loss + errors.sum() / 4
            learn(0.1 * (loss + errors.sum() / len(x)))
        trial.report({"score": score()})


def divided_sums_of_full_batches():
    divided_sums(drop_last=True)


def compiled():
    network = torch.compile(run.model, backend="aot_eager")
    for _ in trial.steps(4):
        for x, y in run.batches(data, 8):
            learn(F.mse_loss(network(x), y, reduction="sum") / 100)
        trial.report({"score": score()})


def unfreezing():
    for epoch in trial.steps(4):
        if epoch in (1, 2):
            model[0].requires_grad_(epoch == 2)
        for x, y in run.batches(data, 8):
            learn(F.mse_loss(run.model(x), y))
        trial.report({"score": score()})


def own_loop_with_one_reporter():
    for _ in range(4):
        for x, y in run.batches(data, 8):
            learn(F.mse_loss(run.model(x), y))
        value = score()
        if run.rank == 0:
            trial.report({"score": value})


def mixup():
    for _ in trial.steps(4):
        for x, y in run.batches(data, 8):
            other = torch.randperm(len(x))
            learn(F.mse_loss(run.model(x + x[other]), y + y[other]))
        trial.report({"score": score()})


def contrastive():
    for _ in trial.steps(4):
        for x, _ in run.batches(data, 8):
            learn(F.cross_entropy(run.model(x) @ run.model(x + 1).T, torch.arange(len(x))))
        trial.report({"score": score()})


def parameter_outside_the_model():
    scale = nn.Parameter(torch.ones(()))
    scale_optimizer = torch.optim.SGD([scale], lr=0.01)
    for _ in trial.steps(4):
        for x, y in run.batches(data, 8):
            scale_optimizer.zero_grad()
            learn(F.mse_loss(run.model(x) * scale, y))
            scale_optimizer.step()
        trial.report({"score": score() + scale.item()})


def new_optimizer():
    global optimizer
    for epoch in trial.steps(4):
        for x, y in run.batches(data, 8):
            learn(F.mse_loss(run.model(x), y))
        if epoch == 2:
            optimizer = torch.optim.Adam(model[0].parameters())
        trial.report({"score": score()})


globals()[sys.argv[1]]()
