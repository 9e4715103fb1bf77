"""The sweeps that the benchmark runs."""

from pathlib import Path
from typing import Any

from hypersweep_operator.api.base import API_VERSION

SCRIPTS = Path(__file__).parents[1] / "trainables"


def manifest(name: str, command: list[str], *, trials: int, steps: int, **spec: Any) -> dict[str, Any]:
    """Random trials that all run to their end, in a pool of two, where a trial may grow into what is idle."""
    defaults = {
        "objective": {"metric": "loss", "direction": "minimize"},
        "parameters": {"x": {"type": "float", "min": 0, "max": 1}},
        "search": {"algorithm": "random"},
        "scheduler": {"algorithm": "none", "maxSteps": steps},
        "budget": {"trials": trials},
        "resources": {"total": 2, "perTrial": {"max": 2}, "policy": "uniform"},
        "template": {"spec": {"containers": [{"name": "trainer", "image": "none", "command": command}]}},
    }
    return {"apiVersion": API_VERSION, "kind": "HyperSweep", "metadata": {"name": name}, "spec": defaults | spec}
