"""The trainable that HyperSweep and Ray Tune both run: nothing at all, or one small optimiser step."""

import time
from pathlib import Path


class Idle:
    def step(self) -> None:
        pass

    def save(self, folder: Path) -> None:
        (folder / "state").touch()

    def restore(self, folder: Path) -> None:
        pass


class Small(Idle):
    """Its steps are padded to `seconds`, so that a trial lasts long enough to be resized."""

    def __init__(self, seconds: float) -> None:
        import torch

        self.seconds = seconds
        self.model = torch.nn.Linear(32, 1)
        self.optimizer = torch.optim.Adam(self.model.parameters())

    def step(self) -> None:
        import torch

        self.optimizer.zero_grad()
        self.model(torch.ones(8, 32)).square().mean().backward()
        self.optimizer.step()
        time.sleep(self.seconds)

    def save(self, folder: Path) -> None:
        import torch

        torch.save((self.model.state_dict(), self.optimizer.state_dict()), folder / "state")

    def restore(self, folder: Path) -> None:
        import torch

        model, optimizer = torch.load(folder / "state")
        self.model.load_state_dict(model)
        self.optimizer.load_state_dict(optimizer)


def mark(ledger: str, trial: object, size: float) -> None:
    """Note that a step has just ended."""
    with open(ledger, "a") as file:
        file.write(f"{time.time()} {trial} {size}\n")
