"""Regular expressions that are compiled on first use.

Compiling all of the agent's patterns would slow the start of every worker, and most workers need only a few.
"""

from __future__ import annotations

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self._arguments: tuple[Any, int] = pattern, flags

    def __getattr__(self, name: str) -> Any:
        # Python calls this only for a missing attribute, so later uses of the method cost nothing extra.
        value = getattr(re.compile(*self._arguments), name)
        setattr(self, name, value)
        return value


def lazy_regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Like `re.compile`. Use the result's own methods: functions such as `re.search` do not accept it."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(pattern, flags))
