"""Handles a log with several training runs: further training of one model, or a new model for each fold."""

from __future__ import annotations

import math

from hypersweep.agent.output import ambiguity
from hypersweep.agent.output.context import Fold, Kind, Value
from hypersweep.agent.output.vocabulary import MEAN, NEXT_STAGE, SPREAD

_CLEAR_GAIN = 0.05
_MOST_FOLDS = 1024


class Runs:
    """Judges unlabelled runs by their values: a new model's score starts about where the first run's did."""

    def __init__(self, objective: str, maximize: bool, first: Value) -> None:
        self.first = first
        self._objective = objective
        self._sign = 1 if maximize else -1
        self._first_run: tuple[Value, Value] | None = None
        self._before = first
        self._runs = 1
        self._fresh_runs = 1
        self._is_stage = False

    def restart(self, end: Value, start: Value) -> None:
        """The counter has gone back to its start."""
        self._first_run = self._first_run or (self.first, end)
        self._before, self.first = end, start
        self._runs += 1
        self._is_stage = not NEXT_STAGE.isdisjoint((*start.since.words, *start.kind.label))

    def judge(self, end: Value) -> None:
        """A run has ended. Raises `AmbiguousLog` if it looks like a repeat of the first."""
        if self._first_run is None or self._is_stage or _total(end) != _total(self._first_run[1]):
            return
        origin, goal, before, start, finish = (
            self._sign * each.number.value for each in (*self._first_run, self._before, self.first, end)
        )
        if goal > origin and finish - start >= (goal - origin) / 2 and start < (origin + max(before, goal)) / 2:
            self._fresh_runs += 1
            if goal - origin >= _CLEAR_GAIN * abs(goal) or self._fresh_runs == self._runs > 2:
                raise ambiguity.repeated_runs(self._objective, self._before, self.first)


def _total(value: Value) -> int | None:
    return value.counter.total if value.counter else None


class Folds:
    """The values of a script that says which fold each belongs to. Its score is their mean."""

    def __init__(self, objective: str, by_last: bool, first_fold: list[Value]) -> None:
        self._objective = objective
        self._by_last = by_last
        self._kinds: set[Kind] = {value.kind for value in first_fold}
        self._series = first_fold[0].kind
        self._results: dict[Fold | None, Value] = {first_fold[0].fold: first_fold[-1]}
        self._fold = first_fold[0].fold
        self._mean: Value | None = None
        self._other: Value | None = None

    def take(self, value: Value) -> None:
        """Takes a value from the second fold on."""
        label = value.kind.label
        if value.kind == self._series:
            self._fold = value.fold
            earlier = self._results.get(value.fold)
            if earlier and not self._by_last and earlier.number.written != value.number.written:
                raise ambiguity.folds(self._objective, earlier, value)
        if value.kind in self._kinds:
            if len(self._results) < _MOST_FOLDS:
                self._results[self._fold] = value
        elif SPREAD.isdisjoint(label) and value.progress is None:
            self._mean, self._other = (self._mean, value) if MEAN.isdisjoint(label) else (value, None)

    def result(self) -> tuple[Value, float]:
        """The mean that the script printed, or else our own."""
        values = list(self._results.values())
        if self._other and not self._by_last:
            raise ambiguity.late_value(self._objective, values[-1], self._other)
        if stated := self._other or self._mean:
            return stated, stated.number.value
        numbers = [value.number.value for value in values]
        mean = sum(numbers) / len(numbers)
        text = f"the mean of {len(values)} folds: {', '.join(value.number.written for value in values)}"
        return values[-1]._replace(line=values[-1].line._replace(printed=text, metrics={})), (
            float(f"{mean:.12g}") if math.isfinite(mean) else mean
        )
