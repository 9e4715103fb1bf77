"""The warm parent. It runs under the command's own interpreter, and forks once for each connection.

An agent sends one JSON line, with the pipe for the output attached. The fork answers with its pid, and the parent
later with its exit code. Hanging up before that kills the fork; the parent hangs up at once on what it cannot fork.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import shutil
import signal
import socket
import sys
from typing import Any, NamedTuple, NoReturn

from hypersweep.agent.launch.process_tree import kill_trees, reap, tie_to_parent
from hypersweep.agent.loop import Loop
from hypersweep.agent.warm.fork import run_as_main
from hypersweep.agent.warm.preload import Preloaded
from hypersweep.agent.warm.program import Program, fixed_variables

_REQUEST_SECONDS = 10


class _Fork(NamedTuple):
    connection: socket.socket
    attempt_file: str


class _Parent:
    def __init__(
        self,
        listener: socket.socket,
        inherited: set[int],
        preloaded: Preloaded,
        interpreter: str,
        fixed: dict[str, str],
        on_interrupt: Any,
    ) -> None:
        self._listener = listener
        self._inherited = inherited
        self._preloaded = preloaded
        self._interpreter = interpreter
        self._fixed = fixed
        self._on_interrupt = on_interrupt
        self._forks: dict[int, _Fork] = {}
        self._tie = tie_to_parent()
        self._loop = Loop()
        self._wanted = True

    def serve(self) -> None:
        self._loop.on_signal(signal.SIGCHLD, self._reap)
        self._loop.watch(0, self._check_lifeline)
        self._loop.watch(self._listener.fileno(), self._accept)
        while self._wanted:
            self._loop.run_once()
        for pid in list(self._forks):
            self._kill(pid)

    def _check_lifeline(self) -> None:
        self._wanted = bool(os.read(0, 4096))

    def _accept(self) -> None:
        connection = self._listener.accept()[0]
        connection.settimeout(_REQUEST_SECONDS)
        descriptors: list[int] = []
        try:
            line, descriptors, _, _ = socket.recv_fds(connection, 2**16, 1)
            while not line.endswith(b"\n") and (more := connection.recv(2**16)):
                line += more
            self._fork(connection, json.loads(line), descriptors[0])
        except (OSError, ValueError):
            connection.close()
        for descriptor in descriptors:
            os.close(descriptor)

    def _fork(self, connection: socket.socket, request: dict[str, Any], output: int) -> None:
        program, environment = Program(*request["program"]), request["environment"]
        alike = program.interpreter == self._interpreter and fixed_variables(environment) == self._fixed
        if not (alike and self._preloaded.suits(program, environment, request["folder"])):
            connection.close()
            return
        parent = os.getpid()
        pid = os.fork()
        if pid == 0:
            try:
                self._become(connection, request, output, parent)
                run_as_main(program, request["command"], self._preloaded.refresh)
            finally:
                os._exit(1)
        self._forks[pid] = _Fork(connection, environment["HYPERSWEEP_ATTEMPT"])
        self._loop.watch(connection.fileno(), lambda: self._kill(pid))

    def _become(self, connection: socket.socket, request: dict[str, Any], output: int, parent: int) -> None:
        os.setsid()
        self._tie()
        if os.getppid() != parent:
            os._exit(1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGINT, self._on_interrupt)
        self._loop.close()
        null = os.open(os.devnull, os.O_RDONLY)
        for source, target in ((null, 0), (output, 1), (output, 2)):
            os.dup2(source, target)
        for descriptor in (null, output, *self._inherited):
            os.close(descriptor)
        os.chdir(request["folder"])
        for name in os.environ.keys() - request["environment"].keys():
            del os.environ[name]
        os.environ.update(request["environment"])
        # Only now can the agent signal this process's group.
        connection.sendall(b'{"pid": %d}\n' % os.getpid())
        for each in (connection, self._listener, *(fork.connection for fork in self._forks.values())):
            each.close()

    def _reap(self) -> None:
        for pid, code in reap():
            if pid in self._forks:
                with contextlib.suppress(OSError):
                    self._forks[pid].connection.sendall(b'{"exit": %d}\n' % code)
                self._forget(pid)

    def _kill(self, pid: int) -> None:
        os.kill(pid, signal.SIGKILL)
        kill_trees([pid], self._forks[pid].attempt_file)
        self._forget(pid)

    def _forget(self, pid: int) -> None:
        connection = self._forks.pop(pid).connection
        self._loop.unwatch(connection.fileno())
        connection.close()


def main() -> NoReturn:
    """Serves until standard input closes."""
    setup = json.loads(sys.argv.pop())
    # Ctrl-C is for the runner, which winds its trials down and then closes our input. Forks get back what we
    # began with, since a background job starts with Ctrl-C ignored.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    listener = socket.socket(fileno=setup["listener"])
    listener.set_inheritable(False)
    # Such as the lock on a local run's journal. The listing's own descriptor is gone by the time that it is checked.
    descriptors = {int(name) for name in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{name}")}
    inherited = descriptors - {0, 1, 2, listener.fileno()}
    program = Program(*setup["program"])
    try:
        # Imports make few cycles. Frozen, their objects cost no fork a collection, nor a copy of their pages.
        gc.disable()
        preloaded = Preloaded(program, setup["preload"])
        gc.freeze()
        gc.enable()
        if unsafe_reason := preloaded.unsafe_reason():
            print(
                f"hypersweep: a module of spec.workers.preload {unsafe_reason}, so trials start cold.", file=sys.stderr
            )
        else:
            _Parent(listener, inherited, preloaded, program.interpreter, setup["fixed"], on_interrupt).serve()
    finally:
        if setup["scratch"]:
            shutil.rmtree(setup["scratch"], ignore_errors=True)
    os._exit(0)
