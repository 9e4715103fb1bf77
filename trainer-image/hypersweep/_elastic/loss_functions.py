"""What each loss of `torch.nn.functional` sums, and what it divides the sum by."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

from hypersweep._elastic.whole_loss import Total


def is_loss_function(function: Callable[..., Any], options: dict[str, Any]) -> bool:
    """A loss always passes `reduction` by name to a TorchFunctionMode, whether or not the script did."""
    return "reduction" in options and getattr(function, "__module__", None) == "torch.nn.functional"


def complete_options(function: Callable[..., Any], options: dict[str, Any]) -> dict[str, Any]:
    """Works around `l1_loss`, which does not pass its `weight` to a mode, by reading that from its frame."""
    if function is torch.nn.functional.l1_loss and "weight" not in options:
        frame: Any = sys._getframe()
        while frame is not None and frame.f_code is not function.__code__:
            frame = frame.f_back
        if frame is not None and frame.f_locals.get("weight") is not None:
            return {**options, "weight": frame.f_locals["weight"]}
    return options


def loss_and_total(
    function: Callable[..., torch.Tensor], arguments: tuple[Any, ...], options: dict[str, Any]
) -> tuple[torch.Tensor, Total | None]:
    """Calls the loss, and also gives it as a sum and a count. With `reduction="none"` there is no such total."""
    reduction = _reduction(options)
    if reduction not in ("mean", "batchmean"):
        loss = function(*arguments, **options)
        return loss, Total(loss.clone()) if reduction == "sum" else None
    count = _count(function.__name__, reduction, arguments, options)
    if isinstance(count, torch.Tensor):
        # The sum comes first, because this rank may have nothing to count, and the gradient of 0 / 0 is NaN.
        summing = {**options, "reduction": "sum", "size_average": None, "reduce": None}
        total = function(*arguments, **summing)
        return total / count.to(total.dtype), Total(total, count)
    loss = function(*arguments, **options)
    return loss, Total(
        loss.to(torch.promote_types(loss.dtype, torch.float32)) * count if count else arguments[0].sum(), count
    )


def _reduction(options: dict[str, Any]) -> str:
    average, reduce = options.get("size_average"), options.get("reduce")
    if average is None and reduce is None:
        return str(options["reduction"])
    return "none" if reduce is False else "sum" if average is False else "mean"


def _count(name: str, reduction: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> torch.Tensor | int:
    """What the mean divides by, or a number that is proportional to it."""
    output = arguments[0]
    weight: torch.Tensor | None = options.get("weight")
    if name in ("cross_entropy", "nll_loss") and not arguments[1].is_floating_point():
        labels: torch.Tensor = arguments[1]
        counted: torch.Tensor = labels != options["ignore_index"]
        return counted.sum() if weight is None else (weight.detach()[labels.long() * counted] * counted).sum()
    if name in ("mse_loss", "l1_loss") and weight is not None:
        return weight.detach().sum()
    if name == "ctc_loss":
        return len(arguments[2]) if output.dim() == 3 else 1
    return len(output) if reduction == "batchmean" else int(output.numel())
