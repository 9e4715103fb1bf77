"""What a warm parent is started with, by an agent or by `python -m hypersweep.agent.warm`."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Mapping

from hypersweep.agent.launch.inherited import THREAD_VARIABLES
from hypersweep.agent.warm.program import Program, fixed_variables

# With the current folder on the path, a file of the user's could hide a module that the parent needs.
_BOOTSTRAP = "import sys; sys.path = [p for p in sys.path if p]; from hypersweep.agent.warm.parent import main; main()"


def listen(path: str) -> socket.socket:
    """The socket appears only once it accepts connections, so agents can queue while the parent imports."""
    listener = socket.socket(socket.AF_UNIX)
    draft = path + "~"
    listener.bind(draft)
    os.chmod(draft, 0o600)
    listener.listen(1024)
    os.replace(draft, path)
    listener.set_inheritable(True)
    return listener


def parent_command(
    program: Program,
    preload: list[str] | None,
    listener: socket.socket,
    environment: Mapping[str, str],
    scratch: str | None = None,
) -> tuple[list[str], dict[str, str]]:
    """The parent's command and variables. It deletes `scratch` when it exits."""
    # A macro has a value only in an attempt.
    environment = {name: value for name, value in environment.items() if "${" not in value}
    setup = {
        "listener": listener.fileno(),
        "program": program._replace(arguments=[]),
        "preload": preload,
        "fixed": fixed_variables(environment),
        "scratch": scratch,
    }
    # A thread pool does not survive a fork, nor does CUDA once the usual check for a device has run.
    quiet = {**dict.fromkeys(THREAD_VARIABLES, "1"), "PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
    return [program.interpreter, "-c", _BOOTSTRAP, json.dumps(setup)], {**environment, **quiet}
