"""Finds the programs that some tests need and pip cannot install."""

import os
import shutil
from pathlib import Path

import pytest

_TOOLS = Path(__file__).parents[1] / ".cache/tools/bin"


def require(name):
    """The program's path. Without it the test is skipped, except under .ci/run, which must run everything."""
    if path := shutil.which(name) or shutil.which(name, path=_TOOLS):
        return path
    if os.environ.get("HYPERSWEEP_REQUIRE_PROGRAMS"):
        pytest.fail(f"{name} is not installed, and HYPERSWEEP_REQUIRE_PROGRAMS is set.")
    pytest.skip(f"NOT RUN: it needs {name} on PATH (see docs/tasks/development.md).")
