"""The agent's command line."""

from __future__ import annotations

import os
import sys
from typing import NoReturn

_USAGE = "usage: python3 hypersweep.zip -- COMMAND...\n       python3 hypersweep.zip read-storage NAME..."


def main() -> NoReturn:
    """Runs the agent, or the mode that the first argument names, and ends the process."""
    mode, *arguments = sys.argv[1:] or [""]
    if mode == "read-storage":
        from hypersweep.agent.read_storage import read_storage

        sys.exit(read_storage(arguments))
    if mode != "--":
        sys.exit(_USAGE)

    from hypersweep.agent.config import Config
    from hypersweep.agent.worker import Worker

    try:
        worker = Worker(Config.read(arguments, os.environ))
    except ValueError as error:
        sys.exit(f"hypersweep: {error}")
    # Threads may be blocked in a long poll or on a stalled output, and nothing of theirs is worth waiting for.
    os._exit(worker.run())
