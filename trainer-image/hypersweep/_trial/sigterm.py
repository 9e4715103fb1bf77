"""Catches SIGTERM, so that the script can save and exit at the next safe point."""

from __future__ import annotations

import os
import signal
import threading
from types import FrameType
from typing import Any


class Sigterm:
    def __init__(self) -> None:
        self.received = False
        self._process = os.getpid()
        self._before: Any = None

    def catch(self) -> None:
        if self._before is None and threading.current_thread() is threading.main_thread():
            self._before = signal.signal(signal.SIGTERM, self._note)

    def release(self) -> None:
        if self._before is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._before)
            self._before = None

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.received = True
        if os.getpid() != self._process:
            # A forked child inherits the handler, and its parent ends it with this signal.
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)
