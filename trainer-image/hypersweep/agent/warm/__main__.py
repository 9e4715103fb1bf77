"""`python -m hypersweep.agent.warm SOCKET [--preload A,B] -- COMMAND...`: a warm parent that workers share."""

from __future__ import annotations

import os
import sys

from hypersweep.agent.launch.inherited import inherited_environment, make_scratch
from hypersweep.agent.warm.fork_setup import listen, parent_command
from hypersweep.agent.warm.program import forkable


def _main(arguments: list[str]) -> None:
    preload = None
    if arguments[1:2] == ["--preload"] and len(arguments) > 2:
        preload = [name for name in arguments.pop(2).split(",") if name]
        del arguments[1]
    if arguments[1:2] != ["--"]:
        sys.exit("usage: python -m hypersweep.agent.warm SOCKET [--preload A,B] -- COMMAND...")
    program = forkable(arguments[2:], os.environ)
    try:
        listener = listen(arguments[0])
    except OSError as error:
        sys.exit(f"hypersweep: cannot listen at {arguments[0]}: {error}")
    # Otherwise the socket stays, refusing connections, so that no agent waits for it.
    if program:
        scratch = make_scratch()
        command, environment = parent_command(program, preload, listener, inherited_environment(scratch), scratch)
        os.execve(command[0], command, environment)


if __name__ == "__main__":
    _main(sys.argv[1:])
