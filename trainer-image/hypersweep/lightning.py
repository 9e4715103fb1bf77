"""One callback that gives a PyTorch Lightning run reporting, pause, resume and resizing. A step is an epoch."""

from __future__ import annotations

import inspect
import math
import statistics
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from hypersweep import _generators
from hypersweep._devices import warn_if_gpus_are_unused
from hypersweep._gradients import GradientWeight
from hypersweep._metrics import reportable
from hypersweep._session import Session, current_session
from hypersweep._shares import Shares

# Lightning is published under two names, and a Trainer accepts only the callbacks of its own.
if TYPE_CHECKING or "lightning" in sys.modules or ("pytorch_lightning" not in sys.modules and find_spec("lightning")):
    import lightning.pytorch as pl
else:
    import pytorch_lightning as pl

__all__ = ["SweepCallback"]

CHECKPOINT = "model.ckpt"


class SweepCallback(pl.Callback):
    """Reports what the module logs. The training loader's `batch_size` is shared by the ranks, however many.

    Outside a sweep it does nothing.
    """

    def __init__(self) -> None:
        self._fit: _Fit | None = None

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        session = current_session()
        if stage == "fit" and session.assignment.trial is not None and not session.finished:
            self._fit = _Fit(session, trainer)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._fit:
            self._fit.begin()

    def on_train_batch_start(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if self._fit:
            self._fit.weigh(batch_idx)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._fit:
            self._fit.end()
            self._fit = None


class _Fit:
    """Lightning has no hook for some moments that matter, so this wraps a few methods of the one trainer."""

    def __init__(self, session: Session, trainer: pl.Trainer) -> None:
        self._session, self._trainer = session, trainer
        self._cuda = trainer.strategy.root_device.type == "cuda"
        self._weight = GradientWeight(trainer.lightning_module)
        self._shares: Shares | None = None
        self._one_loader = False
        self._batches_done = 0
        self._reported: dict[str, Any] = {}
        self._generators: dict[str, Any] | None = None
        self._wrapped: list[tuple[object, str]] = []
        warn_if_gpus_are_unused(session, cuda=self._cuda)

        # Unlike on_train_epoch_end, this comes after the module's own hook and after schedulers that watch a metric.
        self._wrap(trainer.fit_loop, "on_advance_end", self._end_epoch)
        if not isinstance(trainer.strategy, (pl.strategies.SingleDeviceStrategy, pl.strategies.DDPStrategy)) or (
            isinstance(trainer.strategy, pl.strategies.DeepSpeedStrategy)
        ):
            name = type(trainer.strategy).__name__
            session.warn("CannotPause", f"{name} shards its checkpoints, so the trial can be stopped but not paused.")
            return
        self._wrap(trainer.fit_loop.epoch_loop, "on_advance_end", self._end_batch)
        self._wrap(trainer.fit_loop._data_source, "dataloader", self._count_loaders)
        self._wrap(trainer._data_connector, "_prepare_dataloader", self._share_loader)
        folder = session.attach(self._save, resizable=False, every_rank=True)
        if folder is not None:
            self._wrap(trainer._checkpoint_connector, "resume_start", lambda load, *_, **__: self._load(load, folder))

    def begin(self) -> None:
        session, trainer = self._session, self._trainer
        if self._shares is None and session.can_save:
            session.warn(
                "CannotResize",
                "The trial keeps its size, and saves only between epochs. Resizing needs one training DataLoader "
                "over a data set with a length, and no DistributedSampler of your own.",
            )
        size = math.ceil(session.assignment.size)
        if session.assignment.resource != "cpu" and trainer.world_size < size:
            session.warn("UnusedGpus", f"The trial holds {size} GPUs, but Lightning uses {trainer.world_size}.")
        session.resizable = self._shares is not None
        if trainer.global_rank > 0:  # Or each rank would draw the same dropout masks.
            keys = (session.assignment.seed, trainer.global_step, trainer.global_rank)
            torch.manual_seed(_generators.derived_seed(*keys))
        elif self._generators is not None:
            _generators.reinstate(self._generators, cuda=self._cuda)
        session.begin_loop()
        if session.step >= (session.assignment.max_steps or math.inf):
            self._stop()

    def weigh(self, batch: int) -> None:
        if self._shares is not None:
            self._weight.set(self._shares.weight(batch))

    def end(self) -> None:
        self._session.finish()
        for owner, name in self._wrapped:
            delattr(owner, name)

    def _wrap(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))
        self._wrapped.append((owner, name))

    def _count_loaders(self, original: Callable[[], Any]) -> Any:
        loaders = original()
        self._one_loader, self._shares = isinstance(loaders, DataLoader), None
        return loaders

    def _share_loader(self, prepare: Callable[..., Any], loader: Any, shuffle: bool, mode: Any) -> Any:
        trainer = self._trainer
        if (
            mode != "train"
            or not self._one_loader
            or type(loader) is not DataLoader
            or isinstance(loader.dataset, IterableDataset)
            or not hasattr(loader.batch_sampler, "__len__")
            or isinstance(loader.sampler, DistributedSampler)
            or not trainer._accelerator_connector.use_distributed_sampler
        ):
            return prepare(loader, shuffle=shuffle, mode=mode)
        self._shares = Shares(
            loader.batch_sampler,
            seed=self._session.assignment.seed,
            rank=trainer.global_rank,
            ranks=trainer.world_size,
            parts=1,
            start=lambda: (self._session.step, self._batches_done),
        )
        return self._shares.loader(loader)

    def _end_batch(self, original: Callable[..., None], *args: Any) -> None:
        original(*args)
        loop = self._trainer.fit_loop.epoch_loop
        self._batches_done = loop.batch_progress.current.completed
        # Accumulated gradients are not in a checkpoint, and the last batch is followed by the epoch's end.
        if self._shares is not None and not loop._should_accumulate() and not loop.done:
            self._session.safe_point()

    def _end_epoch(self, original: Callable[[], None]) -> None:
        session, loop = self._session, self._trainer.fit_loop
        # While this is set, Lightning skips the step of a scheduler that watches a metric.
        loop.restarting = False
        original()
        self._weight.set(1.0)
        self._batches_done = 0
        session.note(self._fresh_metrics())
        trainer = self._trainer
        last = trainer.should_stop and loop._can_stop_early
        last = last or trainer.current_epoch == trainer.max_epochs or trainer.global_step == trainer.max_steps
        session.end_step(session.step + 1, final=last)
        if session.finished:
            self._stop()

    def _stop(self) -> None:
        trainer = self._trainer
        trainer.should_stop, trainer.fit_loop.min_epochs, trainer.fit_loop.epoch_loop.min_steps = True, 0, None

    def _fresh_metrics(self) -> dict[str, float | None]:
        # An epoch without validation still shows the values of the last one that had it.
        logged = dict(self._trainer.callback_metrics)
        fresh = {name: value for name, value in logged.items() if value is not self._reported.get(name)}
        self._reported = logged
        own = reportable(fresh, self._session.assignment.metric)
        # Without sync_dist, each rank has logged its own part of the validation set.
        ranks = self._session.begin().gather(own)
        values = {name: [each[name] for each in ranks if name in each] for name in own}
        return {name: None if None in found else statistics.fmean(found) for name, found in values.items()}

    def _save(self, folder: Path) -> None:
        # Trainer.save_checkpoint ends in a barrier, at which the other ranks would hang if the disk were full.
        checkpoint = self._trainer._checkpoint_connector.dump_checkpoint(False)
        if self._trainer.is_global_zero:
            checkpoint["hypersweep"] = {"batches": self._batches_done, "random": _generators.capture(cuda=self._cuda)}
            torch.save(checkpoint, folder / CHECKPOINT)

    def _load(self, load: Callable[..., None], folder: Path) -> None:
        options = {"weights_only": False} if "weights_only" in inspect.signature(load).parameters else {}
        load(folder / CHECKPOINT, **options)
        checkpoint = self._trainer._checkpoint_connector._loaded_checkpoint
        self._batches_done, self._generators = checkpoint["hypersweep"]["batches"], checkpoint["hypersweep"]["random"]
