"""Compares each case's gradients and buffers, with the batch shared between the ranks, with those of plain torch."""

import copy
import json
import sys

import torch
from torch import distributed, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from hypersweep._elastic.divisors import DivisorHistory
from hypersweep._elastic.order import share
from hypersweep._elastic.shared_batch import SharedBatch

CLASS_WEIGHTS = torch.tensor([0.2, 1.0, 5.0])


class NormThenActivation(nn.BatchNorm2d):
    def forward(self, x):
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, True, 0.3).tanh()


class Net(nn.Module):
    def __init__(self, norm, recompute=None):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(2, 4, 1, bias=False), norm, nn.Tanh(), nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4)
        )
        self.head, self.recompute = nn.Linear(16, 3), recompute

    def forward(self, x):
        if self.recompute is None:
            return self.head(self.body(x).flatten(1))
        return self.head(checkpoint(self.body, x.requires_grad_(), use_reentrant=self.recompute).flatten(1))


def added_in_place(out, y):
    loss = torch.zeros(())
    loss += F.cross_entropy(out, y, weight=CLASS_WEIGHTS)
    loss += out.square().sum()
    loss /= 7
    return loss


def rescaled_without_gradient(out, y):
    loss = F.cross_entropy(out, y)
    with torch.no_grad():
        size = loss + 1
    return loss / size


MODELS = {
    "batch norm": lambda: Net(nn.BatchNorm2d(4)),
    "cumulative average": lambda: Net(nn.BatchNorm2d(4, momentum=None, affine=False)),
    "no running statistics": lambda: Net(nn.BatchNorm2d(4, track_running_stats=False)),
    "frozen": lambda: Net(nn.BatchNorm2d(4).eval()),
    "functional subclass": lambda: Net(NormThenActivation(4)),
    "recomputed": lambda: Net(nn.BatchNorm2d(4), recompute=False),
    "recomputed, reentrant": lambda: Net(nn.BatchNorm2d(4), recompute=True),
}
LOSSES = {
    "class weights": nn.CrossEntropyLoss(weight=CLASS_WEIGHTS, label_smoothing=0.1),
    "ignored class": lambda out, y: F.nll_loss(out.log_softmax(1), y, ignore_index=0),
    "soft labels": lambda out, y: F.cross_entropy(out, F.one_hot(y, 3) * 0.9, weight=CLASS_WEIGHTS),
    "summed": nn.CrossEntropyLoss(reduction="sum"),
    "summed by hand": lambda out, y: (out[:, 0] - y).square().sum(),
    "sum over len": lambda out, y: F.cross_entropy(out, y, reduction="sum") / len(y),
    "sum over a product of sizes": lambda out, y: out.abs().sum() / (out.shape[0] * out.shape[1]),
    "sum over twice the length": lambda out, y: out.square().sum() / (2 * len(y)),
    "sum times a weight over the length": lambda out, y: out.square().sum() * (0.3 / len(y)),
    "sum over a constant that equals the batch": lambda out, y: out.view(out.size(0), -1).abs().sum() / 9,
    "sum over a constant that equals a share": lambda out, y: out.view(out.size(0), -1).abs().sum() / 3,
    "sum times inverse": lambda out, y: out.square().sum() * (1 / out.numel()),
    "sum over a constant": lambda out, y: F.cross_entropy(out, y, reduction="sum") / 100,
    "sum over a counted mask": lambda out, y: (out[:, 0] * (y > 0)).sum() / (y > 0).sum().item(),
    "sum of quotients": lambda out, y: (out.square() / out.size(0)).sum(),
    "sum of means": lambda out, y: out.square().mean(0).sum(),
    "masked mean": lambda out, y: (F.cross_entropy(out, y, reduction="none") * (y > 0)).sum() / (y > 0).sum(),
    "mean of a selection": lambda out, y: F.mse_loss(out[y > 0], out[y > 0].detach() * 2) + out[y > 0].mean(),
    "sample weights": lambda out, y: F.l1_loss(out[:, 0], y * 1.0, weight=y + 0.5),
    "root mean square": lambda out, y: F.mse_loss(out[:, 0], y * 1.0).sqrt(),
    "batchmean": lambda out, y: F.kl_div(out.log_softmax(1), F.one_hot(y, 3) * 1.0, reduction="batchmean"),
    "stacked": lambda out, y: torch.stack([out.abs().sum(), F.cross_entropy(out, y, CLASS_WEIGHTS)]).mean(),
    "loop over samples": lambda out, y: sum(F.cross_entropy(*pair) for pair in zip(out, y, strict=True)) / len(y),
    "added in place": added_in_place,
    "rescaled without gradient": rescaled_without_gradient,
}


def largest_difference(make, criterion, divisors, total):
    torch.manual_seed(total)
    x, y = torch.randn(total, 2, 2, 2) + 1, torch.tensor([0, 2, 0, 0, 1, 2, 2, 0, 1])[:total]
    plain = make()
    model = copy.deepcopy(plain)

    def train(network, x, y):
        penalty = sum(each.square().sum() for each in network.parameters() if each.shape == (3, 16))
        (criterion(network(x), y) + 0.01 * penalty).backward()

    train(plain, x.clone(), y)
    own = share(total, distributed.get_rank(), distributed.get_world_size())
    batch = [each[list(own) or [0]] for each in (x, y)]
    shared, wrapped = SharedBatch(model, divisors), nn.parallel.DistributedDataParallel(model)
    shared.begin(batch, own=len(own), total=total)
    train(wrapped, *batch)
    shared.end()
    results = ([*(each.grad for each in net.parameters()), *net.buffers()] for net in (plain, model))
    return max(((a - b).abs().max() / (1 + a.abs().max())).nan_to_num(1).item() for a, b in zip(*results, strict=True))


distributed.init_process_group("gloo")
torch.set_default_dtype(torch.float64)
CLASS_WEIGHTS = LOSSES["class weights"].weight = CLASS_WEIGHTS.double()
cases = {name: (make, F.cross_entropy, DivisorHistory()) for name, make in MODELS.items()}
cases.update({name: (MODELS["batch norm"], loss, DivisorHistory()) for name, loss in LOSSES.items()})
# Over three ranks: uneven shares, an empty share, and even ones. With 9 samples, a share's output has 9 values too.
found = {name: max(largest_difference(*case, total) for total in (7, 2, 9)) for name, case in cases.items()}
with open(f"{sys.argv[1]}/{distributed.get_rank()}.json", "w") as file:
    json.dump(found, file)
distributed.destroy_process_group()
