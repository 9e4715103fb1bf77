"""The agent's standard output, through which the output of every attempt passes."""

from __future__ import annotations

import contextlib
import os
import threading

_BUFFER_BYTES = 2**20
_PATIENCE_SECONDS = 2.0


class Console:
    """A thread does the writing, so that a stalled reader loses some output but never delays an order."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._buffer = bytearray()
        self._stalled = False
        threading.Thread(target=self._pump, daemon=True).start()

    def write(self, chunk: bytes) -> None:
        """Waits briefly for a slow reader, and then drops the chunk."""
        with self._changed:
            self._stalled = self._stalled or not self._changed.wait_for(
                lambda: len(self._buffer) < _BUFFER_BYTES, _PATIENCE_SECONDS
            )
            if not self._stalled:
                self._buffer += chunk
                self._changed.notify_all()

    def flush(self) -> None:
        """Waits until all is written, but not for long."""
        with self._changed:
            self._changed.wait_for(lambda: not self._buffer, _PATIENCE_SECONDS)

    def _pump(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._buffer)
                chunk = bytes(self._buffer[: 2**17])
            written = len(chunk)
            with contextlib.suppress(OSError):
                written = os.write(1, chunk)
            with self._changed:
                del self._buffer[:written]
                self._stalled = False
                self._changed.notify_all()
