"""Decides which values of the objective are the trial's curve, and raises `Doubt` where the log leaves that open."""

from __future__ import annotations

import math
from collections import deque

from hypersweep.agent.output import doubts
from hypersweep.agent.output.context import Kind, Value
from hypersweep.agent.output.entries import Count, Unit
from hypersweep.agent.output.opening import Opening
from hypersweep.agent.output.runs import Folds, Runs
from hypersweep.agent.output.steps import Steps
from hypersweep.agent.output.words import BEST, MEAN, PART, Phase
from hypersweep.agent.protocol.orders import Settings

_REMEMBERED = 512
_MOST_ASIDES = 3
_MOST_KINDS = 64
# Evaluating the saved model again gives nearly its score, as in half precision: within 2%, or half a point.
_REEVALUATED = 0.02
_REEVALUATED_SHARE = 0.005


class Series:
    """The curve is the values of the highest rank, one for each step.

    A further value in a step that has its result is an aside. It is harmless if it repeats a value of the curve. If it
    is the last thing printed it may be a final evaluation, and if the curve goes on it is a second series.
    """

    def __init__(self, settings: Settings, by_last: bool, steps: Steps) -> None:
        self.last: Value | None = None
        self._settings = settings
        self._objective = settings.metric
        self._by_last = by_last
        self._steps = steps
        self._opening = Opening()
        self._runs: Runs | None = None
        self._folds: Folds | None = None
        self._curve: deque[Value] = deque(maxlen=_REMEMBERED)
        self._best = math.nan
        self._asides: list[Value] = []
        self._outranked: dict[Kind, Value] = {}
        self._validated: Count | None = None
        self._epoch_began = False
        self._has_several = False
        self._overtaken: tuple[Value, Value] | None = None

    def take(self, values: list[Value]) -> None:
        """Takes the values of one line."""
        value = values[0] if len(values) == 1 else self._one_of(values)
        self._epoch_began = False
        for each in [value] if self.last else self._opening.take(value):
            self._follow(each)

    def epoch_begins(self, epoch: Count) -> None:
        """A line without the objective has moved the clock."""
        self._epoch_began = True
        pending = self._steps.pending
        if pending and pending.clock and pending.clock.unit == epoch.unit and not self._folds:
            self._steps.report()

    def finish(self, *, completed: bool) -> None:
        """The script has ended. If it crashed, a step that it broke off has no result."""
        if not self.last:
            for value in self._opening.rest(epochs_followed=self._epoch_began or not completed):
                self._follow(value)
        if not completed:
            if not self._steps.is_whole:
                self._steps.pending = None
            self._steps.finish(None, completed=False)
        elif self._folds:
            self._steps.finish(self._folds.result(), completed=True)
        elif self.last:
            self._steps.finish(self._final_evaluation(self.last), completed=True)

    def _one_of(self, values: list[Value]) -> Value:
        current = [each for each in values if not each.is_best and not each.kind.of_other_model] or values
        first = max(current, key=lambda each: each.rank)
        for other in current:
            if other.rank == first.rank and not _same(first, other):
                raise doubts.two_kinds(self._objective, first, other)
        return first

    def _follow(self, value: Value) -> None:
        last, steps = self.last, self._steps
        if last is None or (not steps.reported and not self._folds and _supersedes(value, last)):
            steps.discard()
            self._curve.clear()
            self._best, self._asides = math.nan, []
            self._runs = Runs(self._objective, self._settings.maximize, value)
            steps.begin_run(value)
            self._accept(value)
        elif (rank := value.rank) < (last_rank := last.rank):
            self._pass_over(value)
        elif self._folds:
            self._folds.take(value)
        elif _begins_fold(value, last):
            self._begin_folds(value, last)
        elif rank > last_rank or (value.kind != last.kind and _is_remark(value, last)):
            self._set_aside(value)
        elif value.clock is None or last.clock is None or value.clock.unit != last.clock.unit:
            self._follow_without_clock(value, last)
        else:
            self._follow_clock(value, value.clock, last, last.clock)

    def _follow_clock(self, value: Value, count: Count, last: Value, before: Count) -> None:
        ahead = math.ceil(count.number) - math.ceil(before.number)
        new_total = value.kind == last.kind and count.total != before.total and not ahead
        if count.number < before.number or new_total or (value.since.restart and not (ahead and value.kind.counter)):
            self._go_back(value, count, last)
        elif ahead or (not self._settings.step_name and self._is_next_evaluation(value, last)):
            self._begin_step(value, last)
        elif _counts_epochs(value):
            # A bar over the epochs shows the values of those that it has counted, and then of the one under way.
            return
        elif self._trains_on(value):
            self._steps.report()
        else:
            self._within_step(value, last)

    def _trains_on(self, value: Value) -> bool:
        """Whether a training bar, which keeps showing the last evaluation's value, has moved on from it."""
        validated, progress = self._validated, value.progress
        if not (validated and progress and value.held_out) or value.since.validation or self._settings.step_name:
            return False
        return progress.number > validated.number

    def _follow_without_clock(self, value: Value, last: Value) -> None:
        if last.clock is not None or (
            last.progress and not (value.progress and _begins_pass(value.progress, last.progress, last))
        ):
            self._within_step(value, last)
        elif value.kind == last.kind or last.progress:
            self._begin_step(value, last)
        else:
            self._set_aside(value)

    def _is_next_evaluation(self, value: Value, last: Value) -> bool:
        """Whether the model has been trained since the last evaluation in this epoch."""
        if not value.held_out or value.kind != last.kind or value.clock is None or value.clock.unit != Unit.EPOCH:
            return False
        layout, step, before = value.entry.layout, value.entry.step, last.entry.step
        if layout.bar:
            return value.since.validation and self._steps.pending is None
        if value.entry.drawn_over or (layout.trains and _same(value, last)):
            return False
        if value.clock != last.clock or (step and before and step.number > before.number and not value.progress):
            return True
        if value.progress or _same(value, last):
            return value.progress is not None and (value.since.training or layout.trains)
        if not PART.isdisjoint(value.kind.label):
            raise doubts.two_kinds(self._objective, last, value)
        # After epochs with one evaluation each, a second with no training before it is something else.
        return value.since.training or layout.trains or len(self._curve) < 2 or self._has_several

    def _begin_step(self, value: Value, last: Value) -> None:
        for aside in self._asides:
            if aside.kind == last.kind:
                self._steps.differs_later()
                if last.number.value == self._best and not _same(aside, last):
                    self._overtaken = last, aside
            elif aside.rank >= last.rank and not _is_remark(aside, None) and not self._repeats(aside, value):
                raise doubts.two_kinds(self._objective, last, aside)
        self._asides = []
        self._has_several = self._has_several or (value.clock is not None and value.clock == last.clock)
        self._steps.begin(value)
        self._accept(value)

    def _within_step(self, value: Value, last: Value) -> None:
        if last.progress is None and (_same(value, last) and value.kind == last.kind and value.clock == last.clock):
            return  # Each rank of a launcher may print the same line.
        if self._steps.pending is None or (value.kind != last.kind and (last.progress is None or value.held_out)):
            self._set_aside(value)
            return
        self._curve.pop()
        self._steps.replace(value)
        self._accept(value)

    def _go_back(self, value: Value, count: Count, last: Value) -> None:
        assert self._runs is not None
        first = self._runs.first.clock
        from_start = count.number <= max(1, first.number if first else 1) or value.since.restart
        recalled = (
            value.kind.counter
            and not value.since.restart
            and any(each.clock == count and _same(each, value) for each in self._curve)
        )
        if recalled or (not from_start and not BEST.isdisjoint(value.since.words)):
            return
        if not from_start and value.kind != last.kind:
            self._set_aside(value)
            return
        if not self._by_last:
            self._runs.judge(last)
        if self._steps.step == self._settings.max_steps:
            raise doubts.run_beyond_max_steps(self._steps.step, last, value)
        self._runs.restart(last, value)
        self._asides = []
        goes_on = count.number > 1 and last.clock is not None and count.number >= last.clock.number - 1
        goes_on = goes_on and count.total != (last.clock and last.clock.total)
        (self._steps.begin_run if from_start and not goes_on else self._steps.resume_run)(value)
        self._accept(value)

    def _begin_folds(self, value: Value, last: Value) -> None:
        if not self._by_last and (self._steps.reported or len(self._curve) > 1):
            raise doubts.folds(self._objective, last, value)
        self._steps.pending = None
        self._steps.step = self._steps.reported
        self._folds = Folds(self._objective, self._by_last, [last, *self._asides])
        self._folds.take(value)

    def _accept(self, value: Value) -> None:
        if value.since.validation or (self.last and value.clock != self.last.clock):
            self._validated = value.progress if value.since.validation and value.entry.layout.bar else None
        self.last = value
        self._curve.append(value)
        number = value.number.value
        if value.progress is None and not (number <= self._best if self._settings.maximize else number >= self._best):
            self._best = self._best if math.isnan(number) else number

    def _pass_over(self, value: Value) -> None:
        """Training values beside those of validation are of no account, but a new kind with no phase may be."""
        self._steps.note(value.entry.metrics)
        if value.rank == (Phase.UNKNOWN, True) and value.kind not in self._outranked:
            self._set_aside(value)
        else:
            self._asides = [each for each in self._asides if each.kind != value.kind]
        if len(self._outranked) < _MOST_KINDS or value.kind in self._outranked:
            self._outranked[value.kind] = value

    def _set_aside(self, value: Value) -> None:
        assert self.last is not None
        if not value.complete and not (value.progress and value.held_out and not value.entry.layout.bar):
            return
        batches = value.progress is not None and self._asides and self._asides[-1].kind == value.kind
        self._asides = [*self._asides[-_MOST_ASIDES : -1 if batches else None], value]
        if len(self._asides) > _MOST_ASIDES and not self._by_last:
            odd = [each for each in self._asides if each.kind != self.last.kind and not _is_remark(each, None)]
            if len(odd) > _MOST_ASIDES and not self._repeats(value):
                raise doubts.two_kinds(self._objective, self.last, value)

    def _final_evaluation(self, last: Value) -> tuple[Value, float] | None:
        assert self._runs is not None
        for other in self._outranked.values():
            # The only value of the highest rank came early, and the training went on without it.
            if len(self._curve) == 1 and other.clock and last.clock and other.clock.number > last.clock.number + 1:
                raise doubts.two_kinds(self._objective, last, other)
        asides = [each for each in self._asides if not (each.is_best and self._repeats(each))]
        if self._by_last:
            return (asides[-1], asides[-1].number.value) if asides and not _same(asides[-1], last) else None
        self._runs.judge(last)
        # The best value was reported before another of its step came, so it may not be that step's result.
        if self._overtaken and self._overtaken[0].number.value == self._best:
            raise doubts.two_kinds(self._objective, *self._overtaken)
        for aside in reversed(asides):
            if not self._repeats(aside):
                raise doubts.late_value(self._objective, last, aside)
        return None

    def _repeats(self, aside: Value, *later: Value) -> bool:
        """Whether it only says again what the curve has, as "Final accuracy: 0.91" may."""
        assert self.last is not None
        number = aside.number.value
        if aside.kind != self.last.kind and not MEAN.isdisjoint(aside.kind.label):
            return abs(number - self._best) <= _rounding(aside)
        if aside.is_best or not BEST.isdisjoint(aside.since.words):
            slack = (
                max(_REEVALUATED * abs(number), _REEVALUATED_SHARE * self._settings.maximize)
                if aside.kind == self.last.kind
                else 0
            )
            return any(_same(aside, each) or abs(number - each.number.value) <= slack for each in self._curve)
        known = self._curve if aside.kind == self.last.kind else (self.last, *later)
        return abs(number - self._best) <= _rounding(aside) or any(_same(aside, each) for each in known)


