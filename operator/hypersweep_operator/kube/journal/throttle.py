"""Limits the bytes written a second, because etcd keeps every revision of an object for minutes."""

import asyncio
import time

# etcd is compacted every five minutes, up to the revision of five minutes before, so it holds up to ten minutes of
# writes. At these two rates together, that is 160 MiB.
JOURNAL_BYTES_PER_SECOND = 240 * 1024
STATUS_BYTES_PER_SECOND = 32 * 1024
_BURST_SECONDS = 10.0


class Throttle:
    """A rate limit that allows a short burst, and serves writers in the order in which they ask."""

    def __init__(self, bytes_per_second: float) -> None:
        self._rate = bytes_per_second
        self._paid_until = float("-inf")

    def delay(self, size: int, now: float) -> float:
        """Counts `size` bytes against the limit, and returns how long to wait before writing them."""
        self._paid_until = max(self._paid_until, now - _BURST_SECONDS) + size / self._rate
        return max(0.0, self._paid_until - now)

    async def spend(self, size: int) -> None:
        if delay := self.delay(size, time.monotonic()):
            await asyncio.sleep(delay)
