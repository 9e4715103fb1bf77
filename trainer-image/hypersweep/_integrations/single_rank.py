"""Lets each rank evaluate as if it were the only one, by giving it a process group of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from torch import distributed


def group_of_one() -> Any:
    """A process group that holds only this rank. Every rank must call it."""
    return distributed.new_subgroups(group_size=1)[0]  # type: ignore[no-untyped-call]


@contextlib.contextmanager
def default_group(group: Any) -> Iterator[None]:
    """Inside, a collective that names no group uses this one.

    When every rank evaluates the whole set, an `all_reduce` over all of them would count each sample several times.
    Over a group of one it changes nothing, whether the framework, torchmetrics or the script calls it.
    """
    before, distributed.group.WORLD = distributed.group.WORLD, group
    try:
        yield
    finally:
        distributed.group.WORLD = before
