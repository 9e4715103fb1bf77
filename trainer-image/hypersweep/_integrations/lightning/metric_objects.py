"""Keeps a module's torchmetrics objects correct on several ranks and across a pause."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torchmetrics import MaxMetric, MeanMetric, Metric, MinMetric, SumMetric
from torchmetrics.utilities.data import dim_zero_cat, dim_zero_max, dim_zero_min, dim_zero_sum

from hypersweep._elastic.shared_batch import SharedBatch
from hypersweep._elastic.values import packed, unpacked, version_of
from hypersweep._integrations.lightning import pl
from hypersweep._integrations.wrapping import Wrappers
from hypersweep._trial.session import Session

_COUNT = "_update_count"
_AGGREGATORS = (MeanMetric, SumMetric, MaxMetric, MinMetric)


class MetricObjects:
    """During training, each rank's copy of a metric holds the state of that rank's samples only.

    Before anything reads or saves it, the copies are merged. Every rank then holds the whole state, as it always does
    for validation metrics.
    """

    def __init__(self, session: Session, trainer: pl.Trainer) -> None:
        self._session, self._trainer = session, trainer
        self._trained: set[str] = set()
        self._merged = False
        self._unsynced = Wrappers()
        self._before: dict[str, object] = {}
        self._before_borrowing: dict[str, dict[str, Any]] = {}

    @functools.cached_property
    def _metrics(self) -> dict[str, Metric]:
        """Looked for late, because a module may make them in `setup`."""
        modules = self._trainer.lightning_module.named_modules()
        return {name: each for name, each in modules if isinstance(each, Metric)}

    @property
    def unmergeable(self) -> list[str]:
        return [name for name in sorted(self._trained) if not _can_merge(self._metrics[name])]

    def begin_batch(self, *, borrowed: bool) -> None:
        if self._merged and self._trainer.global_rank > 0:
            for name in self._trained.difference(self.unmergeable):
                self._metrics[name].reset()
        self._merged = False
        self._unsynced.close()
        self._before = {name: version_of(_state(self._metrics[name])) for name in self._metrics.keys() - self._trained}
        if borrowed:
            self._before_borrowing = {name: _copied_state(metric) for name, metric in self._metrics.items()}

    @contextlib.contextmanager
    def aggregating(self, shared: SharedBatch) -> Iterator[None]:
        """`MeanMetric()(loss)` must get one value for the batch, not one for each share. Every rank must call it."""
        aggregators = {name: each for name, each in self._metrics.items() if isinstance(each, _AGGREGATORS)}
        if self._trainer.world_size == 1 or not aggregators:
            yield
            return
        before = {name: _copied_state(each) for name, each in aggregators.items()}
        wholes: dict[str, list[Any]] = {name: [] for name in aggregators}

        def update(name: str, original: Callable[..., None], value: Any, *args: Any, **kwargs: Any) -> None:
            is_number = isinstance(value, torch.Tensor) and value.dim() == 0 and not args and not kwargs
            wholes[name].append(shared.whole_value(value) if is_number else None)
            original(value, *args, **kwargs)

        with Wrappers() as wrappers:
            for name, metric in aggregators.items():
                wrappers.wrap(metric, "update", functools.partial(update, name))
            yield
        ranks = self._session.begin().gather({name: all(each) and len(each) for name, each in wholes.items()})
        for name, metric in aggregators.items():
            if not ranks[0][name] or any(each[name] != ranks[0][name] for each in ranks):
                continue
            with torch.no_grad():
                values = [whole() for whole in wholes[name]]
            if all(value is not None for value in values):
                _set_state(metric, {**before[name], _COUNT: metric._update_count})
                for value in values if self._trainer.is_global_zero else ():
                    metric.update(value)

    def end_batch(self) -> None:
        self._trained |= {name for name, was in self._before.items() if was != version_of(_state(self._metrics[name]))}
        for name, state in self._before_borrowing.items():
            _set_state(self._metrics[name], state)
        self._before, self._before_borrowing = {}, {}

    def merge(self) -> None:
        """Every rank must call it."""
        if self._merged or not self._metrics or self._trainer.world_size == 1:
            return
        ranks, device = self._session.begin(), self._trainer.strategy.root_device
        self._trained = self._trained.union(*ranks.gather(self._trained))
        names = self._trained.difference(self.unmergeable)
        own = packed({name: _state(self._metrics[name]) for name in names})
        states = [unpacked(each, device) for each in ranks.gather(own)]
        for name in names:
            metric = self._metrics[name]
            _set_state(
                metric, {key: _merged(metric, key, [each[name][key] for each in states]) for key in _state(metric)}
            )
            self._stop_syncing(metric)
        self._merged = True

    @contextlib.contextmanager
    def validated_whole(self) -> Iterator[None]:
        """Stops validation metrics from syncing at an epoch's end, since each rank has already seen every sample."""
        with Wrappers() as wrappers:
            for name in self._metrics.keys() - self._trained:
                wrappers.replace(self._metrics[name], "distributed_available_fn", bool)
            yield

    def close(self) -> None:
        self._unsynced.close()

    def state(self) -> dict[str, Any]:
        return {"trained": self._trained, "states": {name: _state(each) for name, each in self._metrics.items()}}

    def restore(self, state: dict[str, Any]) -> None:
        self._trained, self._merged = state["trained"] & self._metrics.keys(), True
        for name in state["states"].keys() & self._metrics.keys():
            _set_state(self._metrics[name], state["states"][name])

    def _stop_syncing(self, metric: Metric) -> None:
        # `bool()` is False, and unlike a lambda it can be pickled with the module.
        self._unsynced.replace(metric, "distributed_available_fn", bool)


def _state(metric: Metric) -> dict[str, Any]:
    return {key: getattr(metric, key) for key in (*metric._defaults, _COUNT)}


def _copied_state(metric: Metric) -> dict[str, Any]:
    return {**metric._copy_state_dict(), _COUNT: metric._update_count}


def _set_state(metric: Metric, state: dict[str, Any]) -> None:
    vars(metric).update(state, _computed=None)


def _can_merge(metric: Metric) -> bool:
    return all(
        isinstance(metric._defaults[key], list) or reduction in (dim_zero_sum, dim_zero_max, dim_zero_min, dim_zero_cat)
        for key, reduction in metric._reductions.items()
    )


def _merged(metric: Metric, key: str, values: list[Any]) -> Any:
    if key == _COUNT:
        return max(values)
    if isinstance(values[0], list):
        return [item for each in values for item in each]
    reduction: Any = metric._reductions[key]
    return reduction(values if reduction is dim_zero_cat else torch.stack(values))
