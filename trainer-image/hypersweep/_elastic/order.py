"""Which samples make up each global batch, whatever the trial's size, and which of them are a rank's share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from hypersweep._trial.generators import derived_seed

# Shares are made uneven only from this size up, where one more sample needs at most a quarter more memory.
_SMALLEST_UNEVEN_SHARE = 4


@dataclass(frozen=True)
class SampleOrder:
    """An endless series of global batches, epoch after epoch. A position is a batch's number in that series."""

    samples: int
    global_batch: int
    seed: int
    shuffle: bool = True
    drop_last: bool = False

    @property
    def per_epoch(self) -> int:
        whole, rest = divmod(self.samples, self.global_batch)
        return whole + (rest > 0 and not self.drop_last)

    def length(self, position: int) -> int:
        return min(self.global_batch, self.samples - position % self.per_epoch * self.global_batch)

    def is_uneven(self, position: int) -> bool:
        return is_cut_unevenly(position % self.per_epoch, drop_last=self.drop_last)

    def batches(self, positions: range) -> Iterator[torch.Tensor]:
        drawn, order = None, torch.arange(self.samples, device="cpu")
        for position in positions:
            epoch, offset = divmod(position, self.per_epoch)
            if self.shuffle and epoch != drawn:
                generator = torch.Generator().manual_seed(derived_seed(self.seed, epoch))
                drawn, order = epoch, torch.randperm(self.samples, generator=generator, device="cpu")
            yield order[offset * self.global_batch : (offset + 1) * self.global_batch]


def is_cut_unevenly(batch_in_epoch: int, *, drop_last: bool) -> bool:
    """An epoch's first batch is, to show which of the loss's divisors count samples: see `divisors.py`.

    A script that drops its short last batch may rely on equal shapes, so it keeps them.
    """
    return batch_in_epoch == 0 and not drop_last


def share(length: int, rank: int, ranks: int, *, uneven: bool = False) -> range:
    """A rank's part of `length` samples. Parts differ by one at most, and the last may be empty.

    With `uneven`, parts that would be equal are not: 8 samples on two ranks become 5 and 3, and 12 on three 5, 5 and 2.
    """
    base, extra = divmod(length, ranks)
    if uneven and not extra and base >= _SMALLEST_UNEVEN_SHARE:
        return range(rank * base + _shift(rank, ranks), (rank + 1) * base + _shift(rank + 1, ranks))
    start = rank * base + min(rank, extra)
    return range(start, start + base + (rank < extra))


def _shift(boundary: int, ranks: int) -> int:
    """How far the start of a rank's part moves. Neighbours differ, so that every part changes its length."""
    if boundary in (0, ranks):
        return 0
    return 2 if boundary == ranks - 1 and ranks % 2 else boundary % 2
