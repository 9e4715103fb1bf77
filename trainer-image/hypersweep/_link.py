"""The script's end of the socket to its agent."""

from __future__ import annotations

import contextlib
import json
import socket
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


@dataclass(frozen=True)
class Orders:
    order: str = "run"
    until: int | None = None
    bar: float | None = None
    threads: int | None = None
    answered: int = 0


class Link:
    """A thread keeps `orders` fresh, so that looking at them costs the training loop nothing.

    With no path there is no agent: events go nowhere, and the order is always to run.
    """

    def __init__(self, path: str | None, rank: int) -> None:
        self.orders = Orders()
        self._changed = threading.Condition()
        self._writing = threading.Lock()
        self._socket: socket.socket | None = None
        if path is None:
            return
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._lines = self._socket.makefile("rb")
        self.send({"kind": "hello", "rank": rank})
        self._receive()
        threading.Thread(target=self._listen, name="hypersweep-orders", daemon=True).start()

    def send(self, event: dict[str, Any]) -> None:
        if self._socket is not None:
            line = (_encode(event) + "\n").encode()
            # If the agent is gone, the listener turns that into an order to stop.
            with self._writing, contextlib.suppress(OSError):
                self._socket.sendall(line)

    def warn(self, reason: str, message: str) -> None:
        print(f"hypersweep: {message}", file=sys.stderr, flush=True)
        self.send({"kind": "warning", "reason": reason, "message": message[:2000]})

    def wait(self, ready: Callable[[Orders], bool], seconds: float) -> bool:
        """Whether the orders met the condition in time."""
        with self._changed:
            return self._changed.wait_for(lambda: ready(self.orders), seconds)

    def _listen(self) -> None:
        while self._receive():
            pass

    def _receive(self) -> bool:
        try:
            told = json.loads(self._lines.readline())
        except (OSError, ValueError):
            told = None
        with self._changed:
            if told is None:
                self.orders = replace(self.orders, order="stop")
            else:
                self.orders = Orders(
                    told["order"], told.get("until"), told.get("bar"), told.get("threads"), told.get("answered") or 0
                )
            self._changed.notify_all()
        return told is not None
