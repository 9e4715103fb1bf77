"""Reads the script's loop over `batches`, to learn whether ranks can share its batches and it can pause in mid-step."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from hypersweep._elastic.flow import Flow, changed_by, holder, is_output
from hypersweep._elastic.position import Position
from hypersweep._trial.source import called

# A script that calls one of these combines the ranks' values by itself. `compute` is torchmetrics' way.
_COMBINES = re.compile(r"whole|compute|.*(reduce|gather|sync).*")
# Calling one of these a second time, when a step is resumed, changes nothing.
_REPEATABLE = frozenset({"train", "eval", "zero_grad", "set_epoch", "empty_cache", "collect", "sleep"})
_PROGRESS_BARS = frozenset({"tqdm", "track", "progress_bar"})


@dataclass(frozen=True)
class BatchLoop:
    resumes_midway: bool = False
    """Whether a resumed step can skip the batches that are done without losing anything. It is false if in doubt."""
    decides_from_share: str | None = None
    """Source text that makes the objective, or steers the training, from one rank's samples."""
    reports_share: str | None = None
    """The same for another reported metric."""

    @classmethod
    def read(cls, frames: list[FrameType], objective: str | None, is_saved: Callable[[Any, bool], bool]) -> BatchLoop:
        """`frames` are the script's, from the one that runs the loop outwards."""
        positions = []
        for frame in frames:
            if (position := Position.of(frame)) is None:
                return cls()
            positions.append(position)
            if position.holds_steps:
                break
        if not positions or not isinstance(loop := positions[0].statement, ast.For):
            return cls()

        def exempt_in(position: Position, reported: bool) -> Callable[[str], bool]:
            def exempt(name: str) -> bool:
                parts = name.split(".")
                return any(is_saved(position.value(".".join(parts[: end + 1])), reported) for end in range(len(parts)))

            return exempt

        shares, history = _Shares(objective, exempt_in(positions[0], True)), _History(exempt_in(positions[0], False))
        shares.over_batches(loop)
        history.start_step(positions[0])
        history.over_batches(loop, positions[0])
        for flow in (shares, history):
            flow.run(positions[0].after())
            for inner, position in zip(positions, positions[1:]):
                flow.exempt, returned, flow.returned = exempt_in(position, flow is shares), flow.returned, False
                flow.marked = {name for name in flow.marked if name.startswith("self.")}
                flow.come_back(position, inner.frame.f_code.co_name, returned)
                flow.run(position.after())
        return cls(not history.matters, shares.decides, shares.reports)


class _AcrossCalls(Flow):
    """A flow that goes on into the callers, for a loop that is inside a function such as `train_one_epoch`."""

    _result: ast.AST | None = None

    def come_back(self, position: Position, function: str, returned: bool) -> None:
        """Goes on in the caller, at the statement that called the function with the loop."""
        statement = position.statement
        calls = [each for each in ast.walk(statement) if isinstance(each, ast.Call) and called(each) != "report"]
        calls = [each for each in calls if called(each) == function] or calls
        self._result = calls[0] if returned and calls else None
        if not isinstance(statement, (ast.For, ast.While, ast.If, ast.With)):
            self.visit(statement)

    def depends(self, node: ast.AST) -> bool:
        return node is self._result or super().depends(node)


class _Shares(_AcrossCalls):
    """Finds values from one rank's share that reach `report`, or a scheduler that watches a metric."""

    def __init__(self, objective: str | None, exempt: Callable[[str], bool]) -> None:
        super().__init__(exempt=exempt)
        self.decides: str | None = None
        self.reports: str | None = None
        self._objective = objective
        self._scored: set[str | None] = set()
        """The dictionaries whose entry for the objective may come from a share."""

    def over_batches(self, loop: ast.For) -> None:
        for _ in range(2):
            self.assign(_index_and_batch(loop)[1], True)
            self.maybe(loop.body)

    def loop(self, node: ast.For) -> None:
        if any(called(each) == "batches" for each in ast.walk(node.iter)):
            self.over_batches(node)
        else:
            super().loop(node)

    def depends(self, node: ast.AST) -> bool:
        return _COMBINES.fullmatch(called(node)) is None and super().depends(node)

    def call(self, node: ast.Call) -> None:
        name = called(node)
        if _COMBINES.fullmatch(name):
            self.marked -= {*changed_by(node), *map(holder, node.args)}
        elif name == "report":
            for metrics in node.args[:1] or [each.value for each in node.keywords if each.arg == "metrics"]:
                self._report(metrics)
        elif name == "step" and node.args and self.depends(node.args[0]):
            self.decides = self.decides or ast.unparse(node)
        else:
            super().call(node)

    def visit(self, node: ast.stmt) -> None:
        super().visit(node)
        # In a dictionary of metrics, only the objective's entry decides anything, so that is followed apart.
        for target in node.targets if isinstance(node, ast.Assign) else ():
            key = target.slice if isinstance(target, ast.Subscript) else None
            entries = [(key.value, node.value)] if isinstance(key, ast.Constant) else _entries(node.value)  # type: ignore[attr-defined]
            if any(self._scores(*entry) for entry in entries):
                self._scored.add(holder(target))
            elif key is None:
                self._scored.discard(holder(target))

    def _report(self, metrics: ast.expr) -> None:
        for key, value in _entries(metrics):
            if self._scores(key, value):
                self.decides = self.decides or ast.unparse(value)
            elif self.depends(value):
                self.reports = self.reports or ast.unparse(value)

    def _scores(self, key: object, value: ast.expr) -> bool:
        """Whether this entry of a report makes the objective from a share. With no key, it is a whole dictionary."""
        if key is None and isinstance(value, ast.Name):
            return value.id in self._scored and self.depends(value)
        return key in (None, self._objective) and self.depends(value)


