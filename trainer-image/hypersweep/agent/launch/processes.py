"""Starts child processes, and calls back when they exit."""

from __future__ import annotations

import os
import signal
import subprocess
from typing import Callable, NamedTuple

from hypersweep.agent.launch.process_tree import reap, tie_to_parent
from hypersweep.agent.loop import Loop


class Request(NamedTuple):
    """A process to start, in a session of its own. Whoever starts it closes `output`, its stdout and stderr.

    `on_exit` gets the exit code, negative for a signal, or None if the process was lost with its warm parent.
    """

    command: list[str]
    environment: dict[str, str]
    output: int
    on_start: Callable[[int], None]
    on_exit: Callable[[int | None], None]
    folder: str = "."


class Children:
    """The agent's own children. As a container's first process it inherits every orphan, and reaps those too."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._running: dict[int, tuple[subprocess.Popen[bytes], Request]] = {}
        loop.on_signal(signal.SIGCHLD, self._reap)

    def start(self, request: Request, stdin: int = subprocess.DEVNULL) -> None:
        """A command that cannot start says why in its output, and ends as it would in a shell."""
        try:
            process = subprocess.Popen(
                request.command,
                env=request.environment,
                cwd=request.folder,
                stdin=stdin,
                stdout=request.output,
                stderr=request.output,
                start_new_session=True,
                preexec_fn=tie_to_parent(),
            )
        except (OSError, ValueError) as error:
            missing = isinstance(error, FileNotFoundError)
            reason = "it is neither a file nor on the PATH" if missing else getattr(error, "strerror", error)
            message = (
                f"hypersweep: cannot start {request.command[0][:200]!r}: {reason}. "
                "Check the container's command, which needs each argument as an item of its own.\n"
            )
            os.write(request.output, message.encode(errors="replace"))
            self._loop.post(lambda: request.on_exit(127 if missing else 126))
        else:
            self._running[process.pid] = process, request
            request.on_start(process.pid)
        finally:
            os.close(request.output)

    def _reap(self) -> None:
        for pid, code in reap():
            if pid in self._running:
                process, request = self._running.pop(pid)
                # Otherwise Popen would wait for this pid again, when it may belong to another process.
                process.returncode = code
                request.on_exit(code)
