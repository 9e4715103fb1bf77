"""Chooses what a warm parent imports."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import sys
from pathlib import Path

from hypersweep.agent.sources.libraries import is_installed
from hypersweep.agent.sources.search import find_code
from hypersweep.agent.warm.program import Program, first_path_entry

# The first optimiser imports torch._dynamo, which takes as long as torch itself.
_TORCH = ("torch", "torch._dynamo")


def modules_to_preload(program: Program, names: list[str] | None) -> list[str]:
    """Leaves out the user's own modules, which may be edited, or may read a trial's arguments on import."""
    return _torch_if_mentioned(_main_source(program)) if names is None else _without_own(names, program)


def _without_own(names: list[str], program: Program) -> list[str]:
    """Drops the user's modules from the list, and adds torch in place of one that imports it."""
    first, kept = first_path_entry(program, os.getcwd()), []
    sys.path[:0] = first
    for name in names:
        files = []
        with contextlib.suppress(ImportError, ValueError):
            if spec := importlib.util.find_spec(name.partition(".")[0]):
                files = list(spec.submodule_search_locations or [spec.origin or ""] * spec.has_location)
        if name.startswith("hypersweep") or not any(is_own(os.path.dirname(file)) for file in files):
            kept.append(name)
        else:
            code = find_code([program.interpreter, "-m", name], os.environ, os.path.dirname(files[0]))
            kept += _torch_if_mentioned(" ".join(code.libraries))
    del sys.path[: len(first)]
    return kept


def is_own(folder: str) -> bool:
    """Whether the folder holds the user's modules, and not libraries."""
    return not is_installed(folder) and not os.path.abspath(folder).startswith(os.path.dirname(os.__file__))


def _main_source(program: Program) -> str:
    source = program.target
    if program.option is None:
        source = Path(program.target).read_text(errors="replace")
    elif program.option == "-m":
        # importlib would find it by running the user's packages.
        paths = [Path(entry, *program.target.split(".")) for entry in ("", *sys.path)]
        files = (file for path in paths for file in (Path(f"{path}.py"), path / "__main__.py") if file.is_file())
        source += next(("\n" + file.read_text(errors="replace") for file in files), "")
    return source


def _torch_if_mentioned(source: str) -> list[str]:
    if "hypersweep.torch" in source:
        return [*_TORCH, "hypersweep.torch"]
    return list(_TORCH) if re.search(r"\btorch\b|\bimport torch|\b(?:pytorch_)?lightning\b", source) else []
