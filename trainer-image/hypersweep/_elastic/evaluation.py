"""Adds a metric up over a rank's batches, for `Elastic.mean`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import torch

from hypersweep._trial.generators import seeded


def sum_over(
    metric: Callable[..., Any], model: torch.nn.Module, batches: Iterable[tuple[int, int, Any]], device: torch.device
) -> torch.Tensor:
    """The metric's sum over the samples, with the model in eval mode. Each batch comes with a seed and its length."""
    modes = [(module, module.training) for module in model.modules()]
    total = torch.zeros((), dtype=torch.float64, device=device)
    model.eval()
    try:
        with torch.no_grad():
            for seed, length, data in batches:
                paired = isinstance(data, (tuple, list)) and len(data) > 1
                with seeded(seed):  # A model that samples must draw the same for this batch on whichever rank.
                    value = metric(model(*data[:-1]), data[-1]) if paired else metric(data)
                total += torch.as_tensor(value, dtype=torch.float64, device=device).mean() * length
    finally:
        for module, training in modes:
            module.training = training
    return total
