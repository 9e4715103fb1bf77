"""Limits the bytes written a second, because etcd keeps every revision of an object for minutes."""

import asyncio
import json
import time
from collections import OrderedDict

# etcd is compacted every five minutes, up to the revision of five minutes before, so it holds up to ten minutes of
# writes. At these rates together, that is 239 MiB.
JOURNAL_BYTES_PER_SECOND = 240 * 1024
STATUS_BYTES_PER_SECOND = 32 * 1024
SNAPSHOT_BYTES_PER_SECOND = 128 * 1024
BOOKMARK_BYTES_PER_SECOND = 8 * 1024
_BURST_SECONDS = 10.0
# At each write of a sweep the API server checks all of the CRD's rules again, which takes it as long as six pages do.
_LEAST_SWEEP_BYTES = 8 * 1024


def cost_of_writing(sweep: object) -> int:
    """What a change of a sweep's status or annotations counts as. etcd stores the whole object again, with its spec."""
    return max(_LEAST_SWEEP_BYTES, len(json.dumps(sweep, separators=(",", ":"))))


class Throttle:
    """A rate limit that allows a short burst. A writer that keeps to its equal part never waits for others."""

    def __init__(self, bytes_per_second: float) -> None:
        self._rate = bytes_per_second
        self._paid_until = float("-inf")
        self._writers: OrderedDict[str, tuple[float, float]] = OrderedDict()
        """For each recent writer, when it last wrote, and until when it has used its own part."""

    def delay(self, size: int, now: float, writer: str = "") -> float:
        """Counts `size` bytes against the limit, and returns how long to wait before writing them."""
        _, own = self._writers.pop(writer, (now, float("-inf")))
        while self._writers and next(iter(self._writers.values()))[0] < now - _BURST_SECONDS:
            self._writers.popitem(last=False)
        self._paid_until = max(self._paid_until, now - _BURST_SECONDS) + size / self._rate
        own = max(own, now - _BURST_SECONDS) + size * (1 + len(self._writers)) / self._rate
        # What it took while others left it unused is not held against it.
        until = min(own, max(now, self._paid_until))
        self._writers[writer] = (max(now, until), until)
        return max(0.0, until - now)

    async def spend(self, size: int, writer: str = "") -> None:
        if delay := self.delay(size, time.monotonic(), writer):
            await asyncio.sleep(delay)