def _supersedes(value: Value, last: Value) -> bool:
    if _is_remark(value, None):
        return False
    unit, before = (each.clock.unit if each.clock else 0 for each in (value, last))
    return unit > before or (unit == before and value.rank > last.rank)


def _is_remark(value: Value, last: Value | None) -> bool:
    """Whether it is about the best model so far or another one. "Epoch 4, new best: ..." after epoch 3 is not."""
    if not (value.is_best or value.kind.of_other_model):
        return False
    return not (last and last.clock and value.clock and value.kind.counter) or not (
        0 < value.clock.number - last.clock.number <= (math.inf if value.is_best else 1)
    )


def _begins_fold(value: Value, last: Value) -> bool:
    fold, before = value.fold, last.fold
    if fold is None or fold == before or value.kind != last.kind:
        return False
    if fold.word == "fold":
        return True
    # A seed may change with each epoch.
    goes_on = value.clock and last.clock and value.clock.number > last.clock.number
    return before is not None and before.word == fold.word and not goes_on


def _begins_pass(progress: Count, before: Count, last: Value) -> bool:
    """Whether a loop over batches has started again. A bar is drawn several times at one batch."""
    if last.entry.drawn_over:
        return progress.number < before.number
    return last.entry.layout.bar or progress.total != before.total or progress.number <= before.number


def _counts_epochs(value: Value) -> bool:
    return value.entry.layout.bar and value.progress is None


def _rounding(value: Value) -> float:
    digits, _, exponent = value.number.written.lower().partition("e")
    return 0.5001 * 10.0 ** min(0, int(exponent or 0) - max(2, len(digits.partition(".")[2])))


def _same(one: Value, other: Value) -> bool:
    """Equal, but for the digits that one of the lines leaves out."""
    a, b = one.number, other.number
    if a.written == b.written or a.value == b.value:
        return True
    return len(a.written) != len(b.written) and abs(a.value - b.value) <= max(_rounding(one), _rounding(other))
