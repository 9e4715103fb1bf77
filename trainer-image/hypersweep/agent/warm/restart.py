"""Restarts a fork as a new interpreter if a library has set a variable that a preloaded one already read."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Collection
from typing import Any, Callable


def restart_if_variables_change(
    command: list[str], environment: dict[str, str], libraries: Collection[str], matters: Callable[[str], bool]
) -> None:
    """At the first import of each library, becomes a new interpreter if a variable that matters has been changed."""
    original, waiting = builtins.__import__, set(libraries)
    process, folder, before = os.getpid(), os.getcwd(), dict(os.environ)

    def checked_import(name: str, *arguments: Any, **options: Any) -> Any:
        if (library := name.partition(".")[0]) in waiting:
            waiting.discard(library)
            if not waiting and builtins.__import__ is checked_import:
                builtins.__import__ = original
            changed = {variable for variable, _ in before.items() ^ os.environ.items()}
            if os.getpid() == process and any(map(matters, changed)):
                sys.stdout.flush()
                os.chdir(folder)
                os.execvpe(command[0], command, environment)
        return original(name, *arguments, **options)

    if waiting:
        builtins.__import__ = checked_import
