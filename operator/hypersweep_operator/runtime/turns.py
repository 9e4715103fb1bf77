"""Keeps a flood of requests or commits from delaying verdicts on the event loop that all sweeps share."""

import asyncio
from collections import deque

# In bytes to parse. A request costs about as much again as this many.
_REQUEST_BYTES = 2000
_TURN_BYTES = 32_000
_COMMITS_AT_ONCE = 2


class Turns:
    """One sweep's requests pass in order, a turn's worth in each round of the loop. A large one takes several turns."""

    def __init__(self) -> None:
        self._asked = self._allowed = 0
        """Running totals, in bytes."""
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()
        self._is_quiet = True

    async def take(self, size: int) -> None:
        if self._is_quiet:
            self._is_quiet, self._allowed = False, self._asked
            self._begin_turn()
        self._asked += _REQUEST_BYTES + size
        if self._asked > self._allowed:
            self._waiting.append((self._asked, passed := asyncio.get_running_loop().create_future()))
            await passed

    def _begin_turn(self) -> None:
        self._allowed += _TURN_BYTES
        while self._waiting and self._waiting[0][0] <= self._allowed:
            if not (passed := self._waiting.popleft()[1]).done():
                passed.set_result(None)
        asyncio.get_running_loop().call_soon(self._end_turn)

    def _end_turn(self) -> None:
        self._is_quiet = not self._waiting
        if self._waiting:
            self._begin_turn()


class Line:
    """Lets only a few sweeps begin a commit in one round of the loop.

    A verdict takes several rounds from its request to its answer, so rounds must be short. Meanwhile the commits that
    wait take in whatever else arrives, and so there are fewer of them.
    """

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_COMMITS_AT_ONCE)

    async def wait(self) -> None:
        async with self._places:
            await asyncio.sleep(0)
