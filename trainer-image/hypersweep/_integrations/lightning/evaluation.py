"""Makes every rank evaluate the whole validation set, in the same batches that a single process would use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from hypersweep._integrations.lightning import pl
from hypersweep._integrations.single_rank import default_group, group_of_one
from hypersweep._integrations.wrapping import Wrappers


class WholeEvaluation:
    """Dividing the set between ranks would pad it and change its batches, which could change the script's metrics."""

    def __init__(self, trainer: pl.Trainer, loop: Any, wrappers: Wrappers) -> None:
        self.possible = True
        """False if the script may have divided the set between the ranks by itself."""
        self._trainer = trainer
        self._alone = Wrappers()
        wrappers.wrap(loop._data_source, "dataloader", self._inspect)
        if trainer.world_size > 1:
            self._group = group_of_one()
            wrappers.wrap(trainer._data_connector, "_prepare_dataloader", self._leave_whole)
            wrappers.wrap(loop, "reset", self._begin)
            # ModelCheckpoint and EarlyStopping act in on_validation_end, and need the other ranks.
            wrappers.wrap(loop, "_on_evaluation_end", self._end)
            wrappers.callback(self.rejoin)

    def rejoin(self) -> None:
        """From here on, collectives reach the other ranks again."""
        self._alone.close()

    def _inspect(self, original: Callable[[], Any]) -> Any:
        loaders = original()
        combined = pl.utilities.CombinedLoader
        flat = (loaders if isinstance(loaders, combined) else combined(loaders, "sequential")).flattened
        self.possible = all(map(self._can_be_whole, flat))
        return loaders

    def _can_be_whole(self, loader: Any) -> bool:
        if not isinstance(loader, DataLoader) or isinstance(loader.dataset, IterableDataset):
            return False
        if (sampler := distributed_sampler(loader)) is not None:
            return type(sampler) is DistributedSampler
        return self._trainer._accelerator_connector.use_distributed_sampler

    def _leave_whole(self, prepare: Callable[..., Any], loader: Any, shuffle: bool, mode: Any) -> Any:
        if mode == "train" or not self.possible:
            return prepare(loader, shuffle=shuffle, mode=mode)
        if (sampler := distributed_sampler(loader)) is not None:
            sampler.num_replicas, sampler.rank = 1, 0
            sampler.num_samples = sampler.total_size = len(sampler.dataset)  # type: ignore[arg-type]
        return loader

    def _begin(self, reset: Callable[[], None]) -> None:
        if self.possible:
            strategy: Any = self._trainer.strategy
            everyone = distributed.group.WORLD

            def together(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
                with default_group(everyone):
                    return original(*args, **kwargs)

            # A script may still compute something on rank 0 alone, and send it to the others.
            self._alone.wrap(strategy, "broadcast", together)
            self._alone.wrap(strategy, "barrier", together)
            self._alone.replace(strategy.cluster_environment, "world_size", lambda: 1)
            self._alone.enter_context(default_group(self._group))
        reset()

    def _end(self, original: Callable[[], None]) -> None:
        self.rejoin()
        original()


def distributed_sampler(loader: DataLoader[Any]) -> DistributedSampler[Any] | None:
    samplers = (loader.sampler, getattr(loader.batch_sampler, "sampler", None))
    return next((each for each in samplers if isinstance(each, DistributedSampler)), None)
