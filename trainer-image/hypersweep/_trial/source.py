"""Reads a script's source, to learn what it does after a call of ours.

A model may change anywhere between `report` and the end of the step. Python has no cheap way to watch for that, so
the statements in between are looked up instead. Any that is not plainly harmless, as `print` is, counts as work.
"""

from __future__ import annotations

import ast
import functools
import linecache
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import NamedTuple, Union

Loop = Union[ast.For, ast.While]

_HARMLESS_CALLS = frozenset(
    {"print", "debug", "info", "warning", "set_description", "set_postfix", "flush"}
    | {"format", "round", "float", "int", "str", "len", "item", "time", "monotonic", "perf_counter"}
    | {"no_grad", "inference_mode", "barrier"}
)
_HARMLESS_STATEMENTS = (ast.Expr, ast.If, ast.Pass, ast.Continue, ast.Break, ast.Return)


class Stretch(NamedTuple):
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


class _Place(NamedTuple):
    parent: ast.AST
    block: list[ast.stmt]
    position: int


def stretches_after(frame: FrameType | None, callee: str) -> Iterator[Stretch | None]:
    """What follows the call of `callee` in this frame and in its callers. It ends with None if the rest is unknown."""
    while frame is not None:
        code = frame.f_code
        found = () if code.co_name == "<lambda>" else stretches_at(code.co_filename, frame.f_lineno, callee)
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


def is_library(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def at_start_of_loop(frame: FrameType) -> bool:
    """Whether the frame is in the first line of a loop, or in an assignment with no other call before one."""
    return _at_start_of_loop(frame.f_code.co_filename, frame.f_lineno)


def called(node: ast.AST | None) -> str | None:
    """The name of the function or method, if the node is a call."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", None)


def within(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (each for node in nodes for each in ast.walk(node))


@functools.cache
def stretches_at(path: str, line: int, callee: str) -> tuple[Stretch, ...] | None:
    """What follows the call of `callee` on this line, up to the end of its function. None if there is no source."""
    places = _places(path, line)
    if not places:
        return None
    statement = places[-1].block[places[-1].position]
    alone = isinstance(statement, (ast.Expr, ast.Return)) and called(statement.value) == callee
    found: list[Stretch] = []
    after: list[ast.AST] = []
    conditions: list[ast.expr] = []
    for parent, block, position in reversed(places):
        after += block[position + 1 :]
        loop = parent if isinstance(parent, (ast.For, ast.While)) and block is parent.body else None
        outermost = isinstance(parent, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Module))
        if loop or outermost:
            exits = any(isinstance(node, (ast.Break, ast.Return)) for node in within(after))
            starts_steps = any(called(node) == "steps" for node in within(after))
            found.append(Stretch(loop, not alone or _works(after), exits, tuple(conditions), starts_steps))
            if loop is None:
                break
            alone, after, conditions = True, list(loop.orelse), []
        elif isinstance(parent, ast.If):
            conditions.append(parent.test)
        elif isinstance(parent, ast.Try):
            after += [*parent.orelse, *parent.finalbody]
        elif isinstance(parent, ast.With):
            # Leaving a block such as `with average.weights():` can change the model.
            alone = alone and all(called(each.context_expr) in _HARMLESS_CALLS for each in parent.items)
        else:
            alone = False
    return tuple(found)


@functools.cache
def _at_start_of_loop(path: str, line: int) -> bool:
    places = _places(path, line)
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


def _places(path: str, line: int) -> list[_Place]:
    """The statements that hold the line, from the outermost to the innermost."""
    places: list[_Place] = []
    node: ast.AST | None = _parse(path)
    while node is not None and (place := _place_in(node, line)):
        places.append(place)
        node = place.block[place.position]
    return places


def _place_in(node: ast.AST, line: int) -> _Place | None:
    for field in ("body", "orelse", "finalbody"):
        block = getattr(node, field, [])
        for position, statement in enumerate(block):
            if statement.lineno <= line <= statement.end_lineno:
                return _Place(node, block, position)
    return None


@functools.cache
def _parse(path: str) -> ast.Module | None:
    try:
        return ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError, RecursionError):
        return None
