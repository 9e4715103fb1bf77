"""Batch normalisation with the statistics of the whole batch, on any device."""

from __future__ import annotations

import torch

from hypersweep._elastic.share import Share


def synchronised_batch_norm(
    share: Share,
    input: torch.Tensor,
    running_mean: torch.Tensor | None,
    running_var: torch.Tensor | None,
    weight: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> torch.Tensor:
    """`torch.nn.functional.batch_norm`, as if every rank's samples were here."""
    if not training:
        return torch.nn.functional.batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
    values = input.to(torch.promote_types(input.dtype, torch.float32))
    count, mean, variance = _statistics(share, values)
    # Reading the count waits for a GPU, so it is read only where it could be 1.
    if share.total == 1 and count[0] == 1:
        raise ValueError(f"Expected more than 1 value per channel when training, got input size {input.size()}")
    with torch.no_grad():
        for running, new in ((running_mean, mean), (running_var, variance * count / (count - 1))):
            if running is not None:
                # Through `data`, as torch's own kernel does: an earlier pass may have saved the buffer for backward.
                running.data.lerp_(new.to(running.dtype), momentum)
    per_channel = (-1, *[1] * (input.dim() - 2))
    scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
    output = (values - mean.to(values.dtype).view(per_channel)) * scale.to(values.dtype).view(per_channel)
    return (output if bias is None else output + bias.view(per_channel)).to(input.dtype)


def _statistics(share: Share, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each channel's count, mean and variance. The sums are in double precision, so that squaring loses little."""
    others = [0, *range(2, values.dim())]
    count = values.numel() // values.shape[1]
    if count:
        variance, mean = (each.double() for each in torch.var_mean(values, others, unbiased=False))
    else:
        variance = mean = values.sum(others).double()
    counts, sums, squares = share.sum_over_ranks(
        count * torch.stack([torch.ones_like(mean), mean, variance + mean * mean])
    )
    mean = sums / counts
    return counts, mean, (squares / counts - mean * mean).clamp_min(0)
