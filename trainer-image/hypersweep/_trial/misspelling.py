"""Finds a parameter whose name the sweep and the script spell differently, without waiting for more trials."""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from hypersweep._trial.reads import Reads
from hypersweep._trial.source import is_library

_NEAR_NAME = 0.85
_NEAR_WORD = 0.75


def misspelling(chosen: Mapping[str, Any], reads: Reads) -> str | None:
    """An error message, if the script reads a name such as `learning_rat` and never mentions the sweep's own."""
    for name in sorted(reads.unread):
        if name in reads.defaults:
            continue
        # A near name that holds the sweep's value may have got it from the command line.
        others = [each for each, value in reads.asked.items() if each not in chosen and not _same(value, chosen[name])]
        near = next((each for each in others if _is_near(name, each)), None)
        if near is not None and not _is_mentioned(name, chosen[name], reads.script):
            return (
                f"The script never reads the parameter {name}, but it reads {near}, which the sweep does not set. "
                f"Rename spec.parameters.{name} to {near}."
            )
    return None


def _same(value: Any, chosen: Any) -> bool:
    return isinstance(value, (str, int, float, list, dict)) and str(value) == str(chosen)


def _is_near(name: str, other: str) -> bool:
    from difflib import SequenceMatcher

    # Names such as width1 and width2 are built in loops, and differ on purpose.
    if re.sub(r"\d+", "", name) == re.sub(r"\d+", "", other):
        return False
    # So do names that share all but a whole word, such as dropout and dropout_head.
    words, other_words = (re.split(r"[-_.]+", each.lower()) for each in (name, other))
    if "".join(words) == "".join(other_words):
        return True
    pairs = [pair for pair in zip(words, other_words) if pair[0] != pair[1]]
    return (
        len(words) == len(other_words)
        and all(SequenceMatcher(None, *pair).ratio() >= _NEAR_WORD for pair in pairs)
        and SequenceMatcher(None, "".join(words), "".join(other_words)).ratio() >= _NEAR_NAME
    )


def _is_mentioned(name: str, value: Any, script: str) -> bool:
    """Whether the script may read it later or on another branch, or gets it some other way."""
    if any(word.rpartition("=")[2] == str(value) for word in sys.argv[1:]):
        return True
    pattern = re.compile(rf"(?<![^\W_]){re.escape(name.rpartition('.')[2])}(?![^\W_])", re.IGNORECASE)
    ours = (os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(__file__)))
    loaded = (vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is ModuleType)
    paths = [path for path in loaded if isinstance(path, str) and not path.startswith(ours) and not is_library(path)]
    sources = ["".join(linecache.getlines(path)) for path in (script, *paths) if path.endswith(".py")]
    return not linecache.getlines(script) or any(pattern.search(source) for source in sources)
