"""Finds, in a script's source, a flag that would accept a value and take it for another.

Such a script does not crash, so nothing later could show the fault. argparse's `type=bool` is the best known: it reads
--amp=False as true. Only what is certain from the script's own file counts.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hypersweep.agent.arguments.passed import Passed, passed

_LARGEST_SCRIPT = 256 * 1024
_TRUE_BY_DEFAULT = "Make the flag's default false, or let it take a value and use ${args} in the command"


def misread_value(command: Sequence[str], params: Mapping[str, Any], folder: str = ".") -> str | None:
    """The cause and the fix, or None. `command` still has its macros, and `folder` is where it runs."""
    risky = [each for each in passed(command, params) if each.value in (None, False) or isinstance(each.value, list)]
    if not risky or not (source := _source(command, folder)):
        return None
    declarations = _declarations(source)
    for each in risky:
        if each.flag is None:
            if _none_is_missed(each, source) and re.search(r"^(?:import|from) hydra\b", source, re.MULTILINE):
                return each.problem("spells it None, which is text to Hydra", "Use ${args_hydra} in the command")
        # A flag that is declared twice, as in two subcommands, may be read either way.
        elif len(found := declarations.get(each.flag, [])) == 1 and (problem := _problem(each, found[0], source)):
            return problem
    return None


def _problem(each: Passed, declared: dict[str, str], source: str) -> str | None:
    flag, kind, library = each.flag, declared.get("type", "str"), declared["library"]
    is_plain = library == "argparse" and declared.get("action", "'store'") == "'store'"
    if each.value is False and each.is_left_out:
        if declared.get("default") == "True" and "store_false" not in declared.get("action", ""):
            return each.problem(f"leaves it out, but {flag} is true by default in the script", _TRUE_BY_DEFAULT)
    elif each.value is None and each.is_left_out:
        if (
            re.fullmatch(r"-?[\d.][\w.+-]*|True|'.+'", default := declared.get("default", ""))
            and default.lower() != "'none'"
        ):
            fix = "Make the flag's default None, or list the default in place of null"
            return each.problem(f"leaves it out, so the script would use its default for {flag}, {default}", fix)
    elif each.value is False and is_plain and kind == "bool":
        fix = "Declare the flag with action='store_true', and use ${flags} in the command"
        return each.problem(f"spells it False, but {flag} has type=bool, to which any text is true", fix)
    elif is_plain and kind == "str" and "choices" not in declared and _none_is_missed(each, source):
        return each.problem(f"spells it None, which {flag} keeps as text", "Use ${flags} in the command")
    elif isinstance(each.value, list):
        if each.is_printed and is_plain and kind == "str" and declared.get("nargs") in ("'+'", "'*'"):
            fix = "Use ${flags} in the command: it passes a word for each item"
            return each.problem(f"passes the list as one word, which {flag} keeps as a single item", fix)
        if library == "absl" and kind == "list" and (each.is_printed or len(each.value) != 1):
            fix = 'Write each list as text with commas, such as "64,32"'
            return each.problem(f"does not spell the list as absl reads {flag}", fix)
    return None


def _none_is_missed(each: Passed, source: str) -> bool:
    """Whether the script gets the text None, asks if the value is None, and has no code for that text."""
    if each.value is not None or not each.is_printed or re.search(r"""["']none["']|eval\(""", source, re.IGNORECASE):
        return False
    name = re.escape((each.flag or each.name).lstrip("-").rpartition(".")[2].replace("-", "_"))
    return bool(
        re.search(rf"""[."']{name}(?:["']\])? is (?:not )?None|if (?:not )?[\w.]+\.{name}(?::| else)""", source)
    )


def _source(command: Sequence[str], folder: str) -> str:
    found = re.search(r"""(?<!\S)(?:-m ([\w.]+)|["']?([^\s"']+\.py)["']?)(?!\S)""", " ".join(command))
    if not found or re.search(r"(?<!\S)cd\s", " ".join(command)):
        return ""
    path = os.path.join(folder, found[2] or found[1].replace(".", "/") + ".py")
    try:
        with open(path, encoding="utf-8") as file:
            return file.read() if os.fstat(file.fileno()).st_size <= _LARGEST_SCRIPT else ""
    except (OSError, ValueError):
        return ""


def _declarations(source: str) -> dict[str, list[dict[str, str]]]:
    """For each flag, the keywords of the calls that declare it, as source text."""
    import ast  # Here, since few attempts need it and the agent's start must be quick.

    try:
        calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError, RecursionError):
        return {}
    found: dict[str, list[dict[str, str]]] = {}
    for call in calls:
        function = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        if function not in ("add_argument", "option", "set_defaults") and not function.startswith("DEFINE_"):
            continue
        words = [each.value for each in call.args if isinstance(each, ast.Constant) and isinstance(each.value, str)]
        keywords = {each.arg or "": ast.unparse(each.value) for each in call.keywords}
        if function == "set_defaults":
            words = [f"--{spelling}" for name in keywords for spelling in {name, name.replace("_", "-")}]
            keywords = {"library": ""}
        elif function.startswith("DEFINE_"):
            words = [f"--{word}" for word in words[:1]]
            default = ast.unparse(call.args[1]) if len(call.args) > 1 else ""
            keywords = {"default": default, **keywords, "library": "absl", "type": function.removeprefix("DEFINE_")}
        elif function == "option":
            words = [word.partition("/")[0].strip() for word in words]
            keywords["library"] = "click"
        else:
            # jsonargparse, which LightningCLI uses, has the same call and reads each type properly.
            keywords["library"] = "" if re.search("jsonargparse|LightningCLI", source) else "argparse"
        for word in words:
            found.setdefault(word, []).append(keywords)
    return found
