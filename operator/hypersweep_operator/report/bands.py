"""Lays out the report's timeline, and adds up what the GPU-hours were spent on.

The timeline has one row, a lane, for each GPU. A band is an attempt's rectangle: as many lanes high as it had GPUs.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hypersweep_operator.core.model.state import SweepState
from hypersweep_operator.core.model.summary import AttemptRow, TrialRow
from hypersweep_operator.report.history import History

Lanes = tuple[int, int]
"""A range of lanes: from the first number, up to but not including the second."""


@dataclass(slots=True)
class Band:
    trial: int
    row: AttemptRow
    start: float
    training: float
    """When its start-up was over."""
    end: float
    restarted: bool
    lanes: tuple[tuple[float, float], ...] = ()


def bands_of(state: SweepState, trials: Sequence[TrialRow], history: History) -> list[Band]:
    bands = sorted((band for trial in trials for band in _bands(state, trial, history)), key=_layout_order)
    _lay_out(bands, max(total for _, total in history.pool))
    return bands


def _layout_order(band: Band) -> tuple[float, bool, bool, float]:
    """By start time. Among bands that start together, a resumed trial chooses first, so it can keep its lanes."""
    return band.start, band.end > band.start, not band.restarted, -band.row.size


def _bands(state: SweepState, trial: TrialRow, history: History) -> Iterator[Band]:
    first: dict[int, int] = {}
    for row in trial.attempts:
        start = history.seconds(row.started_at)
        end = history.end if row.ended_at is None else max(start, history.seconds(row.ended_at))
        # The end of a start-up is known only from the first report.
        began = state.attempts[row.id].training_at
        training = end if began is None else min(max(start, history.seconds(began)), end)
        yield Band(trial.id, row, start, training, end, first.setdefault(row.fold, row.id) != row.id)


def _lay_out(bands: Sequence[Band], pool: int) -> None:
    """The journal does not say which device a trial had, so a lane is only a place in the picture."""
    per_unit = math.lcm(*{round(1 / band.row.size) for band in bands if band.row.size < 1})
    top = pool * per_unit
    free: list[Lanes] = [(0, top)]
    held: list[tuple[float, list[Lanes]]] = []
    last: dict[tuple[int, int], Lanes] = {}
    for band in bands:
        while held and held[0][0] <= band.start:
            free = _merged([*free, *heapq.heappop(held)[1]])
        wanted = round(band.row.size * per_unit)
        if (short := wanted - sum(high - low for low, high in free)) > 0:
            free, top = _merged([*free, (top, top + short)]), top + short
        taken = _take(free, wanted, last.get((band.trial, band.row.fold)))
        last[band.trial, band.row.fold] = max(taken, key=lambda lanes: lanes[1] - lanes[0])
        heapq.heappush(held, (band.end, taken))
        band.lanes = tuple((low / per_unit, high / per_unit) for low, high in taken)


def _take(free: list[Lanes], wanted: int, before: Lanes | None) -> list[Lanes]:
    """Takes lanes out of `free`: adjacent ones if possible, and as near as possible to where the trial was."""
    near = before[0] if before else 0
    taken = []
    while wanted:
        size = min(wanted, max(high - low for low, high in free))
        starts = ((min(max(near, low), high - size), at) for at, (low, high) in enumerate(free) if high - low >= size)
        start, index = min(starts, key=lambda each: abs(each[0] - near))
        low, high = free[index]
        free[index : index + 1] = [part for part in ((low, start), (start + size, high)) if part[0] < part[1]]
        taken.append((start, start + size))
        wanted -= size
    return taken


def _merged(parts: list[Lanes]) -> list[Lanes]:
    merged: list[Lanes] = []
    for low, high in sorted(parts):
        if merged and merged[-1][1] == low:
            low = merged.pop()[0]
        merged.append((low, high))
    return merged


def seconds_by_use(bands: Sequence[Band], spent: float, pool: float) -> dict[str, float]:
    """GPU-seconds by what they were spent on. All but `unused` add up to what the sweep was billed."""
    used = {"training": 0.0, "starting": 0.0, "restarting": 0.0}
    for band in bands:
        used["training"] += band.row.size * (band.end - band.training)
        used["restarting" if band.restarted else "starting"] += band.row.size * (band.training - band.start)
    return {**used, "idle": max(0.0, spent - sum(used.values())), "unused": max(0.0, pool - spent)}
