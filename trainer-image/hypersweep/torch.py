"""Makes a plain PyTorch loop elastic: it trains the same on any number of GPUs, and can change that in mid-epoch."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset

from hypersweep import _generators
from hypersweep._devices import ranks_follow_size, warn_if_gpus_are_unused
from hypersweep._generators import derived_seed
from hypersweep._gradients import GradientWeight
from hypersweep._order import SampleOrder, share
from hypersweep._tensors import map_tensors, to_device
from hypersweep._trial import Trial

__all__ = ["Elastic"]

_CPU = torch.device("cpu")


class _Stateful(Protocol):
    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> Any: ...


class Elastic:
    """Picks the device, joins the process group, wraps the model in DDP and restores the checkpoint.

    `extra` names whatever else has `state_dict` and `load_state_dict` and belongs in a checkpoint, such as a
    GradScaler or a second optimizer. `ddp_options` go to DistributedDataParallel.
    """

    def __init__(
        self,
        trial: Trial,
        model: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        *,
        scheduler: _Stateful | None = None,
        extra: Mapping[str, _Stateful] | None = None,
        ddp_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._session = session = trial._session
        self._module = model
        self._parts: dict[str, _Stateful] = {f"extra.{name}": part for name, part in (extra or {}).items()}
        self._parts.update(optimizer=optimizer, **({} if scheduler is None else {"scheduler": scheduler}))
        self.device: torch.device = _choose_device(session.assignment.resource)
        """Where the model and the batches are."""
        warn_if_gpus_are_unused(session, cuda=self.device.type == "cuda")
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
            _join_process_group(self.device)
        grouped = distributed.is_available() and distributed.is_initialized()
        self.rank: int = distributed.get_rank() if grouped else 0
        """This process's place among the trial's."""
        self.ranks: int = distributed.get_world_size() if grouped else 1
        """How many processes train."""
        if session.assignment.resource != "cpu" and self.ranks < session.assignment.size:
            session.warn(
                "UnusedGpus",
                f"The trial holds {session.assignment.size:g} GPUs, but trains on {self.ranks}. "
                "Set spec.launch to perRank, or start the script with torchrun.",
            )

        # The calls of `batches` in the step under way, and how many batches each has given.
        self._step, self._calls = 0, 0
        self._taken: list[int] = []
        self._weight, self._share = GradientWeight(model), 0

        model.to(self.device)
        if optimizer.state:  # Adagrad makes its state at once, where the parameters were then.
            optimizer.load_state_dict(optimizer.state_dict())
        trial.checkpoint_with(save=self._save, restore=self._restore, resizable=ranks_follow_size(session))
        if self.rank > 0:  # Or each rank would draw the same dropout masks.
            torch.manual_seed(derived_seed(trial.seed, trial.step, self._taken, self.rank))
        self.model: torch.nn.Module = DistributedDataParallel(model, **(ddp_options or {})) if grouped else model
        """The model to call in training."""

    def batches(
        self,
        dataset: Dataset[Any],
        global_batch: int,
        *,
        count: int | None = None,
        shuffle: bool = True,
        drop_last: bool = False,
        **loader_options: Any,
    ) -> Iterator[Any]:
        """This rank's share of each global batch of one epoch, on the device. Between two, it may save and leave.

        The loss must be a mean over the share: gradients are weighed so that they sum to those of the whole batch.
        With `count`, a step takes that many batches, and the next step goes on from there. `loader_options`, such
        as `num_workers`, go to the DataLoader.
        """
        session = self._session
        if self._step != session.step + 1:
            self._step, self._calls, self._taken = session.step + 1, 0, []
        call, self._calls = self._calls, self._calls + 1
        if call == len(self._taken):
            self._taken.append(0)
        seed = derived_seed(session.assignment.seed, call)
        order = SampleOrder(_length(dataset), _positive(global_batch, "global_batch"), seed, shuffle, drop_last)
        if order.per_epoch == 0:
            raise ValueError(f"global_batch is {global_batch}, but drop_last leaves no batch of {order.samples}.")
        count = order.per_epoch if count is None else _positive(count, "count")
        positions = range(session.step * count + self._taken[call], self._step * count)
        shares = (self._own_part(indices) for indices in order.batches(positions))
        loaded = self._load(dataset, shares, derived_seed(seed, positions.start, self.rank), loader_options)
        try:
            for position in positions:
                if position > positions.start:
                    session.safe_point()
                length = order.length(position)
                self._share = len(share(length, self.rank, self.ranks))
                # DDP takes the plain mean over ranks, which is right only for even shares.
                self._weight.set(self._share * self.ranks / length)
                self._taken[call] += 1
                yield next(loaded)
        finally:
            self._weight.set(1.0)

    def micro_batches(self, batch: Any, size: int) -> Iterator[Any]:
        """Cuts a batch from `batches` into parts of at most `size` samples, whose gradients accumulate."""
        length, weight = max(self._share, 1), self._weight.value
        try:
            for start in range(0, length, _positive(size, "size")):
                rows = slice(start, min(start + size, length))
                self._weight.set(weight * (rows.stop - start) / length)
                with contextlib.ExitStack() as stack:
                    if rows.stop < length and isinstance(self.model, DistributedDataParallel):
                        stack.enter_context(self.model.no_sync())
                    yield _rows(batch, rows, length)
        finally:
            self._weight.set(weight)

    def mean(
        self, metric: Callable[..., Any], dataset: Dataset[Any], *, batch: int = 256, **loader_options: Any
    ) -> float:
        """The mean of a metric over a data set, which the ranks divide, with each sample counted once.

        For samples `(*inputs, target)` it calls `metric(model(*inputs), target)`, and for any other kind
        `metric(batch)`. The metric returns its mean over the batch, or a value for each sample.
        """
        samples = _length(dataset)
        own = share(samples, self.rank, self.ranks)
        parts = torch.split(torch.arange(own.start, own.stop, device=_CPU), _positive(batch, "batch")) if own else ()
        if self.ranks > 1:  # Batch-norm statistics differ by rank, and rank 0's are the ones that are saved.
            for buffer in self._module.buffers():
                distributed.broadcast(buffer, 0)
        modes = [(module, module.training) for module in self._module.modules()]
        total = torch.zeros((), dtype=torch.float64, device=self.device)
        self._module.eval()
        try:
            with torch.no_grad():
                for indices, data in zip(parts, self._load(dataset, parts, 0, loader_options)):
                    paired = isinstance(data, (tuple, list)) and len(data) > 1
                    value = metric(self._module(*data[:-1]), data[-1]) if paired else metric(data)
                    total += torch.as_tensor(value, dtype=torch.float64, device=self.device).mean() * len(indices)
        finally:
            for module, training in modes:
                module.training = training
        if self.ranks > 1:
            distributed.all_reduce(total)
        return total.item() / samples

    def _own_part(self, indices: torch.Tensor) -> torch.Tensor:
        own = share(len(indices), self.rank, self.ranks)
        # A rank with no share must still join the backward pass. It borrows a sample, which weighs nothing.
        return indices[own.start : own.stop] if own else indices[:1]

    def _load(
        self, dataset: Dataset[Any], parts: Iterable[torch.Tensor], seed: int, options: Mapping[str, Any]
    ) -> Iterator[Any]:
        loaded: Iterable[Any]
        if type(dataset) is TensorDataset and not options:
            loaded = ([tensor[indices] for tensor in dataset.tensors] for indices in parts)
        else:
            # With its own generator, a loader that is opened again after a resume takes no draw from the model's.
            generator = torch.Generator().manual_seed(seed)
            sampler = (indices.tolist() for indices in parts)
            loaded = DataLoader(dataset, batch_sampler=sampler, generator=generator, **options)
        return (to_device(batch, self.device) for batch in loaded)

    def _save(self, folder: Path) -> None:
        torch.save(to_device(self._module.state_dict(), _CPU), folder / "model.pt")
        state = {
            "parts": {name: part.state_dict() for name, part in self._parts.items()},
            "step": self._step,
            "taken": self._taken,
            "random": _generators.capture(cuda=self.device.type == "cuda"),
        }
        torch.save(state, folder / "training.pt")

    def _restore(self, folder: Path) -> None:
        self._module.load_state_dict(torch.load(folder / "model.pt", map_location=_CPU, weights_only=True))
        # Schedulers hold NumPy numbers and the like, which `weights_only` refuses.
        state = torch.load(folder / "training.pt", map_location=_CPU, weights_only=False)
        for name, part in self._parts.items():
            part.load_state_dict(state["parts"][name])
        self._step, self._taken = state["step"], state["taken"]
        if self.rank == 0:
            _generators.reinstate(state["random"], cuda=self.device.type == "cuda")


def _choose_device(resource: str | None) -> torch.device:
    if resource == "cpu" or not torch.cuda.is_available():
        return _CPU
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    torch.cuda.set_device(device)
    return device


def _join_process_group(device: torch.device) -> None:
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    atexit.register(_leave_process_group)


def _leave_process_group() -> None:
    # After a crash the other ranks are in some collective, and waiting for them would hang.
    if distributed.is_initialized() and not hasattr(sys, "last_value"):
        distributed.destroy_process_group()


def _rows(batch: Any, rows: slice, length: int) -> Any:
    return map_tensors(lambda tensor: tensor[rows] if tensor.shape[:1] == (length,) else tensor, batch)


def _length(dataset: Any) -> int:
    if isinstance(dataset, (DataLoader, IterableDataset)) or not hasattr(dataset, "__len__"):
        raise TypeError(
            f"The data set is a {type(dataset).__name__}, but Elastic chooses the samples itself: "
            "give it one that has a length and takes an index."
        )
    if len(dataset) == 0:
        raise ValueError("The data set is empty.")
    return len(dataset)


def _positive(value: int, name: str) -> int:
    if not hasattr(value, "__index__") or value < 1:
        raise ValueError(f"{name} is {value!r}, but it must be a whole number of at least 1.")
    return int(value)
