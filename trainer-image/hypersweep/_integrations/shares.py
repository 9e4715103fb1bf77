"""Divides the batches of a framework's own DataLoader between the ranks."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import DataLoader, TensorDataset, default_collate

from hypersweep._elastic.loading import SeededBatches, unchanged
from hypersweep._elastic.order import is_cut_unevenly, share
from hypersweep._elastic.random_draws import RandomDraws
from hypersweep._trial.generators import derived_seed, seed_all, seeded


@dataclass(frozen=True)
class Piece:
    """What one rank loads for one forward pass."""

    samples: list[Any]
    own: int
    """0 if the rank has nothing to do. It must still join the backward pass, so it borrows a sample."""
    total: int
    """The samples of the pass that this is a piece of."""
    start: int = 0
    """Where in the pass it starts."""
    number: int = 0
    """Which of its batch's passes that is."""

    @classmethod
    def of(cls, samples: list[Any], rank: int, ranks: int, number: int = 0, *, uneven: bool = False) -> Piece:
        own = share(len(samples), rank, ranks, uneven=uneven)
        return cls(samples[own.start : own.stop] or samples[:1], len(own), len(samples), own.start, number)


class Shares:
    """A batch sampler that wraps another, and gives this rank's pieces of each of its batches.

    The wrapped sampler is seeded from the trial and the epoch alone, so that its batches are the same on every rank, at
    every size and in every attempt. `cut` makes the pieces of one batch, and is told whether to make them uneven.
    `start` returns the epoch, and how many of its batches to skip.
    """

    def __init__(
        self,
        batches: Any,
        *,
        seed: int,
        rank: int,
        cut: Callable[[list[Any], bool], list[Piece]],
        start: Callable[[], tuple[int, int]],
        length: int | None = None,
    ) -> None:
        self._batches, self._seed, self._rank, self._cut, self._start = batches, seed, rank, cut, start
        self._length = length
        self._drawn: list[list[Any]] = []
        self._epoch_drawn = 0
        self._workers_generator = torch.Generator()

    def __len__(self) -> int:
        return len(self._batches) if self._length is None else self._length

    def __iter__(self) -> Iterator[list[Any]]:
        # The loader draws its workers' seeds right after this call, and before it asks for the first batch.
        self._workers_generator.manual_seed(derived_seed(self._seed, self._start(), self._rank))
        return self._epoch()

    def pieces(self, batch: int) -> list[Piece]:
        """This rank's pieces of a batch of the epoch under way."""
        drop_last = bool(getattr(self._batches, "drop_last", False))
        return self._cut(self._drawn[batch], is_cut_unevenly(batch, drop_last=drop_last))

    def seed_pass(self, batch: int, piece: Piece, device: torch.device) -> Callable[[], RandomDraws]:
        """Seeds a pass's dropout and noise from its epoch and batch alone. Give the result to `SharedBatch.begin`."""
        seed = derived_seed(self._seed, self._epoch_drawn, batch, piece.number)
        seed_all(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        own = range(piece.start, piece.start + piece.own)
        return lambda: RandomDraws(own, piece.total, derived_seed(seed, self._rank), device)

    def loader(self, like: DataLoader[Any]) -> DataLoader[Any]:
        """A loader of these shares that is otherwise like the given one."""
        draws_nothing = type(like.dataset) is TensorDataset and like.collate_fn is default_collate
        return DataLoader(
            like.dataset if draws_nothing else _SeededDataset(like.dataset, like.collate_fn),
            batch_sampler=self,
            num_workers=like.num_workers,
            collate_fn=like.collate_fn if draws_nothing else unchanged,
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
        self._epoch_drawn = epoch
        for number in range(skipped, len(self._drawn)):
            for piece in self.pieces(number):
                yield _Keys(piece.samples, derived_seed(seed, number))


class _Keys(list[Any]):
    """The samples to load, with their batch's seed, which must reach the loader's worker."""

    def __init__(self, keys: list[Any], seed: int) -> None:
        super().__init__(keys)
        self.seed = seed


class _SeededDataset(SeededBatches):
    """Seeds each sample as it loads. To a script that looks at `loader.dataset`, it behaves like the original."""

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, key: Any) -> Any:
        return self._dataset[key]

    def __getitems__(self, keys: _Keys) -> Any:
        if all(isinstance(key, numbers.Integral) for key in keys):
            return super().__getitem__((keys.seed, [int(key) for key in keys]))
        with seeded(derived_seed(keys.seed, keys[0])):
            return self._collate([self._dataset[key] for key in keys])
