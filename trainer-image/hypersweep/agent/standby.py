"""`python -m hypersweep.agent.standby -- COMMAND...`: an agent that does its imports before it has a worker to be.

The first line of its standard input is a JSON object with that worker's variables.
"""

from __future__ import annotations

import importlib
import json
import os
import sys

from hypersweep.agent.main import main

if __name__ == "__main__":
    for name in ("hypersweep.agent.worker", "hypersweep.agent.launch.mirror.folder"):
        importlib.import_module(name)
    if line := sys.stdin.buffer.readline():
        os.environ.update(json.loads(line))
        main()
