"""A cap on the bytes written a second, because etcd keeps every revision of an object for minutes."""

import asyncio
import time

# etcd is compacted every five minutes, to the revision of five minutes before. Ten minutes at both rates are 160 MiB.
JOURNAL_BYTES_PER_SECOND = 240 * 1024
STATUS_BYTES_PER_SECOND = 32 * 1024
_BURST_SECONDS = 10.0


class Throttle:
    """First come, first served."""

    def __init__(self, bytes_per_second: float) -> None:
        self._rate = bytes_per_second
        self._paid_until = float("-inf")

    def delay(self, size: int, now: float) -> float:
        """Book `size` bytes, and say how long to wait before writing them."""
        self._paid_until = max(self._paid_until, now - _BURST_SECONDS) + size / self._rate
        return max(0.0, self._paid_until - now)

    async def spend(self, size: int) -> None:
        if delay := self.delay(size, time.monotonic()):
            await asyncio.sleep(delay)
