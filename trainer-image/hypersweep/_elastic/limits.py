"""Checks the script for what would make a pause or a resize change its results, and then rules that out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from hypersweep._elastic.batch_loop import BatchLoop
from hypersweep._elastic.script import Script
from hypersweep._elastic.training_state import TrainingState
from hypersweep._trial.session import Session

_USE_WHOLE = "Add up run.whole(...) in the loop, or evaluate with run.mean()."


@dataclass(frozen=True)
class Limits:
    resumes_midway: bool = True
    shares: bool = True
    """False if sharing a batch would give a wrong result. If the trial has several ranks, each then takes all of it."""


class ScriptLimits:
    """Examines each loop over `batches` once, and tells the session if the trial cannot be paused or resized."""

    def __init__(self, session: Session, script: Script, model: nn.Module, state: TrainingState, *own: object) -> None:
        self._session, self._script, self._model, self._state, self._own = session, script, model, state, own
        self._found: dict[tuple[tuple[CodeType, int], ...], Limits] = {}

    def of_running_loop(self) -> Limits:
        if self._session.assignment.trial is None:
            return Limits()
        frames = self._script.frames()
        place = tuple((frame.f_code, frame.f_lineno) for frame in frames)
        if place not in self._found:
            self._found[place] = self._judge(BatchLoop.read(frames, self._session.assignment.metric, self._is_saved))
        return self._found[place]

    def _judge(self, loop: BatchLoop) -> Limits:
        shares = True
        if loop.decides_from_share or loop.reports_share:
            shares = loop.decides_from_share is None
            text = loop.decides_from_share or loop.reports_share
            self.keep_size(f"`{text:.200}` would cover only one rank's share of each batch. {_USE_WHOLE}")
        if outside := self._trained_outside_model():
            wrapped = (each for each in self._state.objects if isinstance(each, DistributedDataParallel))
            shares &= outside <= _identities(wrapped)
            self.keep_size("an optimizer trains parameters that are not in the model. Make them part of the model.")
        if any(
            isinstance(each, torch.jit.ScriptModule) and hasattr(each, "running_mean") for each in self._model.modules()
        ):
            self.keep_size("batch norm inside TorchScript cannot be synchronised. Give Elastic the plain model.")
        if not loop.resumes_midway and not self._session.looping:
            self._session.capabilities.forbid_pause(
                "The trial can be stopped but not paused, because its own loop keeps values that a new attempt would "
                "not have. To allow pauses, loop over trial.steps()."
            )
        return Limits(loop.resumes_midway, shares)

    def keep_size(self, why: str) -> None:
        self._session.capabilities.keep_size(f"The trial is not resized, because {why}")

    def _trained_outside_model(self) -> set[int]:
        optimizers = (each for each in self._state.objects if isinstance(each, torch.optim.Optimizer))
        groups = (group for optimizer in optimizers for group in optimizer.param_groups)
        trained = {id(each) for group in groups for each in group["params"] if each.requires_grad}
        return trained - _identities([self._model])

    def _is_saved(self, value: Any, reported: bool) -> bool:
        """Whether a variable is safe to use across a pause, because a checkpoint holds it or it keeps no state.

        With `reported`, it must also be safe to report. A saved meter is not, because it covers one rank's samples.
        """
        if isinstance(value, (ModuleType, type)) or any(value is each for each in (self._model, *self._own)):
            return True
        if isinstance(value, DistributedDataParallel):
            return True
        saved = any(value is each for each in self._state.objects)
        # The running values of torchmetrics are not in its state_dict.
        keeps_metric = hasattr(type(value), "compute")
        return saved and not keeps_metric and (not reported or hasattr(type(value), "step"))


def _identities(networks: Iterable[nn.Module]) -> set[int]:
    return {id(parameter) for network in networks for parameter in network.parameters()}
