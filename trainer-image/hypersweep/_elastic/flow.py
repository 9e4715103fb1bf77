"""A simple data-flow analysis of the script's source: which variables depend on a value, and where they are used."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator

from hypersweep._trial.source import blocks, called

_OUTPUT = re.compile(
    r"print|write|flush|log.*|info|debug|warn(ing)?|add_(scalars?|histogram|images?|text)|set_(postfix|description).*"
)


class Flow:
    """`marked` holds the variables, such as `total` or `self.total`, that depend on what is being followed.

    It errs towards marking: a call is taken to depend on all its arguments, and a method to keep them.
    """

    def __init__(self, marked: Iterable[str] = (), *, exempt: Callable[[str], bool]) -> None:
        self.marked = set(marked)
        self.returned = False
        """Whether the function returns such a value."""
        self.exempt = exempt
        """Whether a name is of something that keeps no running value, such as the optimizer."""

    def run(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            self.visit(statement)

    def visit(self, node: ast.stmt) -> None:
        if isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)) and node.value is not None:
            depends = self.depends(node.value) or (isinstance(node, ast.AugAssign) and self.depends(node.target))
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                self.assign(target, depends)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            self.call(node.value)
        elif isinstance(node, ast.Return):
            self.returned |= node.value is not None and self.depends(node.value)
        elif isinstance(node, (ast.If, ast.While)):
            self.branch(node.test, node.body, node.orelse)
        elif isinstance(node, ast.For):
            self.loop(node)
        elif isinstance(node, ast.With):
            for item in node.items:
                if item.optional_vars is not None:
                    self.assign(item.optional_vars, self.depends(item.context_expr))
            self.run(node.body)
        elif not isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            for block in blocks(node):
                self.maybe(block)

    def depends(self, node: ast.AST) -> bool:
        name = dotted(node)
        if name is not None:
            return any(_overlap(name, each) for each in self.marked)
        return any(self.depends(child) for child in ast.iter_child_nodes(node))

    def assign(self, target: ast.expr, depends: bool) -> None:
        if isinstance(target, (ast.Tuple, ast.List, ast.Starred)):
            for each in [target.value] if isinstance(target, ast.Starred) else target.elts:
                self.assign(each, depends)
        elif (name := holder(target)) is not None:
            if depends and (isinstance(target, ast.Name) or not self.exempt(name)):
                self.marked.add(name)
            elif dotted(target) is not None:
                self.marked -= {each for each in self.marked if each == name or each.startswith(name + ".")}

    def call(self, node: ast.Call) -> None:
        """A call whose result is dropped, as in `losses.append(loss)`."""
        if not is_output(node) and any(self.depends(each) for each in (*node.args, *node.keywords)):
            self.marked.update(name for name in changed_by(node) if not self.exempt(name))

    def branch(self, test: ast.expr, body: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        before = set(self.marked)
        self.run(body)
        after, self.marked = self.marked, before
        self.run(otherwise)
        self.marked |= after

    def loop(self, node: ast.For) -> None:
        for _ in range(2):  # The second iteration sees what the first left behind.
            self.assign(node.target, self.depends(node.iter))
            self.maybe(node.body)
        self.maybe(node.orelse)

    def maybe(self, statements: list[ast.stmt]) -> None:
        """Runs statements that may be skipped, so they can mark variables but not unmark them."""
        before = set(self.marked)
        self.run(statements)
        self.marked |= before


def dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def holder(node: ast.AST) -> str | None:
    """The variable that is changed by assigning to the expression: `history` for `history["loss"][0]`."""
    while dotted(node) is None and isinstance(node, (ast.Subscript, ast.Attribute)):
        node = node.value
    return dotted(node)


def is_output(node: ast.AST) -> bool:
    return _OUTPUT.fullmatch(called(node)) is not None


def changed_by(call: ast.Call) -> Iterator[str]:
    """A method changes its object. A plain function may change any variable that it is given."""
    for each in [call.func.value] if isinstance(call.func, ast.Attribute) else call.args:
        if (name := holder(each)) is not None:
            yield name


def _overlap(one: str, other: str) -> bool:
    return one == other or one.startswith(other + ".") or other.startswith(one + ".")
