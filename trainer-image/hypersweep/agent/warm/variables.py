"""Which environment variables the preloads depend on, and which they set."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from hypersweep.agent.warm.program import READ_BY_LIBRARIES

# PYTHONPATH is compared separately, and torch reads the other two only when it first uses a device.
_FOLLOWED = ("PYTHONPATH", "CUDA_VISIBLE_DEVICES", "PYTORCH_NVML_BASED_CUDA_CHECK")
# scikit-learn sets these when it is imported. They only switch off checks of OpenMP's.
_HARMLESS = ("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK")


class _Listed(str):
    """A name that came from listing all variables, which says nothing of whether its value is used."""


class Variables:
    """Wrap the imports in it to record which variables Python reads. Those of compiled code are known by prefix."""

    def __init__(self) -> None:
        self._before = dict(os.environ)
        self._class = type(os.environ)
        self._read: set[str] = set()
        self._prefixes: tuple[str, ...] = ()
        self.assigned: dict[str, str] = {}

    def __enter__(self) -> None:
        original, read = self._class, self._read

        def get(environ: Any, name: str) -> str:
            if not isinstance(name, _Listed):
                read.add(name)
            return original.__getitem__(environ, name)

        def names(environ: Any) -> Iterator[str]:
            return map(_Listed, original.__iter__(environ))

        os.environ.__class__ = type(original.__name__, (original,), {"__getitem__": get, "__iter__": names})

    def __exit__(self, *_: object) -> None:
        os.environ.__class__ = self._class
        self._read.difference_update(_FOLLOWED)
        self.assigned = {name: value for name, value in os.environ.items() if self._before.get(name) != value}
        # A library that lists the variables looks for those with its own name, as tqdm does for TQDM_DISABLE.
        packages = {name.partition(".")[0] for name in sys.modules} - {"hypersweep", *standard_modules()}
        self._prefixes = tuple(f"{name.upper()}_" for name in packages)

    def agree_with(self, environment: Mapping[str, str]) -> bool:
        """Whether the imports would have read the same values in this environment."""
        differing = {name for name, _ in self._before.items() ^ environment.items()}.difference(_FOLLOWED)
        return not any(name in self._read or name.startswith(self._prefixes) for name in differing)

    def matters(self, name: str) -> bool:
        """Whether it is too late for a script to set this variable."""
        return name not in _HARMLESS and (name in self._read or name.startswith(self._prefixes + READ_BY_LIBRARIES))


def standard_modules() -> frozenset[str]:
    """Python 3.9 has no such list, so there every module counts as a library, and more scripts start normally."""
    return getattr(sys, "stdlib_module_names", frozenset())
