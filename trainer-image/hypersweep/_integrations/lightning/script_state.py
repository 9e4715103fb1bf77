"""Saves the attributes that a script changes as it trains, which Lightning's own checkpoint leaves out."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from torchmetrics import Metric, MetricCollection

from hypersweep._elastic.tensors import tensors_in
from hypersweep._integrations.attributes import Attributes, Key
from hypersweep._integrations.lightning import pl

_LIGHTNINGS_OWN = {*vars(pl.LightningModule()), *vars(pl.LightningDataModule()), "log", "log_dict"} - {"training"}
_MODULE = "module."


class ScriptState:
    """The attributes of the module, its layers and the script's callbacks, and which parameters are frozen."""

    def __init__(self, trainer: pl.Trainer, already_changed: Collection[Key] = ()) -> None:
        self._module = module = trainer.lightning_module
        self._device = trainer.strategy.root_device
        # Lightning saves the callbacks that have a state_dict.
        callbacks = {
            f"callback.{type(each).__qualname__}.{number}": each
            for number, each in enumerate(trainer.callbacks)  # type: ignore[attr-defined]
            if not type(each).__module__.startswith((pl.__name__, "hypersweep.")) and not each.state_dict()
        }
        layers = {
            _MODULE + name: each
            for name, each in module.named_modules()
            if not isinstance(each, (Metric, MetricCollection))
        }
        self._attributes = Attributes({**layers, **callbacks, "data": trainer.datamodule}, _LIGHTNINGS_OWN)  # type: ignore[attr-defined]
        self._attributes.include(already_changed)
        self._collectors = {_MODULE: module, **callbacks}
        self._before_batch: Attributes | None = None
        self._counts: dict[str, Any] = {}

    def changed(self) -> list[Key]:
        return list(self._attributes.changed())

    def watch_batch(self) -> None:
        self._before_batch = Attributes(self._collectors, _LIGHTNINGS_OWN)
        self._counts = {name: value for name, value in vars(self._module).items() if isinstance(value, int)}

    def collected(self) -> str | None:
        """An attribute in which the watched batch left results. With several ranks, each would hold only its own."""
        watched, self._before_batch = self._before_batch, None
        for (owner, name), value in ({} if watched is None else watched.changed()).items():
            if owner == _MODULE and not (isinstance(value, int) and value - self._counts.get(name, value) in (0, 1)):
                return name
            # Other numbers in a callback are mostly timings.
            if next(tensors_in(value), None) is not None:
                return name
        return None

    def state(self) -> dict[str, Any]:
        trainable = {name: each.requires_grad for name, each in self._module.named_parameters()}
        return {"attributes": self._attributes.state(), "trainable": trainable}

    def restore(self, state: dict[str, Any]) -> None:
        self._attributes.restore(state["attributes"], self._device)
        for name, parameter in self._module.named_parameters():
            parameter.requires_grad_(state["trainable"].get(name, parameter.requires_grad))
