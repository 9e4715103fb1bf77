"""The event loop on which all of the agent's state changes. Importing asyncio would double the agent's start-up."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import time
from collections import deque
from typing import Callable

Callback = Callable[[], object]


class Loop:
    """Calls back when a file can be read, a time has come, a signal has arrived or another thread asks."""

    def __init__(self) -> None:
        self._selector = selectors.PollSelector()
        self._timers: dict[Callback, float] = {}
        self._posted: deque[Callback] = deque()
        self._wakeup, self._waker = os.pipe()
        os.set_blocking(self._waker, False)
        self.watch(self._wakeup, lambda: os.read(self._wakeup, 4096))

    def watch(self, descriptor: int, callback: Callback) -> None:
        """Calls back whenever the descriptor can be read."""
        self._selector.register(descriptor, selectors.EVENT_READ, callback)

    def unwatch(self, descriptor: int) -> None:
        """Must come before the descriptor is closed."""
        self._selector.unregister(descriptor)

    def after(self, seconds: float, callback: Callback) -> None:
        """Calls back once. If the callback is already due, the earlier time holds."""
        due = time.monotonic() + seconds
        self._timers[callback] = min(due, self._timers.get(callback, due))

    def cancel(self, *callbacks: Callback) -> None:
        """Cancels callbacks that were scheduled with `after`."""
        for callback in callbacks:
            self._timers.pop(callback, None)

    def post(self, callback: Callback) -> None:
        """Calls back soon. The one method that other threads may use."""
        self._posted.append(callback)
        with contextlib.suppress(BlockingIOError):
            os.write(self._waker, b".")

    def on_signal(self, number: int, callback: Callback) -> None:
        """Calls back from the loop, never from inside the handler."""
        # The kernel may hand the signal to another thread, which would leave this one asleep.
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(number, lambda *_: self.post(callback))

    def run_once(self) -> None:
        """Waits for something to happen, and handles it."""
        timeout = max(0.0, min(self._timers.values()) - time.monotonic()) if self._timers else None
        for key, _ in self._selector.select(timeout):
            if self._selector.get_map().get(key.fd) is key:
                key.data()
        for _ in range(len(self._posted)):
            self._posted.popleft()()
        now = time.monotonic()
        for callback in list(self._timers):
            if self._timers.get(callback, now + 1) <= now:
                del self._timers[callback]
                callback()

    def close(self) -> None:
        """Closes the loop's own descriptors."""
        signal.set_wakeup_fd(-1)
        os.close(self._wakeup)
        os.close(self._waker)
