"""Weights a rank's gradients, so that uneven shares of a batch add up to the gradient of the whole batch."""

from __future__ import annotations

import torch
from torch.utils.hooks import RemovableHandle


class GradientWeight:
    """Scales what each backward pass adds, before DDP averages it. At a weight of 1 it costs nothing."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.value = 1.0
        self._module = module
        self._hooks: list[RemovableHandle] = []

    def set(self, value: float) -> None:
        self.value = value
        if value == 1.0:
            while self._hooks:
                self._hooks.pop().remove()
        elif not self._hooks:
            trained = (each for each in self._module.parameters() if each.requires_grad)
            self._hooks = [each.register_hook(self._weighed) for each in trained]  # type: ignore[no-untyped-call]

    def _weighed(self, gradient: torch.Tensor) -> torch.Tensor:
        # Zero times NaN is NaN.
        return gradient * self.value if self.value else torch.zeros_like(gradient)
