"""Finds the user's own code on the call stack, and changes its variables."""

from __future__ import annotations

import ctypes
import os
import sys
from types import FrameType
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class Script:
    """The user's code: the package that made the `Elastic`, and any other that is not an installed library."""

    def __init__(self) -> None:
        frame = sys._getframe()
        while _package(frame.f_globals.get("__name__")) == "hypersweep" and frame.f_back is not None:
            frame = frame.f_back
        self._packages = {
            "__main__",
            _package(frame.f_globals.get("__name__")),
            _package(frame.f_globals.get("__package__")),
        }
        self._packages.discard("")

    def frames(self) -> list[FrameType]:
        """The frames of the user's code on the stack, from the innermost to the script's top level."""
        frames = []
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            if self._owns(frame.f_globals.get("__name__"), frame.f_code.co_filename):
                frames.append(frame)
                if frame.f_code.co_name == "<module>":
                    break
            frame = frame.f_back
        return frames

    def defines(self, kind: type) -> bool:
        return self._owns(kind.__module__, getattr(sys.modules.get(kind.__module__), "__file__", None))

    def _owns(self, module: str | None, path: str | None) -> bool:
        if _package(module) in self._packages:
            return True
        if _package(module) == "hypersweep" or path is None:
            return False
        return not path.startswith((_STANDARD_LIBRARY, "<frozen")) and "-packages" + os.sep not in path


def set_variable(frame: FrameType, name: str, value: Any) -> None:
    frame.f_locals[name] = value
    if sys.version_info < (3, 13):  # Until then, a function's f_locals is a copy that must be written back.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]
