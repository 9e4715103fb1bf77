"""Does a warm parent's imports, and undoes in each fork what they fixed for one process."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import re
import sys
import threading
import weakref
from pathlib import Path
from typing import Callable

from hypersweep.agent.warm.program import Program, first_path_entry

_OURS = ("hypersweep._session", "hypersweep._trial", "pkgutil", "runpy")
# The first optimiser imports torch._dynamo, which takes as long as torch itself.
_TORCH = ("torch", "torch._dynamo")
_THREAD_SETTERS = {
    "OMP_NUM_THREADS": ("omp_set_num_threads",),
    "MKL_NUM_THREADS": ("MKL_Set_Num_Threads",),
    "OPENBLAS_NUM_THREADS": tuple(
        f"{prefix}openblas_set_num_threads{suffix}" for prefix in ("", "scipy_") for suffix in ("", "64_")
    ),
}


class Preloaded:
    """The modules that every fork starts with."""

    def __init__(self, program: Program, names: list[str] | None) -> None:
        self._failures: list[str] = []
        for name in _OURS:
            importlib.import_module(name)
        first = first_path_entry(program)
        sys.path[:0] = first
        for name in _default_names(program) if names is None else names:
            try:
                importlib.import_module(name)
            except (Exception, SystemExit) as error:
                if names is not None:
                    self._failures.append(f"hypersweep: cannot preload {name} of spec.workers.preload: {error!r}")
        for entry in first:
            sys.path.remove(entry)
        self._thread_setters = _thread_setters()
        # What the imports made is not a fork's to clean up, and torch's libraries would take 50 ms at each exit.
        for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
            finalizer.atexit = False

    def hazard(self) -> str | None:
        """What the imports did that a fork would not survive."""
        devices = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
        torch = sys.modules.get("torch")
        if (torch and torch.cuda.is_initialized()) or {"/dev/nvidia-uvm", "/dev/kfd"} & set(devices):
            return "used the GPU"
        return "started a thread" if threading.active_count() > 1 else None

    def refresh(self) -> None:
        """In a fork: draws new seeds, and follows the thread counts of its own variables."""
        for failure in self._failures:
            print(failure, file=sys.stderr)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()
        for variable, setter in self._thread_setters:
            if (threads := _threads(variable)) > 1:
                setter(threads)
        if torch := sys.modules.get("torch"):
            torch.default_generator.seed()
            if (threads := _threads("MKL_NUM_THREADS")) > 1:
                torch.set_num_threads(threads)


def _default_names(program: Program) -> tuple[str, ...]:
    source = program.target
    if program.option is None:
        source = Path(program.target).read_text(errors="replace")
    elif program.option == "-m":
        # importlib would find it by running the user's packages.
        paths = [Path(entry, *program.target.split(".")) for entry in sys.path]
        files = (file for path in paths for file in (Path(f"{path}.py"), path / "__main__.py") if file.is_file())
        source += next(("\n" + file.read_text(errors="replace") for file in files), "")
    if "hypersweep.torch" in source:
        return (*_TORCH, "hypersweep.torch")
    return _TORCH if re.search(r"\btorch\b|\bimport torch|\b(?:pytorch_)?lightning\b", source) else ()


def _threads(variable: str) -> int:
    value = (os.environ.get(variable) or os.environ.get("OMP_NUM_THREADS", "")).partition(",")[0]
    return int(value) if value.isdecimal() else 1


def _thread_setters() -> list[tuple[str, Callable[[int], object]]]:
    maps = Path("/proc/self/maps").read_text(errors="replace")
    setters: list[tuple[str, Callable[[int], object]]] = []
    for path in set(re.findall(r" (/.*/lib[^/\n]*(?:omp|openblas|mkl_rt)[^/\n]*)$", maps, re.MULTILINE)):
        with contextlib.suppress(OSError):
            library = ctypes.CDLL(path, os.RTLD_NOLOAD)
            for variable, names in _THREAD_SETTERS.items():
                setters += [(variable, getattr(library, name)) for name in names if hasattr(library, name)]
    return setters
