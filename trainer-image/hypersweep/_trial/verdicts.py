"""Turns the agent's orders, and signals to any rank, into one verdict that all ranks obey."""

from __future__ import annotations

import time
from enum import IntEnum

from hypersweep._trial.agreement import Agreement, highest_at_step
from hypersweep._trial.link import Link, Orders
from hypersweep._trial.ranks import Ranks
from hypersweep._trial.sigterm import Sigterm

# The share of a step's time for which the script waits for the operator's answer to a report that needs none.
ANSWER_SHARE = 0.005
# An answer comes only after a commit, so a shorter wait than this would be spent for nothing.
SHORTEST_WAIT = 0.02


class Verdict(IntEnum):
    """The highest over the ranks holds."""

    RUN = 0
    SAVE = 1
    WAIT = 2
    FINISH = 3
    PAUSE = 4
    STOP = 5


_VERDICTS = {"run": Verdict.RUN, "finish": Verdict.FINISH, "pause": Verdict.PAUSE, "stop": Verdict.STOP}


def is_granted(orders: Orders, step: int) -> bool:
    """Whether the script need not wait for new orders after this step."""
    return orders.order != "run" or orders.until is None or step < orders.until


class Verdicts:
    def __init__(self, link: Link, sigterm: Sigterm, ranks: Ranks, agreement: Agreement, check_seconds: float) -> None:
        self._check_seconds = check_seconds
        self._link, self._sigterm, self._ranks, self._agreement = link, sigterm, ranks, agreement
        self._checked_at = time.monotonic()
        self._stride = self._checks_to_skip = 0

    def after_step(self, step: int, seconds: float | None) -> Verdict:
        """`seconds` is the step's time, if its report may be answered. At a rung, this waits for the answer."""
        link, ranks = self._link, self._ranks
        if ranks.rank != 0 and ranks.together:
            seconds = None
        if seconds is not None and ranks.rank == 0 and (grace := seconds * ANSWER_SHARE) >= SHORTEST_WAIT:
            link.wait(lambda orders: orders.order != "run" or orders.answered >= step, grace)
        if not ranks.together and link.orders.order == "run" and is_granted(link.orders, step):
            return Verdict.PAUSE if self._sigterm.received else Verdict.RUN
        while True:
            # In rounds, so that a signal to any rank is heard while the operator is away.
            granted = (
                seconds is None
                or is_granted(link.orders, step)
                or link.wait(lambda orders: is_granted(orders, step), self._check_seconds)
            )
            own = max(self._own(), Verdict.RUN if granted else Verdict.WAIT)
            verdict = Verdict(self._agreement.highest(own, step))
            if verdict is not Verdict.WAIT:
                return verdict

    def inside_step(self, step: int, *, save_is_due: bool, scored: bool) -> Verdict:
        """Every rank must ask. `scored` says that this rank has reported the objective in the step under way."""
        if self._checks_to_skip:
            self._checks_to_skip -= 1
            return Verdict.RUN
        verdict: int = self._own()
        if verdict < Verdict.PAUSE:
            verdict = Verdict.SAVE if save_is_due else Verdict.RUN
        any_scored: int = scored
        if self._ranks.together:
            # Clocks differ, so the ranks agree on how many checks to skip. Doubling finds the pace quickly.
            now = time.monotonic()
            fitting = int(self._check_seconds * (self._stride + 1) / max(now - self._checked_at, 1e-6))
            stride = min(fitting, 2 * self._stride + 1)
            verdict, self._stride, any_scored = highest_at_step(self._ranks, step, verdict, stride, scored)
            self._checks_to_skip, self._checked_at = self._stride, now
        # A trial that resumed from here would take the step's score again, of another model.
        return Verdict.RUN if any_scored and verdict != Verdict.STOP else Verdict(verdict)

    def _own(self) -> Verdict:
        return max(_VERDICTS[self._link.orders.order], Verdict.PAUSE if self._sigterm.received else Verdict.RUN)
