"""One callback that gives a Transformers Trainer reporting, pause, resume and resizing. A step is an evaluation."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, IterableDataset
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_callback import ExportableState

from hypersweep._devices import ranks_follow_size, warn_if_gpus_are_unused
from hypersweep._gradients import GradientWeight
from hypersweep._metrics import reportable
from hypersweep._session import current_session
from hypersweep._shares import Shares

__all__ = ["SweepCallback"]

_IGNORED_LABEL = -100


class SweepCallback(TrainerCallback):
    """`trainer.add_callback(SweepCallback(trainer))`. Outside a sweep it does nothing.

    The global batch is `per_device_train_batch_size * gradient_accumulation_steps`, as on one GPU. More ranks
    accumulate less.
    """

    def __init__(self, trainer: Trainer) -> None:
        self._trainer: Any = trainer
        self._session = session = current_session()
        self._training = self._step_is_over = False
        self._shares: Shares | None = None
        self._weight: GradientWeight | None = None
        self._weights: list[float] = []
        self._part = 0
        self._last_update = 0
        if session.assignment.trial is None:
            return
        warn_if_gpus_are_unused(session, cuda=trainer.args.device.type == "cuda")
        if trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled:
            message = "DeepSpeed and FSDP shard their checkpoints, so the trial can be stopped but not paused."
            session.warn("CannotPause", message)
            return
        shared = self._share_batches()
        folder = session.attach(self._save, resizable=shared and ranks_follow_size(session))
        if folder is not None:
            self._resume_from(folder)

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self._session.assignment.trial is not None and not self._session.finished:
            self._training, self._last_update = True, state.global_step
            self._weight = GradientWeight(self._trainer.model)
            self._session.begin_loop()

    def on_step_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self._step_is_over:
            self._end_step(state, control)
        elif self._training and state.global_step > self._last_update:
            self._session.safe_point()
        self._weigh(0)

    def on_substep_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._weigh(self._part + 1)

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        # An evaluation logs too, but other callbacks hear of it only afterwards, and their state belongs in the save.
        if "loss" in given["logs"]:
            self._note(given["logs"], state, control)

    def on_evaluate(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        self._note(given["metrics"], state, control)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self._step_is_over:
            self._end_step(state, control)
        if self._training:
            self._session.finish()
        self._training = False
        if self._weight is not None:
            self._weight.set(1.0)

    def _resume_from(self, folder: Path) -> None:
        train = self._trainer.train
        self._trainer.train = lambda resume_from_checkpoint=None, *rest, **named: train(str(folder), *rest, **named)

    def _note(self, logged: dict[str, Any], state: TrainerState, control: TrainerControl) -> None:
        session = self._session
        # With eval_on_start, an evaluation comes before any training.
        if not self._training or state.global_step == self._last_update:
            return
        session.note(reportable({**session.metrics, **logged}, session.assignment.metric), replace=True)
        if session.assignment.metric not in logged:
            session.report_unscored(session.step + 1)
        elif self._scheduler_waits() and not self._is_last(control):
            self._step_is_over = True
        else:
            self._end_step(state, control)

    def _scheduler_waits(self) -> bool:
        """Whether the scheduler watches the evaluation, and so takes its own step after the callbacks."""
        return hasattr(self._trainer.lr_scheduler, "patience")

    def _is_last(self, control: TrainerControl) -> bool:
        session = self._session
        return bool(control.should_training_stop) or session.step + 1 >= (session.assignment.max_steps or math.inf)

    def _end_step(self, state: TrainerState, control: TrainerControl) -> None:
        self._step_is_over, self._last_update = False, state.global_step
        self._session.end_step(self._session.step + 1, final=self._is_last(control))
        if self._session.finished:
            self._training, control.should_training_stop = False, True

    def _share_batches(self) -> bool:
        trainer, args = self._trainer, self._trainer.args
        if (
            isinstance(trainer.train_dataset, IterableDataset)
            or type(trainer).get_train_dataloader is not Trainer.get_train_dataloader
            or getattr(args, "train_sampling_strategy", None) == "batch_rebalance"
            or args.auto_find_batch_size
            or args.n_gpu > 1
        ):
            self._session.warn(
                "CannotResize",
                "The trial keeps its size. Resizing needs one process for each GPU, a data set with a length, the "
                "Trainer's own loader, and neither auto_find_batch_size nor batch_rebalance.",
            )
            return False
        global_batch = args.per_device_train_batch_size * args.gradient_accumulation_steps
        # Before the accumulation changes, because a sampler that groups by length reads it.
        loader, sampler = trainer.get_train_dataloader(), trainer._get_train_sampler()
        batches = BatchSampler(sampler, global_batch, args.dataloader_drop_last)
        args.gradient_accumulation_steps = math.ceil(args.gradient_accumulation_steps / args.world_size)
        self._per_epoch = len(batches)
        self._shares = shares = Shares(
            batches,
            seed=self._session.assignment.seed,
            rank=args.process_index,
            ranks=args.world_size,
            parts=args.gradient_accumulation_steps,
            # The Trainer itself skips the batches of a resumed epoch.
            start=lambda: (trainer.state.global_step // len(batches), 0),
        )
        plain: DataLoader[Any] = getattr(loader, "base_dataloader", loader)
        trainer.get_train_dataloader = lambda: shares.loader(plain)
        # Some models accept the batch's count of labels and ignore it, and the Trainer then multiplies their loss,
        # eval_loss too, by the number of ranks. So every model takes a plain mean, and the weighing is done here.
        self._weighs_labels, trainer.model_accepts_loss_kwargs = trainer.model_accepts_loss_kwargs, False
        self._fetch, trainer.get_batch_samples = trainer.get_batch_samples, self._fetch_update
        return True

    def _fetch_update(self, pieces: Iterator[Any], count: int, *rest: Any) -> Any:
        """Fetches this rank's pieces of one global batch, and works out the weight of each."""
        trainer, shares = self._trainer, self._shares
        assert shares is not None
        fetched = [next(pieces) for _ in range(count)]
        self._weights = [shares.weight(trainer.state.global_step % self._per_epoch, part) for part in range(count)]
        labelled = all(isinstance(piece.get("labels"), torch.Tensor) for piece in fetched)
        if trainer.compute_loss_func is not None or getattr(trainer, "loss_is_scaled_for_ga", None):
            # Such a loss is divided by the labels of the whole batch, among which a borrowed sample's must not count.
            for piece, weight in zip(fetched, self._weights):
                if labelled and not weight:
                    piece["labels"] = torch.full_like(piece["labels"], _IGNORED_LABEL)
            self._weights = [float(weight > 0) for weight in self._weights]
        elif labelled and self._weighs_labels:
            counts = [self._count(piece) if weight else 0 for piece, weight in zip(fetched, self._weights)]
            mean = sum(self._session.begin().gather(sum(counts))) / (count * trainer.args.world_size)
            self._weights = [each / mean if each else 0.0 for each in counts]
        return self._fetch(iter(fetched), count, *rest)

    def _count(self, piece: Any) -> int:
        labels = piece["labels"][..., 1:] if getattr(self._trainer, "_loss_shifts_labels", False) else piece["labels"]
        return int(piece.get("shift_labels", labels).ne(_IGNORED_LABEL).sum())

    def _weigh(self, part: int) -> None:
        self._part = part
        if self._weight is not None and self._weights:
            self._weight.set(self._weights[part])

    def _save(self, folder: Path) -> None:
        # The files of a checkpoint-N folder, but with no barrier, rotation or push to the Hub.
        trainer, path = self._trainer, str(folder)
        trainer.save_model(path, _internal_call=True)
        trainer._save_optimizer_and_scheduler(path)
        trainer._save_scaler(path)
        trainer._save_rng_state(path)
        for callback in trainer.callback_handler.callbacks:
            if isinstance(callback, ExportableState):
                trainer.state.stateful_callbacks[type(callback).__name__] = callback.state()
        trainer.state.save_to_json(str(folder / "trainer_state.json"))
