"""Finds and signals all that a process started, though some of it left its group or lost its parent."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Collection
from typing import Callable

_PR_SET_PDEATHSIG = 1


def signal_groups(leaders: Collection[int], number: int) -> None:
    """Signals the process group of each leader. A launcher passes it on to the ranks that it keeps apart."""
    for leader in leaders:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, number)


def kill_trees(leaders: Collection[int], attempt_file: str) -> None:
    """Kills the sessions of these leaders, orphans that inherited the attempt's variable, and their descendants."""
    if sys.platform != "linux":
        signal_groups(leaders, signal.SIGKILL)
        return
    killed: set[int] = set()
    # One that forks while we look is caught by the next round.
    while leaders and (found := _members(leaders, attempt_file) - killed):
        for pid in found:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        killed |= found


def tie_to_parent() -> Callable[[], object]:
    """Returns what a new child calls in order to be killed when its parent dies."""
    if sys.platform != "linux":
        return lambda: None
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def reap() -> list[tuple[int, int]]:
    """The children that have ended, with their exit codes."""
    ended: list[tuple[int, int]] = []
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return ended
        if not pid:
            return ended
        ended.append((pid, os.waitstatus_to_exitcode(status)))


def _members(leaders: Collection[int], attempt_file: str) -> set[int]:
    marker = b"HYPERSWEEP_ATTEMPT=" + os.fsencode(attempt_file) + b"\0"
    own_start = int(_status("self")[19])
    children: dict[int, list[int]] = {}
    found: list[int] = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            status = _status(name)
            if int(status[19]) < own_start:
                continue
            children.setdefault(int(status[1]), []).append(int(name))
            if int(status[3]) in leaders or marker in _read(f"/proc/{name}/environ"):
                found.append(int(name))
    for pid in found:
        found += children.pop(pid, [])
    return set(found)


def _status(process: str) -> list[bytes]:
    """The fields of /proc/PID/stat after the name: the parent is at 1, the session at 3 and the start at 19."""
    return _read(f"/proc/{process}/stat").rpartition(b")")[2].split()


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()
