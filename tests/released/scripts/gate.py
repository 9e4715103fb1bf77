"""Holds a sweep half-way while a sample is made. It does nothing unless the shell names a folder in GATE."""

import os
import time
from pathlib import Path


def wait():
    """Lets GATE_CALLS calls through, and holds the rest until the file `closed` is gone."""
    if "GATE" not in os.environ:
        return
    gate = Path(os.environ["GATE"])
    with (gate / "calls").open("a") as calls:
        calls.write(".")
    if (gate / "calls").stat().st_size > int(os.environ["GATE_CALLS"]):
        (gate / "holding").touch()
        while (gate / "closed").exists():
            time.sleep(0.01)
