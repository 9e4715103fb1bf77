"""Where a running frame of the script is in its source."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from hypersweep._elastic.flow import blocks, called


@dataclass(frozen=True)
class Position:
    """`path` leads from the function's body to the running statement: at each level, the block and a place in it."""

    frame: FrameType
    path: list[tuple[list[ast.stmt], int]]

    @classmethod
    def of(cls, frame: FrameType) -> Position | None:
        """None if there is no source, or if the frame is a generator's or a lambda's, which cannot be followed."""
        code = frame.f_code
        if code.co_flags & inspect.CO_GENERATOR or (code.co_name.startswith("<") and code.co_name != "<module>"):
            return None
        node: ast.AST | None = _parse("".join(linecache.getlines(code.co_filename, frame.f_globals)))
        path: list[tuple[list[ast.stmt], int]] = []
        while node is not None:
            inside = [
                (block, index) for block in blocks(node) for index, each in enumerate(block) if _spans(each, frame)
            ]
            if isinstance(node, ast.FunctionDef):
                path.clear()
            path += inside[:1]
            node = path[-1][0][path[-1][1]] if inside else None
        return cls(frame, path) if path else None

    @property
    def statement(self) -> ast.stmt:
        block, index = self.path[-1]
        return block[index]

    @property
    def holds_steps(self) -> bool:
        return bool(self._step_levels())

    def before(self) -> Iterator[ast.stmt]:
        """What runs before the statement, from the top of the step if that is in this function."""
        for block, index in self.path[max(self._step_levels(), default=-1) + 1 :]:
            yield from block[:index]

    def after(self) -> Iterator[ast.stmt]:
        for block, index in reversed(self.path):
            yield from block[index + 1 :]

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
        loops = {
            level: block[index]
            for level, (block, index) in enumerate(self.path[:-1])
            if isinstance(block[index], (ast.For, ast.While))
        }
        steps = [level for level, loop in loops.items() if _calls(getattr(loop, "iter", None) or loop, "steps")]
        return steps or [level for level, loop in loops.items() if _calls(loop, "report")]


@functools.lru_cache(maxsize=32)
def _parse(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError):  # The file is being edited.
        return None


def _spans(statement: ast.stmt, frame: FrameType) -> bool:
    return statement.lineno <= frame.f_lineno <= (statement.end_lineno or statement.lineno)


def _calls(node: ast.AST, name: str) -> bool:
    return any(called(each) == name for each in ast.walk(node))
