"""A timer that fires when a script shows no sign of work, so that a hang does not hold GPUs for ever."""

from __future__ import annotations

import time
from typing import Callable

from hypersweep.agent.launch.process_tree import Usage
from hypersweep.agent.loop import Loop

_LOOKS_IN_A_LIMIT = 15
# Idle threads, such as a logger's, wake up now and then. Work takes more than this share of one core.
_BUSY_SHARE = 0.02


class Watchdog:
    """Calls back once the script has given no report, no output and no CPU use for `limit` seconds.

    `measure` gives what its processes have used so far, or None while they have a reason to be idle.
    """

    def __init__(
        self, loop: Loop, measure: Callable[[], Usage | None], on_silence: Callable[[], None], *, counts_writes: bool
    ) -> None:
        self.limit = 0.0
        self._loop = loop
        self._measure = measure
        self._on_silence = on_silence
        self._counts_writes = counts_writes
        self._worked_at = self._looked_at = time.monotonic()
        self._usage: Usage | None = None

    def watch(self, limit: float) -> None:
        """Starts watching, or changes the limit."""
        if not self.limit:
            self.feed()
        self.limit = limit
        self._loop.after(limit / _LOOKS_IN_A_LIMIT, self._look)

    def feed(self) -> None:
        """The script has reported or printed."""
        self._worked_at, self._usage = time.monotonic(), None

    def close(self) -> None:
        """Stops watching."""
        self._loop.cancel(self._look)

    def _look(self) -> None:
        now, before, usage = time.monotonic(), self._usage, self._measure()
        if before is None or usage is None or self._has_worked(before, usage, now - self._looked_at):
            self._worked_at = now
        self._usage, self._looked_at = usage, now
        if now - self._worked_at >= self.limit:
            self._on_silence()
        else:
            self._loop.after(self.limit / _LOOKS_IN_A_LIMIT, self._look)

    def _has_worked(self, before: Usage, after: Usage, seconds: float) -> bool:
        # A total falls when a child exits, which is a sign of life too.
        used_cpu = abs(after.cpu_seconds - before.cpu_seconds) > _BUSY_SHARE * seconds
        return used_cpu or (self._counts_writes and (after.waits_for_disk or after.written != before.written))
