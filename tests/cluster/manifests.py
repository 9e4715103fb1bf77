"""Small sweeps for tests to start."""

import textwrap

from tests.cluster.cluster import PLAIN_IMAGE
from tests.cluster.namespace import CLAIM

NO_DEVICES = {"name": "HYPERSWEEP_CPU_STANDS_IN", "value": "1"}


def python(source, *arguments):
    """A command that runs a script which is in no image."""
    return ["python3", "-c", textwrap.dedent(source), *arguments]


def sweep(command, *, name="sweep", image=PLAIN_IMAGE, container=None, **spec):
    """A manifest whose pods pass the restricted level. Each keyword replaces a section of the spec; None drops it."""
    trainer = {
        "name": "trainer",
        "image": image,
        "imagePullPolicy": "Never",
        "command": command,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        **(container or {}),
    }
    # The node's GPUs are only counted: no device is behind them.
    trainer["env"] = [*trainer.get("env", ()), NO_DEVICES]
    if "parameters" not in spec:
        # A sweep halts on a parameter that never reaches its script.
        trainer["env"].append({"name": "X", "value": "${params.x}"})
    sections = {
        "objective": {"metric": "score", "direction": "maximize"},
        "parameters": {"x": {"type": "float", "min": 0, "max": 1}},
        "search": {"algorithm": "random", "seed": 1},
        "scheduler": {"algorithm": "none"},
        "budget": {"trials": 1},
        "storage": {"claimName": CLAIM},
        "template": {"spec": {"containers": [trainer]}},
        **spec,
    }
    return {
        "apiVersion": "hypersweep.dev/v1alpha1",
        "kind": "HyperSweep",
        "metadata": {"name": name},
        "spec": {key: value for key, value in sections.items() if value is not None},
    }
