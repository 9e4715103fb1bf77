"""Turns what each rank logs about its share of a batch into what a single process would have logged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from hypersweep._integrations.lightning import pl
from hypersweep._integrations.lightning.batches import Batches
from hypersweep._integrations.wrapping import Wrappers
from hypersweep._trial.session import Session

_SYNC_OPTIONS = ("sync_dist", "sync_dist_fn", "sync_dist_group", "rank_zero_only")
_ACCUMULATED = ("value", "cumulated_batch_size")


@dataclass(frozen=True)
class _Entry:
    """One call of `self.log` on one rank."""

    value: float
    batch_size: int
    options: dict[str, Any]
    samples: int | None
    """The rank's own samples, or None if the call is not about a shared batch."""
    followed: bool
    """Whether it is known how the value was computed from the batch."""
    synced: bool


class TrainingLogs:
    """With several ranks, calls of `self.log` are held until `flush`, which logs the whole batch's value on each.

    Combining the values inside `self.log` would hang if only some ranks called it.
    """

    def __init__(self, session: Session, trainer: pl.Trainer, batches: Batches, wrappers: Wrappers) -> None:
        self.estimated: set[str] = set()
        """The names whose value for a whole batch could only be estimated from those of its shares."""
        self._session, self._trainer, self._batches = session, trainer, batches
        self._results = trainer.fit_loop.epoch_loop._results
        self._log = self._results.log
        self._options: dict[tuple[str, str], dict[str, Any]] = {}
        self._calls: Counter[tuple[str, str]] = Counter()
        self._waiting: dict[tuple[str, str, int], tuple[torch.Tensor, dict[str, Any], Callable[[], Any] | None]] = {}
        wrappers.replace(self._results, "log", self._take)

    def flush(self) -> None:
        """Every rank must call it."""
        if self._trainer.world_size == 1:
            return
        waiting, self._waiting, self._calls = self._waiting, {}, Counter()
        own = {key: _Entry(value.item(), **fields) for key, (value, fields, _) in waiting.items()}
        ranks = self._session.begin().gather(own)
        for key in dict.fromkeys(key for entries in ranks for key in entries):
            found = [entries[key] for entries in ranks if key in entries]
            whole = None
            if len(found) == len(ranks) and all(each.followed for each in found) and (compute := waiting[key][2]):
                with torch.no_grad():
                    whole = compute()
            if counted := [each for each in found if each.samples != 0]:
                value = self._combined(counted) if whole is None else float(whole)
                tensor = torch.tensor(value, device=self._trainer.strategy.root_device)
                size = int(self._total(counted, [each.batch_size for each in counted]))
                self._record(key[0], key[1], tensor, size, counted[0].options)

    def state(self) -> list[Any]:
        """The sums of the epoch under way."""
        results = ((key, self._results[".".join(key)]) for key in self._options)
        return [
            (*key, self._options[key], {name: getattr(result, name) for name in _ACCUMULATED if hasattr(result, name)})
            for key, result in results
            if result.meta.on_epoch and not result.has_reset
        ]

    def restore(self, state: list[Any]) -> None:
        for hook, name, options, sums in state:
            self._record(hook, name, sums["value"], 1, options)
            vars(self._results[f"{hook}.{name}"]).update(sums, _forward_cache=None)
        if state:  # Or Lightning would take the next batch for the epoch's first, and clear the sums.
            self._trainer._logger_connector._first_loop_iter = False

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _take(self, hook: str, name: str, value: Any, *, batch_size: int | None = None, **options: Any) -> None:
        batch, piece = self._results.batch, self._batches.piece
        whole = self._batches.shared.whole_value(value) if isinstance(value, torch.Tensor) else None
        if batch is not None and whole is None:
            self.estimated |= {name, f"{name}_step", f"{name}_epoch"}
        if not isinstance(value, torch.Tensor):
            self._log(hook, name, value, batch_size=batch_size, **options)
            return
        plain = {option: each for option, each in options.items() if option not in _SYNC_OPTIONS}
        if self._trainer.world_size == 1:
            self._record(hook, name, value, batch_size, plain)
            return
        plain["reduce_fx"] = getattr(plain["reduce_fx"], "__name__", plain["reduce_fx"]).lower()
        samples = None if batch is None or piece is None else piece.own
        if batch_size is None and samples is None and batch is not None and plain["on_epoch"]:
            batch_size = pl.utilities.data.extract_batch_size(batch)
        fields = {"batch_size": batch_size or samples or 1, "options": plain, "samples": samples}
        self._calls[hook, name] += 1
        self._waiting[hook, name, self._calls[hook, name]] = (
            value,
            {**fields, "followed": whole is not None, "synced": options["sync_dist"]},
            whole,
        )

    def _record(self, hook: str, name: str, value: torch.Tensor, size: int | None, options: dict[str, Any]) -> None:
        self._options[hook, name] = options
        self._log(hook, name, value, batch_size=size, **options)

    def _combined(self, entries: list[_Entry]) -> float:
        values, reduction = [each.value for each in entries], entries[0].options["reduce_fx"]
        if reduction == "sum":
            return self._total(entries, values)
        sizes = [each.batch_size for each in entries]
        return _reduced(reduction, values, sizes if len(set(sizes)) > 1 else [each.samples or 1 for each in entries])

    def _total(self, entries: list[_Entry], values: Sequence[float]) -> float:
        """The sum, unless every rank gave the number of the whole batch, as in `batch_size=self.batch_size`."""
        first, piece = entries[0], self._batches.piece
        if len(set(values)) > 1:
            return sum(values)
        if first.samples is None or piece is None:
            is_shared = self._results.batch is not None or (first.synced and not self._session.capabilities.resizable)
            return sum(values) if is_shared else values[0]
        whole_sizes = (1, piece.total, self._batches.full_size)
        return values[0] if values[0] in whole_sizes and values[0] != first.samples else sum(values)


def agree_on_validation(session: Session, trainer: pl.Trainer, *, whole: bool) -> None:
    """Gives every rank the same values, before a scheduler or a callback acts on them.

    If each rank evaluated the `whole` set they are rank 0's, because random draws and rounding may differ.
    """
    results = trainer.fit_loop.epoch_loop.val_loop._results
    own = {}
    for key, result in results.items():
        if not result.has_reset and isinstance(result._computed, torch.Tensor) and result._computed.numel() == 1:
            names = results._forked_name(result, on_step=False)
            reduction, weight = result.meta.reduce_fx.__name__, float(getattr(result, "cumulated_batch_size", 1))
            is_share = not whole and result.is_tensor and not result.meta.sync.should
            own[key] = (names, reduction if is_share else None, result._computed.item(), weight)
    ranks = session.begin().gather(own)
    for key in dict.fromkeys(key for each in ranks for key in each):
        found = [each[key] for each in ranks if key in each]
        names, reduction, value, _ = found[0]
        if reduction is not None:
            value = _reduced(reduction, [each[2] for each in found], [each[3] for each in found])
        tensor = torch.tensor(value, device=trainer.strategy.root_device)
        if key in own:
            results[key]._computed = tensor = results[key]._computed.new_tensor(value)
        trainer._logger_connector._callback_metrics.update(dict.fromkeys(names, tensor))


def _reduced(reduction: str, values: Sequence[float], weights: Sequence[float]) -> float:
    if reduction in ("max", "min", "sum"):
        return float(getattr(torch, reduction)(torch.tensor(values, dtype=torch.float64)))
    return sum(value * weight for value, weight in zip(values, weights)) / sum(weights)
