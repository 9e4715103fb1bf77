"""Cuts a batch into micro-batches for gradient accumulation, with the same samples in each at every size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import distributed

from hypersweep._elastic.order import share
from hypersweep._elastic.tensors import map_tensors, tensors_in


@dataclass(frozen=True)
class Part:
    """A rank's part of `total` samples. If it has none, `data` holds a borrowed one."""

    data: Any
    own: range
    total: int
    uneven: bool = False
    """Whether the parts were made unequal on purpose."""


def passes(batch: Part, size: int, rank: int, ranks: int) -> Iterator[Part]:
    """This rank's part of each micro-batch.

    Batch norm and weighted losses depend on which samples are in a pass together. So the ranks join their shares, cut
    the whole batch as one rank would, and then share each piece.
    """
    if batch.total <= size:
        yield batch
        return
    shares = [share(batch.total, each, ranks, uneven=batch.uneven) for each in range(ranks)]
    whole = batch.data if ranks == 1 else _gathered(batch, shares)
    if whole is None:
        yield from _passes_over_shares(batch, size, rank, shares)
        return
    for start in range(0, batch.total, size):
        total = min(size, batch.total - start)
        own = share(total, rank, ranks, uneven=batch.uneven)
        rows = slice(start + own.start, start + own.stop) if own else slice(start, start + 1)
        yield Part(_rows(whole, rows, batch.total), own, total)


def _passes_over_shares(batch: Part, size: int, rank: int, shares: list[range]) -> Iterator[Part]:
    """For shares that cannot be joined, as when each is padded to its own longest sample."""
    for start in range(0, len(shares[0]), size):
        lengths = [len(each[start : start + size]) for each in shares]
        rows = slice(start, start + size) if lengths[rank] else slice(1)
        first = sum(lengths[:rank])
        yield Part(_rows(batch.data, rows, max(len(batch.own), 1)), range(first, first + lengths[rank]), sum(lengths))


def _gathered(batch: Part, shares: list[range]) -> Any:
    """The whole batch, or None if the ranks' tensors cannot be joined."""
    rows = max(len(batch.own), 1)
    tensors = [each for each in tensors_in(batch.data) if each.shape[:1] == (rows,)]
    layouts: list[Any] = [None] * len(shares)
    layout = [(each.shape[1:], each.dtype, each.device.type) for each in tensors]
    distributed.all_gather_object(layouts, None if any(each.requires_grad for each in tensors) else layout)
    if any(each != layout for each in layouts):
        return None

    def gather(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.shape[:1] != (rows,):
            return tensor
        padded = tensor.new_zeros((len(shares), len(shares[0]), *tensor.shape[1:]))
        own = padded[distributed.get_rank()]
        own[:rows] = tensor
        # As bytes, because no backend sends every type.
        distributed.all_gather([_bytes(each) for each in padded], _bytes(own).clone())
        return torch.cat([part[: len(each)] for part, each in zip(padded, shares)])

    return map_tensors(gather, batch.data)


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view(-1).view(torch.uint8)


def _rows(batch: Any, rows: slice, length: int) -> Any:
    return map_tensors(lambda tensor: tensor[rows] if tensor.shape[:1] == (length,) else tensor, batch)