class _History(_AcrossCalls):
    """Finds uses of what earlier batches left behind, such as a running sum, which a resumed step would not have."""

    def __init__(self, exempt: Callable[[str], bool]) -> None:
        super().__init__(exempt=exempt)
        self.matters = False
        self._conditional = False

    def start_step(self, position: Position) -> None:
        """Checks the code above the loop. A resume runs it again, with a model that is already partly trained."""
        for node in (each for statement in position.before() for each in ast.walk(statement)):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                self.matters |= not is_output(node.value) and called(node.value) not in _REPEATABLE
            elif isinstance(node, ast.AugAssign):
                self.matters = True
            elif isinstance(node, ast.Assign) and not isinstance(node.value, (ast.Constant, ast.Name)):
                self.matters |= not all(isinstance(each, (ast.Name, ast.Tuple)) for each in node.targets)
                for target in node.targets:
                    self.assign(target, True)

    def over_batches(self, loop: ast.For, position: Position) -> None:
        index, batch = _index_and_batch(loop)
        nodes = [each for statement in loop.body for each in ast.walk(statement)]
        calls = set(map(called, nodes))
        # Gradients that wait for a later batch are not in a checkpoint.
        self.matters |= not _gives_plain_batches(loop.iter, position) or ("backward" in calls and "step" not in calls)
        for node in nodes:
            if isinstance(getattr(node, "ctx", None), ast.Store):
                self.assign(node, True)  # type: ignore[arg-type]
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and not is_output(node.value):
                self.marked.update(name for name in changed_by(node.value) if not self.exempt(name))
        if index is not None:
            self.assign(index, True)
        self.assign(batch, False)
        self.run(loop.body)

    def come_back(self, position: Position, function: str, returned: bool) -> None:
        marked = set(self.marked)
        self.start_step(position)
        # The arguments of the call that leads to the loop were computed at the top of the step too.
        self.matters |= any(name in self.marked - marked for name in map(holder, _arguments(position.statement)))
        super().come_back(position, function, returned)

    def depends(self, node: ast.AST) -> bool:
        return self._conditional or super().depends(node)

    def visit(self, node: ast.stmt) -> None:
        self.matters |= self._conditional and isinstance(node, (ast.Break, ast.Continue, ast.Return, ast.Raise))
        if isinstance(node, (ast.Assign, ast.AugAssign)) and self.depends(node.value):
            # As in `group["lr"] = rate(index)`: the change outlives the variable that it is made through.
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            parts = (holder(each) for each in targets if isinstance(each, (ast.Subscript, ast.Attribute)))
            self.matters |= any(name not in self.marked for name in parts)
        super().visit(node)

    def call(self, node: ast.Call) -> None:
        if is_output(node):
            return
        uses = any(self.depends(each) for each in (*node.args, *node.keywords)) or self._conditional
        if called(node) == "backward":
            self.matters |= uses or self.depends(node.func)
        elif isinstance(node.func, ast.Attribute) and holder(node.func.value) in self.marked:
            pass  # It adds to a running value, as `losses.append(loss)` does.
        else:
            self.matters |= uses

    def branch(self, test: ast.expr, body: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        before, self._conditional = self._conditional, self.depends(test)
        super().branch(test, body, otherwise)
        self._conditional = before


def _index_and_batch(loop: ast.For) -> tuple[ast.expr | None, ast.expr]:
    """The loop's variables, as in `for index, batch in enumerate(...)`."""
    target = loop.target
    counted = any(called(each) == "enumerate" for each in ast.walk(loop.iter))
    if counted and isinstance(target, ast.Tuple) and len(target.elts) == 2:
        return target.elts[0], target.elts[1]
    return target if counted else None, target


def _gives_plain_batches(source: ast.expr, position: Position) -> bool:
    """Whether nothing but a counter or a progress bar stands between `batches` and the loop."""
    counts = True
    if isinstance(source, ast.Name):  # As in `bar = tqdm(run.batches(...))`.
        made = [
            each for each in position.before() if isinstance(each, ast.Assign) and holder(each.targets[0]) == source.id
        ]
        source, counts = made[-1].value if made else source, False
    while isinstance(source, ast.Call) and source.args and called(source) != "batches":
        if called(source) not in _PROGRESS_BARS and not (counts and called(source) == "enumerate"):
            return False
        source = source.args[0]
    return called(source) == "batches"


def _entries(metrics: ast.expr) -> list[tuple[object, ast.expr]]:
    """The keys and values of a dictionary that is written out. A key that is not plain to see is None."""
    if isinstance(metrics, ast.Dict):
        return [
            (getattr(key, "value", None) if isinstance(key, ast.Constant) else None, value)
            for key, value in zip(metrics.keys, metrics.values)
        ]
    if isinstance(metrics, ast.Call) and called(metrics) == "dict" and not metrics.args:
        return [(each.arg, each.value) for each in metrics.keywords]
    return [(None, metrics)]


def _arguments(statement: ast.stmt) -> list[ast.expr]:
    calls = (each for each in ast.walk(statement) if isinstance(each, ast.Call))
    return [each for call in calls for each in (*call.args, *(keyword.value for keyword in call.keywords))]
