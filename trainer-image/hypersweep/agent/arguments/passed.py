"""How a command passes each parameter."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hypersweep.agent.launch.macros import flag_of, macros_in

_FLAG_MACROS = ("flags", "args", "args_no_equals", "args_no_boolean_flags")
_KEY_MACROS = ("args_hydra", "args_no_hyphens", "args_append_hydra", "args_override_hydra")


class Passed(NamedTuple):
    """One parameter on the command line."""

    name: str
    value: Any
    flag: str | None
    """None where it is passed as KEY=VALUE."""
    macro: str

    @property
    def is_printed(self) -> bool:
        """Whether the value is written as plain text, not adapted to a parser: None, True, [64,32]."""
        return self.macro != "flags" and not self.macro.endswith("_hydra")

    @property
    def is_left_out(self) -> bool:
        """Whether the macro gives no argument for this value."""
        if self.value is None:
            return self.macro == "flags"
        return self.value is False and self.macro in ("flags", "args_no_boolean_flags")

    def problem(self, cause: str, fix: str) -> str:
        """The message that halts the sweep."""
        value = json.dumps(self.value, ensure_ascii=False)[:80]
        return f"The parameter {self.name} is {value}, and ${{{self.macro}}} {cause}. {fix}."


def passed(command: Sequence[str], params: Mapping[str, Any]) -> Iterator[Passed]:
    """`command` still has its macros."""
    macros = {macro.partition(":")[0] for macro in macros_in(command)}
    line = " ".join(command)
    for name, value in params.items():
        yield from (Passed(name, value, flag_of(name), macro) for macro in _FLAG_MACROS if macro in macros)
        yield from (Passed(name, value, None, macro) for macro in _KEY_MACROS if macro in macros)
        single = r"(?<!\S)(?:(--?[A-Za-z][\w.-]*)[= ]|[\w.+/@]+=)[\"']?" + re.escape(f"${{params.{name}}}")
        if found := re.search(single + r"[\"']?(?!\S)", line):
            yield Passed(name, value, found[1], f"params.{name}")
