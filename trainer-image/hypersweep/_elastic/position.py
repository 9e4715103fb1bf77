"""Finds the statement that a frame of the script is running, and the code before and after it."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from hypersweep._trial.source import Place, called, places_at


@dataclass(frozen=True)
class Position:
    """`path` leads from the function's body, through the loops and branches, to the running statement."""

    frame: FrameType
    path: list[Place]

    @classmethod
    def of(cls, frame: FrameType) -> Position | None:
        """None if there is no source, or if the frame is a generator's or a lambda's, which cannot be followed."""
        code = frame.f_code
        if code.co_flags & inspect.CO_GENERATOR or (code.co_name.startswith("<") and code.co_name != "<module>"):
            return None
        path = places_at(code.co_filename, frame.f_lineno, frame.f_globals)
        functions = [level for level, place in enumerate(path) if isinstance(place.parent, ast.FunctionDef)]
        return cls(frame, path[max(functions, default=0) :]) if path else None

    @property
    def statement(self) -> ast.stmt:
        return self.path[-1].statement

    @property
    def holds_steps(self) -> bool:
        return bool(self._step_levels())

    def before(self) -> Iterator[ast.stmt]:
        """What runs before the statement, from the top of the step if that is in this function."""
        for place in self.path[max(self._step_levels(), default=-1) + 1 :]:
            yield from place.before

    def after(self) -> Iterator[ast.stmt]:
        for place in reversed(self.path):
            yield from place.after

    def value(self, name: str) -> Any:
        """What a dotted name stands for, or None. No property of the script is run for it."""
        first, *rest = name.split(".")
        value = self.frame.f_locals.get(first, self.frame.f_globals.get(first))
        for attribute in rest:
            attributes = getattr(value, "__dict__", {})
            value = attributes.get(attribute, attributes.get("_modules", {}).get(attribute))
        return value

    def _step_levels(self) -> list[int]:
        """The levels of `path` that are loops over steps: those over `steps()`, or else any that reports."""
        statements = (place.statement for place in self.path[:-1])
        loops = {level: each for level, each in enumerate(statements) if isinstance(each, (ast.For, ast.While))}
        steps = [level for level, loop in loops.items() if _calls(getattr(loop, "iter", None) or loop, "steps")]
        return steps or [level for level, loop in loops.items() if _calls(loop, "report")]


def _calls(node: ast.AST, name: str) -> bool:
    return any(called(each) == name for each in ast.walk(node))
