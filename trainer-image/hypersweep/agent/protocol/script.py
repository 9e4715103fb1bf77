"""The agent's end of the socket that `hypersweep.trial()` connects to."""

from __future__ import annotations

import contextlib
import json
import socket
from typing import Any, Callable

from hypersweep.agent.loop import Loop

_CHUNK = 2**16
_LONGEST_LINE = 2**20
_RETRY_SECONDS = 0.01


class _Peer:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.greeted = False
        self.received = b""
        self.unsent = b""
        self.told = b""


class ScriptSocket:
    """Receives the script's messages, and sends each of its processes the current order without blocking."""

    def __init__(self, loop: Loop, path: str, on_message: Callable[[dict[str, Any]], None]) -> None:
        self._loop = loop
        self._on_message = on_message
        self._peers: list[_Peer] = []
        self._state = b""
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(path)
        self._listener.listen(128)
        self._listener.setblocking(False)
        loop.watch(self._listener.fileno(), self._accept)

    def tell(self, state: dict[str, Any]) -> None:
        """Writes the state to each process that has said hello and does not know it yet."""
        self._state = json.dumps(state).encode() + b"\n"
        self._flush()

    def drain(self) -> None:
        """Handles every message that has been written so far."""
        while self._accept():
            pass
        for peer in list(self._peers):
            while self._receive(peer):
                pass

    def close(self) -> None:
        """Hangs up on every process."""
        self._loop.cancel(self._flush)
        self._loop.unwatch(self._listener.fileno())
        self._listener.close()
        for peer in list(self._peers):
            self._drop(peer)

    def _accept(self) -> bool:
        try:
            peer = _Peer(self._listener.accept()[0])
        except OSError:
            return False
        peer.connection.setblocking(False)
        self._peers.append(peer)
        self._loop.watch(peer.connection.fileno(), lambda: self._receive(peer))
        return True

    def _receive(self, peer: _Peer) -> bool:
        try:
            chunk = peer.connection.recv(_CHUNK)
        except BlockingIOError:
            return False
        except OSError:
            chunk = b""
        if not chunk:
            self._drop(peer)
            return False
        *lines, peer.received = (peer.received[-_LONGEST_LINE:] + chunk).split(b"\n")
        for line in lines:
            try:
                message = json.loads(line, parse_constant=lambda _: None)
            except ValueError:
                continue
            if isinstance(message, dict):
                self._on_message(message)
                if message.get("kind") == "hello":
                    peer.greeted = True
                    self._flush()
        return True

    def _flush(self) -> None:
        for peer in self._peers:
            # A process that reads rarely misses states in between, but never gets half a line.
            if peer.greeted and not peer.unsent and peer.told != self._state:
                peer.unsent = peer.told = self._state
            if peer.unsent:
                with contextlib.suppress(OSError):
                    peer.unsent = peer.unsent[peer.connection.send(peer.unsent) :]
                if peer.unsent or peer.told != self._state:
                    self._loop.after(_RETRY_SECONDS, self._flush)

    def _drop(self, peer: _Peer) -> None:
        self._peers.remove(peer)
        self._loop.unwatch(peer.connection.fileno())
        peer.connection.close()
