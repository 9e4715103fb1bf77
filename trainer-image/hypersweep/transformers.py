"""One callback that gives a Transformers Trainer reporting, pause, resume and resizing. A step is an evaluation."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from hypersweep._elastic.devices import check_devices
from hypersweep._integrations.transformers.batches import Batches, can_share
from hypersweep._integrations.transformers.checkpoint import Checkpoint
from hypersweep._integrations.transformers.evaluation import WholeEvaluation
from hypersweep._integrations.wrapping import Wrappers
from hypersweep._trial.metrics import reportable
from hypersweep._trial.session import current_session

__all__ = ["SweepCallback"]


class SweepCallback(TrainerCallback):
    """`trainer.add_callback(SweepCallback(trainer))`. Outside a sweep it does nothing.

    The global batch is `per_device_train_batch_size * gradient_accumulation_steps`, as on one GPU. More ranks
    accumulate less, or split each batch.
    """

    def __init__(self, trainer: Trainer) -> None:
        self._trainer: Any = trainer
        self._session = session = current_session()
        self._training = self._epoch_is_over = False
        self._batches: Batches | None = None
        self._checkpoint: Checkpoint | None = None
        self._logged: dict[str, Any] = {}
        self._last_update = 0
        if session.assignment.trial is None:
            return
        args, wrappers = trainer.args, Wrappers()
        # A model that is spread over GPUs, and DataParallel, use several from one process.
        processes = math.ceil(session.assignment.size) if trainer.is_model_parallel else args.world_size
        grows = check_devices(session, cuda=args.device.type != "cpu", processes=max(processes, args.n_gpu))
        if trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled:
            message = "DeepSpeed and FSDP shard their checkpoints, so the trial can be stopped but not paused."
            session.warn("CannotPause", message)
        else:
            self._checkpoint = Checkpoint(session, trainer, wrappers)
            if session.assignment.resource == "cpu" or not grows:
                session.capabilities.decide_resizable(grows)
            if can_share(trainer):
                self._batches = Batches(session, trainer, self._checkpoint.divisors, wrappers)
            else:
                session.capabilities.keep_size(
                    "The trial keeps its size. Resizing needs one process for each GPU, a data set with a length, the "
                    "Trainer's own loader, and neither auto_find_batch_size nor batch_rebalance."
                )
            if args.world_size > 1:
                WholeEvaluation(trainer, wrappers)
        wrappers.wrap(trainer, "get_batch_samples", self._fetch_update)
        # Unlike on_evaluate, this ends after the scheduler's step, the choice of the best model and the script's save.
        wrappers.wrap(trainer, "_maybe_log_save_evaluate", self._end_update)

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self._session.assignment.trial is not None and not self._session.finished:
            self._training, self._last_update = True, state.global_step
            if self._batches is not None:
                self._batches.begin()
            self._session.begin_loop()
            if self._checkpoint is not None:
                self._checkpoint.begin(shared=self._batches is not None)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self._batches is not None:  # The Trainer counts passes, whose number depends on the size.
            state.epoch = state.global_step / self._batches.per_epoch

    def on_epoch_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._epoch_is_over = True

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        if "loss" in given["logs"]:
            self._note(given["logs"], state)

    def on_evaluate(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        self._note(given["metrics"], state)

    def on_train_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self._training:
            # The model is no longer that of any step: it has trained on, or load_best_model_at_end has replaced it.
            self._session.finish(save=False)
        self._training = False

    def _note(self, logged: dict[str, Any], state: TrainerState) -> None:
        # With eval_on_start, an evaluation comes before any training.
        if self._training and state.global_step > self._last_update:
            self._logged.update(logged)

    def _fetch_update(self, fetch: Callable[..., Any], *args: Any) -> Any:
        if self._is_skipping_to_end():
            self._trainer.control.should_training_stop = True
            return [], None
        if self._checkpoint is not None and self._batches is not None:
            self._checkpoint.restore_random()
        return fetch(*args)

    def _end_update(self, original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        """The Trainer calls it after each update, and once more after each epoch."""
        epoch_is_over, self._epoch_is_over = self._epoch_is_over, False
        session, state = self._session, self._trainer.state
        if self._is_skipping_to_end():
            return
        original(*args, **kwargs)
        control = self._trainer.control
        epoch_ends = control.should_training_stop or control.should_epoch_stop or float(state.epoch).is_integer()
        # A resumed run starts the next epoch, so it would miss what is done at the end of this one.
        if not self._training or (epoch_ends and not epoch_is_over):
            return
        self._decide_resizable()
        logged, self._logged = self._logged, {}
        objective = session.assignment.metric
        if logged:
            session.note(reportable({**session.metrics, **logged}, objective), replace=True)
        if objective in logged:
            self._last_update = state.global_step
            session.end_step(session.step + 1, final=bool(control.should_training_stop))
            if session.finished:
                self._training, control.should_training_stop = False, True
            return
        if logged:
            session.report_unscored(session.step + 1)
        if self._checkpoint is not None and not control.should_training_stop:
            session.safe_point()

    def _is_skipping_to_end(self) -> bool:
        """Whether the trial resumed from its last step. Only what the script does after training is left."""
        at_limit = self._session.step >= (self._session.assignment.max_steps or math.inf)
        return self._training and self._checkpoint is not None and (self._checkpoint.was_over or at_limit)

    def _decide_resizable(self) -> None:
        session = self._session
        if session.capabilities.resizable is None and self._batches is not None:
            if operations := [each for each in session.begin().gather(self._batches.shared.mixes_samples) if each]:
                session.capabilities.keep_size(
                    f"The trial keeps its size, because its loss combines the samples of a batch (in {operations[0]}), "
                    "and a rank would have only some of them."
                )
            session.capabilities.decide_resizable(True)
