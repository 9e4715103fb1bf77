"""Finds where the curve begins. A value before that may be a pretrained model's, or from before any training."""

from __future__ import annotations

from hypersweep.agent.output.context import Value
from hypersweep.agent.output.entries import Unit
from hypersweep.agent.output.words import HEADING_WORDS, PHASES

_MOST_CANDIDATES = 16


class Opening:
    """Holds values until one is plainly a step's result, or one kind of line has come twice."""

    def __init__(self) -> None:
        self._candidates: list[Value] = []

    def take(self, value: Value) -> list[Value]:
        """The curve's first values, once they are known."""
        earlier = self._candidates
        twin = next((index for index, each in enumerate(earlier) if each.kind == value.kind), None)
        if twin is None and not _is_plainly_a_step(value):
            self._candidates = [*earlier[-_MOST_CANDIDATES:], value]
            return []
        if twin is not None and value.clock and value.clock.unit == Unit.ROUND and earlier[twin].clock == value.clock:
            # A number that stands still is no clock: it may be a rank or a process id.
            return [each._replace(clock=None) for each in (earlier[twin], value)]
        kept = [
            each
            for index, each in enumerate(earlier)
            if _leads_to(each, value)
            and (each.kind == value.kind or not (each.kind.of_other_model or each.is_best))
            and (each.clock is not None or (twin is not None and index >= twin))
        ]
        return _highest([*kept, value])

    def rest(self, *, epochs_followed: bool) -> list[Value]:
        """The script has ended with no curve, so these are all that it gave."""
        own = [each for each in self._candidates if not each.kind.of_other_model]
        return _highest(own or ([] if epochs_followed else self._candidates[-1:]))


def _is_plainly_a_step(value: Value) -> bool:
    count = value.clock
    if count is None or count.unit == Unit.ROUND or value.kind.of_other_model or value.is_best:
        return False
    if count.unit == Unit.STEP and count.number == 0:
        return False
    if count.number <= 1 or not value.kind.counter or value.since.training or value.entry.layout.trains:
        return True
    return count.unit == Unit.STEP and all(word in PHASES or word in HEADING_WORDS for word in value.kind.label)


def _leads_to(earlier: Value, value: Value) -> bool:
    before, count = earlier.clock, value.clock
    if before is None or count is None:
        return before is count
    # Steps 0, 1, 2 count from 0. In steps 0, 100, 200 the first is an evaluation before training.
    if before.unit == Unit.STEP and before.number == 0:
        return count.number == 1
    return before.unit == count.unit and (before.number <= count.number or earlier.fold != value.fold)


def _highest(values: list[Value]) -> list[Value]:
    rank = max((value.rank for value in values), default=None)
    return [value for value in values if value.rank == rank]
