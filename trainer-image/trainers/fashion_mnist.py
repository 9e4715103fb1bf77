"""A small convolutional network on Fashion-MNIST, from Debian's dataset-fashion-mnist. A step is an epoch."""

from __future__ import annotations

import argparse
import gzip
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import TensorDataset

import hypersweep
from hypersweep.torch import Elastic

DEFAULTS = {
    "optimizer": "adam",
    "lr": 0.004,
    "momentum": 0.9,
    "weight_decay": 1e-5,
    "channels": 16,
    "hidden": 128,
    "dropout": 0.1,
    "batch": 128,
}
IMAGES = 60_000


def read_idx(path: Path, header: int, length: int) -> torch.Tensor:
    """The first bytes of an IDX file, so that a subset does not pay for unpacking the rest."""
    if not path.exists():
        raise SystemExit(f"{path} is missing: apt-get install dataset-fashion-mnist, or name its folder with --data.")
    with gzip.open(path) as file:
        return torch.frombuffer(bytearray(file.read(header + length)), dtype=torch.uint8, offset=header)


def load(folder: Path, samples: int, fold: int, folds: int) -> tuple[TensorDataset, TensorDataset]:
    """Splits the training images. Without folds, a sixth is held out. The test images stay unseen."""
    pixels = read_idx(folder / "train-images-idx3-ubyte.gz", 16, samples * 28 * 28)
    labels = read_idx(folder / "train-labels-idx1-ubyte.gz", 8, samples).long()
    images = (pixels.view(-1, 1, 28, 28) / 255 - 0.286) / 0.353
    held = torch.arange(samples) % (folds if folds > 1 else 6) == fold
    return TensorDataset(images[~held], labels[~held]), TensorDataset(images[held], labels[held])


def build(channels: int, hidden: int, dropout: float) -> nn.Module:
    # Strides, because on a CPU pooling costs more than these convolutions do.
    return nn.Sequential(
        nn.Conv2d(1, channels, 5, stride=2, padding=2),
        nn.ReLU(),
        nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(2 * channels * 7 * 7, hidden),
        nn.ReLU(),
        nn.Linear(hidden, 10),
    )


def accuracy(output: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    return output.argmax(1) == target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--samples", type=int, default=IMAGES, help="use only this many images, validation included")
    parser.add_argument("--epochs", type=int, help="by default the sweep's maxSteps, or 9")
    args = parser.parse_args()
    if not 100 <= args.samples <= IMAGES:
        parser.error(f"--samples is {args.samples}, but it must be between 100 and {IMAGES}")

    trial = hypersweep.trial(defaults=DEFAULTS)
    params, epochs = trial.params, args.epochs or trial.max_steps or 9
    train_set, val_set = load(args.data, args.samples, trial.fold, trial.folds)

    torch.manual_seed(trial.seed)
    model = build(params["channels"], params["hidden"], params["dropout"])
    shared = {"lr": params["lr"], "weight_decay": params["weight_decay"]}
    optimizer: torch.optim.Optimizer
    if params["optimizer"] == "sgd":
        optimizer = torch.optim.SGD(model.parameters(), momentum=params["momentum"], **shared)
    elif params["optimizer"] == "adam":
        optimizer = torch.optim.Adam(model.parameters(), **shared)
    else:
        raise SystemExit(f"optimizer is {params['optimizer']}, but it must be sgd or adam.")
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    run = Elastic(trial, model, optimizer, scheduler=scheduler)

    for epoch in trial.steps(epochs):
        for images, labels in run.batches(train_set, global_batch=params["batch"]):
            optimizer.zero_grad()
            nn.functional.cross_entropy(run.model(images), labels).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
        scheduler.step()
        score = run.mean(accuracy, val_set)
        trial.report({"val_accuracy": score})
        if run.rank == 0:
            print(f"epoch {epoch} val_accuracy={score:.4f} ranks={run.ranks} device={run.device}")


if __name__ == "__main__":
    main()
