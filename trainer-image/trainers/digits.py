"""A small network on scikit-learn's 1,797 handwritten digits. A step is an epoch."""

from __future__ import annotations

import argparse
import gzip
import importlib.util
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import TensorDataset

import hypersweep
from hypersweep.torch import Elastic

DEFAULTS = {"lr": 0.1, "momentum": 0.9, "hidden": 128, "weight_decay": 1e-4, "batch": 64}


def load(fold: int, folds: int) -> tuple[TensorDataset, TensorDataset]:
    """The training and validation sets. Without folds, a fifth is held out."""
    # Importing scikit-learn takes longer than the training, so only its file is read.
    package = importlib.util.find_spec("sklearn")
    if package is None or package.origin is None:
        raise SystemExit("The digits come with scikit-learn: pip install scikit-learn")
    text = gzip.decompress((Path(package.origin).parent / "datasets/data/digits.csv.gz").read_bytes())
    values = bytearray(map(int, text.replace(b",", b" ").split()))
    table = torch.frombuffer(values, dtype=torch.uint8).view(-1, 65)
    table = table[torch.randperm(len(table), generator=torch.Generator().manual_seed(0))]
    images, labels = table[:, :64] / 16, table[:, 64].long()
    held = torch.arange(len(table)) % (folds if folds > 1 else 5) == fold
    return TensorDataset(images[~held], labels[~held]), TensorDataset(images[held], labels[held])


def accuracy(output: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return output.argmax(1) == target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, help="by default the sweep's maxSteps, or 27")
    args = parser.parse_args()

    trial = hypersweep.trial(defaults=DEFAULTS)
    params, epochs = trial.params, args.epochs or trial.max_steps or 27
    train_set, val_set = load(trial.fold, trial.folds)

    torch.manual_seed(trial.seed)
    model = nn.Sequential(nn.Linear(64, params["hidden"]), nn.ReLU(), nn.Linear(params["hidden"], 10))
    optimizer = torch.optim.SGD(
        model.parameters(), lr=params["lr"], momentum=params["momentum"], weight_decay=params["weight_decay"]
    )
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    run = Elastic(trial, model, optimizer, scheduler=scheduler)

    for epoch in trial.steps(epochs):
        for images, labels in run.batches(train_set, global_batch=params["batch"]):
            optimizer.zero_grad()
            nn.functional.cross_entropy(run.model(images), labels).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
        scheduler.step()
        score = run.mean(accuracy, val_set)
        trial.report({"val_accuracy": score, "val_loss": run.mean(nn.functional.cross_entropy, val_set)})
        if run.rank == 0:
            print(f"epoch {epoch} val_accuracy={score:.4f} ranks={run.ranks} device={run.device}")


if __name__ == "__main__":
    main()
