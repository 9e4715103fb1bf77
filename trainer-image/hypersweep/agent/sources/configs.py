"""Tells a configuration file from a file that trials write, by its name and by the code around that name."""

from __future__ import annotations

import re

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.sources.files import Source

SUFFIXES = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".gin", ".json", ".jsonnet")
_OUTPUT_WORD = lazy_regex(
    r"(?i)(?<![a-z])(?:out|outputs?|outfile|results?|metrics|scores|history|logs?|reports?|summary|best|last|state|status"
    r"|progress|cache|dest|save\w*|dump\w*|write\w*|export\w*|to_json|to_yaml)(?![a-z])"
)
_WRITE_MODE = lazy_regex(r"""["'](?:[wax][bt+]*|r[bt]?\+b?)["']""")
_CONFIG_WORD = lazy_regex(r"(?i)conf|cfg|setting|param|option")
_VARIABLE = lazy_regex(r"\s*([\w.]+)\s*(?::[^=]*)?=|.*add_argument\(.*?--([\w-]+)")


def is_input(name: str, context: str, *, private: bool) -> bool:
    """`context` is the code or the flag that names the file. Trials cannot change a `private` file for each other."""
    if _OUTPUT_WORD.search(name.rpartition("/")[2] + " " + context) or _WRITE_MODE.search(context):
        return False
    # JSON is the usual format of results too.
    return private or not name.endswith(".json") or bool(_CONFIG_WORD.search(name + context))


def context_of(source: Source, literal: str) -> str:
    """The lines that hold the literal, and those that open or write the variable that it is assigned to."""
    lines = source.text.split("\n")
    holding = [line for line in lines if literal in line]
    # After `settings = load("base.yaml")`, the variable holds the content and not the path.
    naming = [line for line in holding if not re.search(r"(?:load|read|open)\w*\(", line)]
    for found in filter(None, (_VARIABLE.match(line) for line in naming)):
        name = re.escape((found[1] or found[2]).replace("-", "_"))
        use = re.compile(rf"(?:open|dump\w*|save\w*|to_json)\(.*\b{name}\b|\b{name}\)?\.(?:open|write)")
        holding += filter(use.search, lines)
    return "\n".join(holding).replace(literal, "")
