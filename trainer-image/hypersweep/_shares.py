"""Deals the batches of a framework's own loader out to the ranks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader

from hypersweep._generators import derived_seed, seeded
from hypersweep._order import share


class Shares:
    """A batch sampler that cuts each of another's batches into `ranks * parts` pieces, and gives this rank's.

    The other sampler draws under a seed that depends on the trial and the epoch alone, so that its batches are the
    same on every rank, at every size and in every attempt. `start` gives the epoch, and the batches of it to skip.
    """

    def __init__(
        self, batches: Any, *, seed: int, rank: int, ranks: int, parts: int, start: Callable[[], tuple[int, int]]
    ) -> None:
        self._batches, self._seed, self._start = batches, seed, start
        self._rank, self._ranks, self._parts = rank, ranks, parts
        self._drawn: list[list[Any]] = []

    def __len__(self) -> int:
        return len(self._batches) * self._parts

    def __iter__(self) -> Iterator[list[Any]]:
        epoch, skipped = self._start()
        seed = derived_seed(self._seed, epoch)
        for sampler in (self._batches, getattr(self._batches, "sampler", self._batches)):
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(epoch)
            if isinstance(generator := getattr(sampler, "generator", None), torch.Generator):
                generator.manual_seed(seed)
        with seeded(seed):
            self._drawn = [list(batch) for batch in self._batches]
        for batch in self._drawn[skipped:]:
            for part in range(self._parts):
                own = self._piece(len(batch), part)
                # An empty piece must still join the backward pass. It borrows a sample, which weighs nothing.
                yield batch[own.start : own.stop] or batch[:1]

    def weight(self, batch: int, part: int = 0) -> float:
        """What makes the plain mean over all pieces of the epoch's batch a mean over its samples."""
        length = len(self._drawn[batch])
        return len(self._piece(length, part)) * self._ranks * self._parts / length

    def loader(self, like: DataLoader[Any]) -> DataLoader[Any]:
        """A loader of these shares that is otherwise like the given one."""
        return DataLoader(
            like.dataset,
            batch_sampler=self,
            num_workers=like.num_workers,
            collate_fn=like.collate_fn,
            pin_memory=like.pin_memory,
            timeout=like.timeout,
            worker_init_fn=like.worker_init_fn,
            multiprocessing_context=like.multiprocessing_context,
            generator=torch.Generator().manual_seed(derived_seed(self._seed, self._start(), self._rank)),
            prefetch_factor=like.prefetch_factor,
            persistent_workers=like.persistent_workers,
        )

    def _piece(self, length: int, part: int) -> range:
        return share(length, part * self._ranks + self._rank, self._ranks * self._parts)
