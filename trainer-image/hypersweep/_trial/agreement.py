"""Gets all ranks to the same decision after a step, whether every rank reports or only rank 0 does."""

from __future__ import annotations

import contextlib
import time

from hypersweep._trial.ranks import Ranks

_POLL_SECONDS = 0.005
_ALL_ARE_HERE = -1


class Agreement:
    """Rank 0 cannot know whether the others will ever report, and a collective without them would hang.

    So each rank first checks in through the process group's key-value store. Until all have, rank 0 decides alone, and
    leaves each decision in the store for any rank that arrives.
    """

    def __init__(self, ranks: Ranks, *, restores: bool) -> None:
        self.all_here = not ranks.together
        self.some_do_not_restore = False
        """Whether a rank may go on from other weights than a checkpoint's. Only rank 0 learns it."""
        self._ranks = ranks
        self._by_collective = self.all_here
        self._round = 0
        if ranks.rank > 0 and ranks.together:
            with contextlib.suppress(RuntimeError):
                self._add("restoring", int(restores))
                self._add("here", 1)

    def count_ranks(self, patience: float) -> None:
        """On rank 0, counts the ranks that have checked in. At the first step it waits `patience` seconds for them."""
        if self.all_here or self._ranks.rank > 0:
            return
        others, end = self._ranks.count - 1, time.monotonic() + (0 if self._round else patience)
        while (here := self._add("here", 0)) < others and time.monotonic() < end:
            time.sleep(_POLL_SECONDS)
        self.all_here = here >= others
        self.some_do_not_restore = not self.all_here or self._add("restoring", 0) < others

    def highest(self, decision: int, step: int) -> int:
        """The highest decision of the ranks that take part. Decisions are numbers from 0 up."""
        if not self._by_collective:
            self._round += 1
            key = f"round-{self._round}"
            if self._ranks.rank == 0:
                told = self._add(key, _ALL_ARE_HERE if self.all_here else decision + 1)
            else:
                told = self._await(key) or decision + 1
            if told != _ALL_ARE_HERE:
                return told - 1
            self._by_collective = self.all_here = True
        return highest_at_step(self._ranks, step, decision)[0]

    def _await(self, key: str) -> int:
        with contextlib.suppress(RuntimeError):  # Rank 0 may have exited, and its store with it.
            while not (told := self._add(key, 0)):
                time.sleep(_POLL_SECONDS)
            return told
        return 0

    def _add(self, key: str, amount: int) -> int:
        # Unlike `get`, adding 0 does not block on a key that is absent.
        return int(self._ranks.store.add(f"hypersweep/{key}", amount))


def highest_at_step(ranks: Ranks, step: int, *values: int) -> list[int]:
    """`Ranks.highest`, which also makes sure that all ranks are at one step."""
    newest, oldest, *highest = ranks.highest(step, -step, *values)
    if newest != -oldest:
        raise RuntimeError(
            f"One rank is at step {newest} and another at step {-oldest}. All ranks must restore from the same "
            "storage, and end their steps together: loop over trial.steps() on every rank."
        )
    return highest
