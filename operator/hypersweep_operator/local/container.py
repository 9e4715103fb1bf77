"""The parts of a pod template that mean something on one machine: its command and its variables."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hypersweep_operator.api.spec import SweepSpec


@dataclass(frozen=True, slots=True)
class Container:
    command: list[str]
    environment: dict[str, str]
    missing: list[str]
    """Variables that a cluster would fill from a Secret or the like, and that the shell does not set."""


def local_container(spec: SweepSpec) -> Container:
    environment = dict(os.environ)
    if "VIRTUAL_ENV" not in environment and "CONDA_PREFIX" not in environment and sys.prefix != sys.base_prefix:
        # Started as .venv/bin/hypersweep, with no environment active: `python` means that environment's.
        environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), environment.get("PATH", os.defpath)])
    declared: dict[str, str] = {}
    missing = []
    for variable in spec.container.get("env") or ():
        name = variable["name"]
        if "valueFrom" not in variable:
            declared[name] = _expand(variable.get("value", ""), declared)
        elif name in environment:
            declared[name] = environment[name]
        else:
            missing.append(name)
    return Container([_expand(word, declared) for word in spec.command], environment | declared, missing)


def _expand(text: str, variables: Mapping[str, str]) -> str:
    """As the kubelet does: $(NAME) is replaced if the container declares NAME, and $$ is $."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda found: "$" if found[0] == "$$" else variables.get(found[1], found[0]), text
    )
