"""Temporarily replaces methods of a framework's objects, where the framework has no hook that we can use."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any


class Wrappers(contextlib.ExitStack):
    """Changes single objects, never their classes. `close` undoes the changes, latest first."""

    def replace(self, owner: object, name: str, value: Any) -> None:
        own = vars(owner)
        if name in own:
            self.callback(own.__setitem__, name, own[name])
        else:
            self.callback(own.pop, name)
        own[name] = value

    def wrap(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        """`wrapper` is called in place of the method, with the method as its first argument."""
        self.replace(owner, name, functools.partial(wrapper, getattr(owner, name)))
