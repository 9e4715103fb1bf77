"""Deals the batches of a framework's own loader out to the ranks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader

from hypersweep._generators import derived_seed, seeded
from hypersweep._order import share


@dataclass(frozen=True)
class Piece:
    """What one rank loads for one forward pass."""

    samples: list[Any]
    own: int
    """0 if the rank has nothing to do. It must still join the backward pass, so it borrows a sample."""
    total: int
    """The samples of the pass that this is a piece of."""

    @classmethod
    def of(cls, samples: list[Any], rank: int, ranks: int) -> Piece:
        own = share(len(samples), rank, ranks)
        return cls(samples[own.start : own.stop] or samples[:1], len(own), len(samples))


class Shares:
    """A batch sampler that gives this rank's pieces of each of another's batches. `cut` makes those of one batch.

    The other sampler draws under a seed that depends on the trial and the epoch alone, so that its batches are the
    same on every rank, at every size and in every attempt. `start` gives the epoch, and the batches of it to skip.
    """

    def __init__(
        self,
        batches: Any,
        *,
        seed: int,
        rank: int,
        cut: Callable[[list[Any]], list[Piece]],
        start: Callable[[], tuple[int, int]],
        length: int | None = None,
    ) -> None:
        self._batches, self._seed, self._rank, self._cut, self._start = batches, seed, rank, cut, start
        self._length = length
        self._drawn: list[list[Any]] = []
        self._workers_generator = torch.Generator()

    def __len__(self) -> int:
        return len(self._batches) if self._length is None else self._length

    def __iter__(self) -> Iterator[list[Any]]:
        # The loader draws its workers' seeds right after this call, and before it asks for the first batch.
        self._workers_generator.manual_seed(derived_seed(self._seed, self._start(), self._rank))
        return self._epoch()

    def pieces(self, batch: int) -> list[Piece]:
        """This rank's pieces of a batch of the epoch under way."""
        return self._cut(self._drawn[batch])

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
            generator=self._workers_generator,
            prefetch_factor=like.prefetch_factor,
            persistent_workers=like.persistent_workers,
        )

    def _epoch(self) -> Iterator[list[Any]]:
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
            for piece in self._cut(batch):
                yield piece.samples
