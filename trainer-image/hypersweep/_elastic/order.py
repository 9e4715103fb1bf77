"""Which samples make up each global batch, and each rank's share. Nothing here depends on the trial's size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from hypersweep._elastic.generators import derived_seed


@dataclass(frozen=True)
class SampleOrder:
    """An endless series of global batches, epoch after epoch, in which any place can be sought."""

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

    def batches(self, positions: range) -> Iterator[torch.Tensor]:
        drawn, order = None, torch.arange(self.samples, device="cpu")
        for position in positions:
            epoch, offset = divmod(position, self.per_epoch)
            if self.shuffle and epoch != drawn:
                generator = torch.Generator().manual_seed(derived_seed(self.seed, epoch))
                drawn, order = epoch, torch.randperm(self.samples, generator=generator, device="cpu")
            yield order[offset * self.global_batch : (offset + 1) * self.global_batch]


def share(length: int, rank: int, ranks: int) -> range:
    """A rank's part of so many samples. Parts differ by one at most, and the last may be empty."""
    base, extra = divmod(length, ranks)
    start = rank * base + min(rank, extra)
    return range(start, start + base + (rank < extra))
