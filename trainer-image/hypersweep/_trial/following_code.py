"""Reads a script's source, to learn what it does after it calls `report`.

A model may change anywhere between `report` and the end of the step. Python has no cheap way to watch for that, so the
statements in between are read instead. Any statement that is not obviously harmless, as `print` is, counts as work that
may change the model.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple, Union

from hypersweep._trial.source import called, is_library, places_at, within

Loop = Union[ast.For, ast.While]

_HARMLESS_CALLS = frozenset(
    {"print", "debug", "info", "warning", "set_description", "set_postfix", "flush"}
    | {"format", "round", "float", "int", "str", "len", "item", "time", "monotonic", "perf_counter"}
    | {"no_grad", "inference_mode", "barrier"}
)
_HARMLESS_STATEMENTS = (ast.Expr, ast.If, ast.Pass, ast.Continue, ast.Break, ast.Return)


class FollowingCode(NamedTuple):
    """The code from a call, or from the end of an inner loop, to the end of the next loop or function around it."""

    loop: Loop | None
    works: bool
    """Whether it may change what the script saves."""
    exits: bool
    """Whether it has a `break` or a `return`."""
    conditions: tuple[ast.expr, ...]
    """The tests of the `if` statements that it starts in."""
    starts_steps: bool
    """Whether it calls `steps()`."""


def code_after(frame: FrameType | None, callee: str) -> Iterator[FollowingCode | None]:
    """The code after the call of `callee`, in this frame and then in its callers. None means the rest is unknown."""
    while frame is not None:
        code = frame.f_code
        found = () if code.co_name == "<lambda>" else code_after_line(code.co_filename, frame.f_lineno, callee)
        if found is None:
            yield None
            return
        yield from found
        if code.co_name == "<module>":
            return
        frame, callee = frame.f_back, code.co_name
        if frame is not None and is_library(frame.f_code.co_filename):
            yield None
            return


def at_start_of_loop(frame: FrameType) -> bool:
    """Whether the frame is in a loop's first line, or in an assignment that only harmless code separates from one."""
    return _at_start_of_loop(frame.f_code.co_filename, frame.f_lineno)


@functools.cache
def code_after_line(path: str, line: int, callee: str) -> tuple[FollowingCode, ...] | None:
    """What follows the call of `callee` on this line, up to the end of its function. None if there is no source."""
    places = places_at(path, line)
    if not places:
        return None
    statement = places[-1].statement
    alone = isinstance(statement, (ast.Expr, ast.Return)) and called(statement.value) == callee
    found: list[FollowingCode] = []
    after: list[ast.AST] = []
    conditions: list[ast.expr] = []
    for parent, block, position in reversed(places):
        after += block[position + 1 :]
        loop = parent if isinstance(parent, (ast.For, ast.While)) and block is parent.body else None
        outermost = isinstance(parent, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Module))
        if loop or outermost:
            exits = any(isinstance(node, (ast.Break, ast.Return)) for node in within(after))
            starts_steps = any(called(node) == "steps" for node in within(after))
            found.append(FollowingCode(loop, not alone or _works(after), exits, tuple(conditions), starts_steps))
            if loop is None:
                break
            alone, after, conditions = True, list(loop.orelse), []
        elif isinstance(parent, ast.If):
            conditions.append(parent.test)
        elif isinstance(parent, ast.Try) and all(block is not each.body for each in parent.handlers):
            after += [*parent.orelse, *parent.finalbody]
        elif isinstance(parent, ast.With):
            # Leaving a block such as `with average.weights():` can change the model.
            alone = alone and all(called(each.context_expr) in _HARMLESS_CALLS for each in parent.items)
        else:
            alone = False
    return tuple(found)


@functools.cache
def _at_start_of_loop(path: str, line: int) -> bool:
    places = places_at(path, line)
    if not places:
        return False
    first, *rest = places[-1].block[places[-1].position :]
    if isinstance(first, ast.Assign):
        first = next((each for each in rest if _calls([each]) or isinstance(each, (ast.For, ast.While))), first)
    return isinstance(first, (ast.For, ast.While))


def _calls(nodes: list[ast.AST]) -> bool:
    return any(isinstance(node, ast.Call) and called(node) not in _HARMLESS_CALLS for node in within(nodes))


def _works(nodes: list[ast.AST]) -> bool:
    return _calls(nodes) or any(
        (isinstance(node, ast.stmt) and not isinstance(node, _HARMLESS_STATEMENTS))
        or isinstance(node, (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await))
        for node in within(nodes)
    )
