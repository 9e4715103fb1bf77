"""Loads a rank's samples, so that random augmentation does not depend on the rank or the worker that does it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset, default_collate

from hypersweep._elastic.tensors import to_device
from hypersweep._trial import generators

# Odd, and near 2**32 divided by the golden ratio: it gives each index its own seed, far from its neighbours'.
_SEED_STRIDE = 2_654_435_761


def load(
    dataset: Dataset[Any], parts: Iterable[tuple[int, torch.Tensor]], device: torch.device, options: Mapping[str, Any]
) -> Iterator[Any]:
    """Each part is a batch's seed, and the indices to load. `options` go to the DataLoader."""
    loaded: Iterable[Any]
    if type(dataset) is TensorDataset and not options:
        loaded = ([tensor[indices] for tensor in dataset.tensors] for _, indices in parts)
    else:
        batches = SeededBatches(dataset, options.get("collate_fn") or default_collate)
        keys = ((seed, indices.tolist()) for seed, indices in parts)
        # With its own generator, a loader that is opened again after a resume takes no draw from the model's.
        fixed: dict[str, Any] = {"generator": torch.Generator(), **options, "collate_fn": unchanged}
        loaded = DataLoader(batches, batch_size=None, sampler=keys, **fixed)
    return (to_device(batch, device) for batch in loaded)


class SeededBatches(Dataset[Any]):
    """Stands in for the data set, also towards a `worker_init_fn` that reads or sets its attributes."""

    def __init__(self, dataset: Dataset[Any], collate: Callable[[list[Any]], Any]) -> None:
        vars(self).update(_dataset=dataset, _collate=collate)

    def __getitem__(self, key: tuple[int, list[int]]) -> Any:
        seed, indices = key
        with generators.seeded((seed + indices[0]) % 2**32):
            if _fetches_in_bulk(self._dataset):
                return self._collate(self._dataset.__getitems__(indices))
            samples = []
            for index in indices:
                generators.seed_all((seed + index * _SEED_STRIDE) % 2**32)
                samples.append(self._dataset[index])
            return self._collate(samples)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(vars(self)["_dataset"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._dataset, name, value)


def _fetches_in_bulk(dataset: Any) -> bool:
    while type(dataset) is Subset:
        dataset = dataset.dataset
    return bool(getattr(dataset, "__getitems__", None))


def unchanged(batch: Any) -> Any:
    return batch
