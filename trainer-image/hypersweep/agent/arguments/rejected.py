"""Explains the crash of a script that refused the spelling of a value.

A crash counts only if its last lines hold a parser's complaint about that very value, so that a script which copes with
a spelling, and then fails for another reason, is an ordinary failure.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from hypersweep.agent.arguments.passed import Passed, passed
from hypersweep.agent.launch.spelling import as_text, as_word, hydra_can_parse

_LINES = 12
_ESCAPE = re.compile(r"\x1b\[[0-9;]*m")
_COMPLAINT = re.compile(
    r"(?i)error\b(?!=)|invalid|cannot|mismatched input|no viable|ambiguous value|NoViableAlt|extraneous"
)
_BAD_VALUE = re.compile(r"(?i)invalid|not a valid|could not convert|is not one of|parsing error|Parser key")
_LEFT_OVER = r"(?:unrecognized arguments:|unexpected extra arguments?)"
_HYDRA_GRAMMAR = re.compile(
    r"mismatched input|no viable alternative|extraneous input|Ambiguous value for argument|LexerNoViableAlt"
    r"|Error parsing override"
)
_USE_FLAGS = (
    "Use ${flags} in the command: it passes a list as words and true as a bare flag, and leaves out null and false"
)
_USE_HYDRA = "Use ${args_hydra} in the command: it spells and quotes each value as Hydra expects"
_USE_CONFIG = "Pass the parameters as a file, with --config=${args_json_file}"


def rejected_value(command: Sequence[str], params: Mapping[str, Any], tail: bytes) -> str | None:
    """The cause and the fix, or None if the script failed for another reason. `command` still has its macros."""
    output = _ESCAPE.sub("", tail.decode(errors="replace"))
    if "ChildFailedError" in output:
        # torchrun follows a rank's error with a traceback of its own.
        output = re.split(r"\n[^\n]*torch/distributed/", output)[0]
    lines = [line.strip()[:1000] for line in output.splitlines() if line.strip()][-_LINES:]
    if not (complaints := [index for index, line in enumerate(lines) if _COMPLAINT.search(line)]):
        return None
    error = lines[complaints[-1]]
    # LightningCLI gives the cause on the lines after its complaint.
    if parser_key := next((line for line in lines if "Parser key" in line), None):
        error = parser_key
    for each in passed(command, params):
        if each.flag is None:
            problem = _override_problem(each, error)
        elif "--hydra-help" in output and _has(error, f"{_LEFT_OVER}.*", each.flag):
            problem = each.problem("passes it as a flag, but Hydra takes KEY=VALUE", _USE_HYDRA)
        elif near := _near_flag(each.flag, error, output):
            problem = each.problem(f"passes it as {each.flag}, but the script's flag is {near}", "Rename the parameter")
        else:
            problem = (_printed_problem if each.is_printed else _flags_problem)(each, each.flag, error)
        if problem:
            return f"{problem} The script said: {error[:300]}"
    return None


def _near_flag(flag: str, error: str, output: str) -> str | None:
    """The flag with hyphens for underscores, or the reverse, if the parser's usage has that in place of this one."""
    near = "--" + (flag[2:].replace("_", "-") if "_" in flag else flag[2:].replace("-", "_"))
    is_unknown = _has(error, rf"(?:{_LEFT_OVER}|No such option).*", flag)
    return near if is_unknown and near != flag and _names(output, near) else None


def _override_problem(each: Passed, error: str) -> str | None:
    text = as_text(each.value)
    if each.value is None and each.is_printed and re.search(r"Value 'None'|convert.*'None'", error):
        return each.problem("spells it None, which is text to Hydra", _USE_HYDRA)
    if isinstance(each.value, (list, dict)):
        is_suspect = bool(re.search(r'\{"|\\', text))
    else:
        is_suspect = not hydra_can_parse(text) or (each.macro != "args_hydra" and text.startswith(("[", "{")))
    is_blamed = _HYDRA_GRAMMAR.search(error) or (text in error and "override" in error.lower())
    if is_suspect and is_blamed and (each.is_printed or (each.macro != "args_hydra" and hydra_can_parse(text))):
        return each.problem(f"passes it as {text[:80]}, which Hydra's override grammar cannot read", _USE_HYDRA)
    return None


def _printed_problem(each: Passed, flag: str, error: str) -> str | None:
    value, text = each.value, as_text(each.value)
    names_flag = _names(error, flag)
    is_refused = _BAD_VALUE.search(error) and (f"'{text}'" in error or (names_flag and f"={text}" in error))
    if "Parser key" in error:
        is_suspect = value is None and names_flag
        return (
            each.problem("spells it None, which LightningCLI does not read as null", _USE_CONFIG)
            if is_suspect
            else None
        )
    if isinstance(value, bool):
        takes_none = names_flag and re.search("ignored explicit argument|does not take a value", error)
        if takes_none or re.search(rf"{_LEFT_OVER} \(?(?:True|False)\b", error):
            return each.problem(f"gives {flag} the value {text}, but that flag takes no value", _USE_FLAGS)
    elif value is None:
        if is_refused:
            return each.problem("spells it None, which the script does not read as null", _USE_FLAGS)
    elif isinstance(value, list):
        is_refused = is_refused or (_BAD_VALUE.search(error) and names_flag and repr(value) in error)
        if is_refused or (names_flag and re.search(r"(?:expected|requires) \d+ arguments", error)):
            return each.problem(f"passes the list as one word, but {flag} takes a word for each item", _USE_FLAGS)
    elif text.startswith("-") and names_flag and "expected one argument" in error:
        return each.problem(f"passes it as a word of its own, which {flag} takes for another flag", _USE_FLAGS)
    return _float_problem(each, flag, error)


def _flags_problem(each: Passed, flag: str, error: str) -> str | None:
    names_flag = _names(error, flag)
    fix = _USE_CONFIG if "Parser key" in error else "Use ${args} in the command: it gives every flag one value"
    wants_one = re.search(r"expected one argument|requires an argument|Missing value|['=]--\w", error)
    if each.value is True and names_flag and wants_one:
        return each.problem(f"passes it as a bare {flag}, but that flag needs a value", fix)
    if each.is_left_out and names_flag and re.search("are required|Missing option|must have a value", error):
        return each.problem(f"leaves it out, but {flag} is required", fix)
    if isinstance(each.value, list):
        is_left_over = len(each.value) > 1 and _has(error, rf"{_LEFT_OVER} \(?", as_word(each.value[1]))
        if is_left_over or (names_flag and "Parser key" in error):
            return each.problem(f"passes a word for each item, but {flag} takes one word", fix)
    return _float_problem(each, flag, error)


def _float_problem(each: Passed, flag: str, error: str) -> str | None:
    is_whole_float = isinstance(each.value, float) and each.value.is_integer()
    if is_whole_float and _names(error, flag) and re.search(r"invalid int value|valid integer|literal for int", error):
        fix = "Write the parameter's values without .0, or give it type: int"
        return each.problem(f"passes it as a float, but {flag} takes a whole number", fix)
    return None


def _names(error: str, flag: str) -> bool:
    return _has(error, r"(?<![\w.-])", flag) or f'Parser key "{flag.lstrip("-")}"' in error


def _has(error: str, before: str, word: str) -> bool:
    return re.search(before + re.escape(word) + r"(?![\w-]|\.\w)", error) is not None
