"""Copies a large linked file at the moment when a trial opens it for writing, whatever language does the opening.

While we hold a Linux lease on a file, the kernel makes writers wait. A writer that is stopped and continued looks its
path up again, and so finds the copy that has taken the link's place.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
import signal
import sys
import threading
import time
from collections.abc import Collection

MOST_LEASES = 200
_LOOK_SECONDS = 0.02
# A writer that still waits after this many rounds has opened the original by its absolute path.
_MOST_ROUNDS = 20


class Leases:
    """Guards the originals of the links under `root`. All of the run's trials work somewhere under `mirrors`."""

    def __init__(self, paths: list[str], root: str, mirrors: str) -> None:
        # The files that no trial can have written through our links.
        self.guarded: set[str] = set()
        self._root = os.path.join(root, "")
        self._mirrors = os.path.join(mirrors, "")
        self._descriptors: dict[str, int] = {}
        self._closed = threading.Event()
        for path in paths[:MOST_LEASES] if sys.platform == "linux" else ():
            with contextlib.suppress(OSError):
                self._descriptors[path] = os.open(path, os.O_RDONLY)
                if _lease(self._descriptors[path]):
                    self.guarded.add(path)
        self._thread = threading.Thread(target=self._watch, daemon=True)
        if self._descriptors:
            self._thread.start()

    def close(self) -> None:
        """Gives up every lease."""
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()
        for descriptor in self._descriptors.values():
            os.close(descriptor)
        self._descriptors = {}

    def _watch(self) -> None:
        held = set(self.guarded)
        while not self._closed.wait(_LOOK_SECONDS):
            for path, descriptor in list(self._descriptors.items()):
                if path not in held:
                    if _lease(descriptor):
                        held.add(path)
                elif fcntl.fcntl(descriptor, fcntl.F_GETLEASE) != fcntl.F_RDLCK:
                    held.remove(path)
                    self._give_way(path, descriptor)

    def _give_way(self, path: str, descriptor: int) -> None:
        writers = _writers(descriptor)
        # If another trial writes the file, ours may be about to. Someone outside the run is simply let through.
        if writers and not any(_works_under(pid, self._mirrors) for pid in writers):
            with contextlib.suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            return
        try:
            for _ in range(_MOST_ROUNDS):
                ours = [pid for pid in _writers(descriptor) if _works_under(pid, self._root)]
                copied = self._copy(path, ours)
                if not ours and not copied:
                    break
                time.sleep(_LOOK_SECONDS)
        except OSError:
            self.guarded.discard(path)
        os.close(self._descriptors.pop(path))

    def _copy(self, path: str, writers: Collection[int]) -> bool:
        link = self._root + path
        _signal(writers, signal.SIGSTOP)
        try:
            if not os.path.islink(link) or os.readlink(link) != path:
                return False
            draft = self._root.rstrip("/") + ".copy"
            shutil.copy2(path, draft)
            os.replace(draft, link)
            return True
        finally:
            _signal(writers, signal.SIGCONT)


def _lease(descriptor: int) -> bool:
    """Fails on another user's file, on a file that is open for writing, and on most network file systems."""
    with contextlib.suppress(OSError):
        # The usual signal, SIGIO, would end the agent. This one is ignored.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        return True
    return False


def _writers(descriptor: int) -> list[int]:
    """/proc/locks lists those who wait under the number of the lease that they wait for."""
    with contextlib.suppress(OSError), open("/proc/locks") as file:
        locks = file.read()
        leases = re.findall(rf"^(\d+): LEASE .*:{os.fstat(descriptor).st_ino} ", locks, re.MULTILINE)
        waiting = re.findall(r"^(\d+): +-> LEASE +BREAKER +\w+ +(\d+)", locks, re.MULTILINE)
        return [int(pid) for lease, pid in waiting if lease in leases]
    return []


def _works_under(pid: int, folder: str) -> bool:
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/cwd").startswith(folder)
    return False


def _signal(pids: Collection[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
