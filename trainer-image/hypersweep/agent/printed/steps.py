"""Decides which printed value is the result of which step, and when that step is over."""

from __future__ import annotations

import math
import time
from typing import Any, Callable

from hypersweep.agent.printed.formats import Count, Line

_METRICS = 256


class Steps:
    """A step's result is the last value printed in it.

    That is known for sure only when the next step begins, which would delay each verdict by a step. So once a script
    has shown that it prints one value a step, each is reported as it comes.
    """

    def __init__(self, objective: str, on_report: Callable[[dict[str, Any]], None]) -> None:
        self.step = 0
        self._counts_epochs = False
        self._objective = objective
        self._on_report = on_report
        self._counted = False
        self._offset = 0
        self._total: int | None = None
        self._whole = True
        self._bar_ended = False
        self._metrics: dict[str, float] = {}
        self._values = 0
        self._most_values = 0
        self._reported = 0
        self._reported_at = self._seen_at = time.monotonic()

    @property
    def unsettled(self) -> bool:
        """Whether the script's first value is waiting for a sign that it is the only one of its step."""
        return self._values == 1 and not self._most_values and self._whole and self.step > self._reported

    def take(self, line: Line) -> None:
        """Takes the next line."""
        has_objective = self._objective in line.metrics
        if (
            line.position
            and self._is_clock(line.position, has_objective)
            and not self._advance(line.position, line.metrics)
        ):
            return
        if has_objective and not self._counted:
            if self._values or (self._bar_ended and line.provisional):
                self._report()
                self._metrics, self._values = {}, 0
            self.step, self._bar_ended = self._reported + 1, line.ends_bar
        if has_objective and line.provisional and self._values:
            return
        repeated = has_objective and repr(self._metrics.get(self._objective)) == repr(line.metrics[self._objective])
        for name, value in line.metrics.items():
            if len(self._metrics) < _METRICS or name in self._metrics or name == self._objective:
                self._metrics[name] = value
        if not has_objective:
            return
        self._seen_at = time.monotonic()
        if line.provisional:
            return
        if not self._counted:
            self._values = 1
            # The first may be a score from before training, in which case an epoch's number is yet to come.
            if self._reported:
                self._report()
                self._metrics, self._values = {}, 0
            return
        # Each rank of a launcher may print the same line.
        self._values += not (repeated and self._values)
        if self._whole and (self._most_values == 1 or (not self._counts_epochs and not self._most_values)):
            self._report()

    def settle(self) -> None:
        """Nothing has followed the first value for a while."""
        if self.unsettled:
            self._report()

    def finish(self, *, completed: bool) -> None:
        """The script has ended. A step that it broke off has no result."""
        if completed or (self._values == 1 and self._whole and self._most_values <= 1):
            self._report(final=completed)

    def _is_clock(self, count: Count, has_objective: bool) -> bool:
        if self._counts_epochs and not count.is_epoch:
            return False
        return has_objective or self._counted or (count.is_epoch and count.sure)

    def _advance(self, count: Count, metrics: dict[str, float]) -> bool:
        if count.is_epoch and not self._counts_epochs:
            self._counts_epochs, self._counted = True, False
        if not self._counted:
            self._counted = True
            # Transformers counts the epochs that are done, so its 0 is before the first.
            self._offset = int(count.number == 0 and isinstance(count.number, int) and "eval_runtime" not in metrics)
            self.step, self._metrics, self._values = 0, {}, 0
        self._whole = count.number == int(count.number)
        if not self._whole:
            self._offset = 0
        step = math.ceil(count.number) + self._offset
        if step < self.step and self._reported:
            # As in "best accuracy=0.93 at epoch 3".
            return False
        if step != self.step:
            self._report()
            self._most_values = max(self._most_values, self._values)
            self.step, self._metrics, self._values = step, {}, 0
        self._total = count.total and count.total + self._offset
        return True

    def _report(self, *, final: bool = False) -> None:
        if self._objective not in self._metrics or self.step <= self._reported:
            return
        seconds = self._seen_at - self._reported_at
        self._reported, self._reported_at = self.step, self._seen_at
        final = final or self.step == self._total
        self._on_report({"step": self.step, "metrics": dict(self._metrics), "seconds": seconds, "final": final})
