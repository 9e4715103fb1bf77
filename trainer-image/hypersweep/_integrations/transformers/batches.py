"""Shares the micro-batches of each update between the ranks, so that each has the loss that it has on one GPU."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, IterableDataset
from transformers import Trainer

from hypersweep._elastic.divisors import DivisorHistory
from hypersweep._elastic.gradients import GradientWeight
from hypersweep._elastic.shared_batch import SharedBatch
from hypersweep._integrations.shares import Piece, Shares
from hypersweep._integrations.wrapping import Wrappers
from hypersweep._trial.session import Session

_IGNORED_LABEL = -100


def can_share(trainer: Any) -> bool:
    args = trainer.args
    return not (
        isinstance(trainer.train_dataset, IterableDataset)
        or type(trainer).get_train_dataloader is not Trainer.get_train_dataloader
        or getattr(args, "train_sampling_strategy", None) == "batch_rebalance"
        or args.auto_find_batch_size
        or args.n_gpu > 1
    )


class Batches:
    """Each rank takes whole micro-batches, unless splitting every micro-batch between the ranks is faster or needed."""

    def __init__(self, session: Session, trainer: Any, divisors: DivisorHistory, wrappers: Wrappers) -> None:
        self._session, self._trainer, self._divisors = session, trainer, divisors
        args = trainer.args
        self._rank, self._ranks = int(args.process_index), int(args.world_size)
        self._micro, passes = int(args.per_device_train_batch_size), args.gradient_accumulation_steps
        self._splits = self._ranks == 1 or self._should_split(passes)
        # Before the accumulation changes, because a sampler that groups by length reads it.
        loader, sampler = trainer.get_train_dataloader(), trainer._get_train_sampler()
        batches = BatchSampler(sampler, self._micro * passes, args.dataloader_drop_last)
        whole, rest = divmod(len(sampler), batches.batch_size)
        self.per_epoch = len(batches)
        args.gradient_accumulation_steps = self._passes(batches.batch_size)
        self._shares = shares = Shares(
            batches,
            seed=session.assignment.seed,
            rank=self._rank,
            cut=self._cut,
            # The Trainer itself skips the batches of a resumed epoch.
            start=lambda: (trainer.state.global_step // len(batches), 0),
            length=whole * args.gradient_accumulation_steps + self._passes(0 if args.dataloader_drop_last else rest),
        )
        plain: DataLoader[Any] = getattr(loader, "base_dataloader", loader)
        wrappers.replace(trainer, "get_train_dataloader", lambda: shares.loader(plain))
        wrappers.wrap(trainer, "get_batch_samples", self._fetch_update)
        wrappers.wrap(trainer, "training_step", self._train)
        # Some models accept the batch's count of labels and ignore it, and the Trainer then multiplies their loss,
        # eval_loss too, by the number of ranks. So every model takes a plain mean, and the weighting is done here.
        self._weighs_labels, trainer.model_accepts_loss_kwargs = trainer.model_accepts_loss_kwargs, False
        args.average_tokens_across_devices = args.ignore_data_skip = False
        self._planned: Iterator[tuple[Piece, float]] = iter(())
        self.begin()

    def begin(self) -> None:
        """With `model_init`, the Trainer makes a new model when training begins."""
        self.shared = SharedBatch(self._trainer.model, self._divisors)
        self._weight = GradientWeight(self._trainer.model)

    def _should_split(self, passes: int) -> bool:
        trainer = self._trainer
        if any(isinstance(layer, torch.nn.modules.batchnorm._BatchNorm) for layer in trainer.model.modules()):
            return True  # Its running statistics must see the micro-batches one after the other.
        if trainer.args.use_liger_kernel and passes > 1:
            return False  # How a fused kernel computes its loss cannot be followed.
        return bool(passes * math.ceil(self._micro / self._ranks) < math.ceil(passes / self._ranks) * self._micro)

    def _passes(self, samples: int) -> int:
        return math.ceil(math.ceil(samples / self._micro) / (1 if self._splits else self._ranks))

    def _cut(self, batch: list[Any], uneven: bool) -> list[Piece]:
        micro = [batch[start : start + self._micro] for start in range(0, len(batch), self._micro)]
        if self._splits:
            return [
                Piece.of(samples, self._rank, self._ranks, number, uneven=uneven)
                for number, samples in enumerate(micro)
            ]
        own = [Piece.of(samples, 0, 1, number) for number, samples in enumerate(micro)][self._rank :: self._ranks]
        return own + [Piece(batch[:1], 0, 1)] * (self._passes(len(batch)) - len(own))

    def _fetch_update(self, fetch: Callable[..., Any], loaded: Iterator[Any], count: int, *rest: Any) -> Any:
        """Fetches this rank's pieces of one update, and works out the weight of each."""
        trainer = self._trainer
        inputs = list(itertools.islice(loaded, count))
        pieces = self._shares.pieces(trainer.state.global_step % self.per_epoch)
        real = [each for each, piece in zip(inputs, pieces) if piece.own]
        _, items = fetch(iter(real), len(real), *rest)
        by_labels = self._weighs_labels and all(isinstance(each.get("labels"), torch.Tensor) for each in inputs)
        counts = [self._labels(each) if by_labels and piece.own else piece.own for each, piece in zip(inputs, pieces)]
        ranks = self._session.begin().gather((counts, None if items is None else float(items)))
        if self._splits:
            counts = [sum(each) for each in zip(*(counted for counted, _ in ranks))]
        if trainer.compute_loss_func is not None or getattr(trainer, "loss_is_scaled_for_ga", None):
            # Such a loss divides itself by the labels of the whole update.
            weights = [float(self._splits or piece.own > 0) for piece in pieces]
        else:
            # The Trainer divides each loss by the number of passes.
            total = sum(sum(counted) for counted, _ in ranks)
            weights = [each * len(pieces) / total if each else 0.0 for each in counts]
        self._planned = zip(pieces, weights)
        totals = [each for _, each in ranks if each is not None]
        return inputs, torch.tensor(sum(totals), device=trainer.args.device) if totals else None

    def _labels(self, inputs: Any) -> int:
        labels = inputs["labels"][..., 1:] if getattr(self._trainer, "_loss_shifts_labels", False) else inputs["labels"]
        return int(inputs.get("shift_labels", labels).ne(_IGNORED_LABEL).sum())

    def _train(self, step: Callable[..., torch.Tensor], model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Returns this rank's part of the loss that is logged, which is the mean over the ranks."""
        piece, weight = next(self._planned)
        trainer = self._trainer
        draws = self._shares.seed_pass(trainer.state.global_step % self.per_epoch, piece, trainer.args.device)
        try:
            if not self._splits:
                self._weight.set(weight * self._ranks)
                return _weighed(step(model, inputs, *args, **kwargs), weight * self._ranks)
            watch = self._session.capabilities.resizable is None
            self.shared.begin(inputs, own=piece.own, total=piece.total, scale=weight, watch=watch, draws=draws)
            loss = step(model, inputs, *args, **kwargs)
            whole = self.shared.whole_value(loss)
        finally:
            self._weight.set(1.0)
            self.shared.end()
        if self._ranks > 1 and all(self._session.begin().gather(whole is not None)) and whole is not None:
            with torch.no_grad():
                if (value := whole()) is not None:
                    return _weighed(value.to(loss.dtype), weight)
        return _weighed(loss, weight * piece.own * self._ranks / piece.total)


def _weighed(loss: torch.Tensor, weight: float) -> torch.Tensor:
    return loss * weight if weight else torch.zeros_like(loss)  # Zero times NaN is NaN.
