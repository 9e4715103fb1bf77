"""Turns the agent's orders, and a SIGTERM to any rank, into one decision that all ranks follow."""

from __future__ import annotations

import time
from enum import IntEnum

from hypersweep._trial.agreement import Agreement, highest_at_step
from hypersweep._trial.link import Link, Orders
from hypersweep._trial.ranks import Ranks
from hypersweep._trial.sigterm import Sigterm

# Between rungs, the script waits this fraction of a step's time for an answer, which may spare it a needless step.
ANSWER_SHARE = 0.005
# The operator answers only after it has written its journal, so a shorter wait than this would be wasted.
SHORTEST_WAIT = 0.02


class Decision(IntEnum):
    """If the ranks differ, the highest value wins."""

    RUN = 0
    SAVE = 1
    WAIT = 2
    FINISH = 3
    PAUSE = 4
    STOP = 5


_DECISIONS = {"run": Decision.RUN, "finish": Decision.FINISH, "pause": Decision.PAUSE, "stop": Decision.STOP}


def is_granted(orders: Orders, step: int) -> bool:
    """Whether the script need not wait for new orders after this step."""
    return orders.order != "run" or orders.until is None or step < orders.until


class Decisions:
    def __init__(self, link: Link, sigterm: Sigterm, ranks: Ranks, agreement: Agreement, check_seconds: float) -> None:
        self._check_seconds = check_seconds
        self._link, self._sigterm, self._ranks, self._agreement = link, sigterm, ranks, agreement
        self._checked_at = time.monotonic()
        self._stride = self._checks_to_skip = 0

    def after_step(self, step: int, seconds: float | None) -> Decision:
        """What to do after a step. At a rung, this waits for the operator's answer.

        `seconds` is the step's time, or None if no answer to its report is expected.
        """
        link, ranks = self._link, self._ranks
        if ranks.rank != 0 and ranks.together:
            seconds = None
        if seconds is not None and ranks.rank == 0 and (grace := seconds * ANSWER_SHARE) >= SHORTEST_WAIT:
            link.wait(lambda orders: orders.order != "run" or orders.answered >= step, grace)
        if not ranks.together and link.orders.order == "run" and is_granted(link.orders, step):
            return Decision.PAUSE if self._sigterm.received else Decision.RUN
        while True:
            # It waits in short rounds, so that a signal to any rank is noticed even while the operator is down.
            granted = (
                seconds is None
                or is_granted(link.orders, step)
                or link.wait(lambda orders: is_granted(orders, step), self._check_seconds)
            )
            own = max(self._own(), Decision.RUN if granted else Decision.WAIT)
            decision = Decision(self._agreement.highest(own, step))
            if decision is not Decision.WAIT:
                return decision

    def inside_step(self, step: int, *, save_is_due: bool, scored: bool) -> Decision:
        """What to do at a safe point. Every rank must call it. `scored` says that this step already has a score."""
        if self._checks_to_skip:
            self._checks_to_skip -= 1
            return Decision.RUN
        decision: int = self._own()
        if decision < Decision.PAUSE:
            decision = Decision.SAVE if save_is_due else Decision.RUN
        any_scored: int = scored
        if self._ranks.together:
            # Clocks differ, so the ranks agree on how many checks to skip. That number may double each time.
            now = time.monotonic()
            fitting = int(self._check_seconds * (self._stride + 1) / max(now - self._checked_at, 1e-6))
            stride = min(fitting, 2 * self._stride + 1)
            decision, self._stride, any_scored = highest_at_step(self._ranks, step, decision, stride, scored)
            self._checks_to_skip, self._checked_at = self._stride, now
        # A trial that resumed from here would take the step's score again, of another model.
        return Decision.RUN if any_scored and decision != Decision.STOP else Decision(decision)

    def _own(self) -> Decision:
        return max(_DECISIONS[self._link.orders.order], Decision.PAUSE if self._sigterm.received else Decision.RUN)
