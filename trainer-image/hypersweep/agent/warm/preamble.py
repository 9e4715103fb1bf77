"""Reads a script, before any of it runs, for anything that would change how a preloaded library is imported.

The preamble is all the user's code that can run before the script has imported every preloaded library. In most
scripts that is a few other imports. Where in doubt, the script starts normally, which costs time and nothing else.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Callable

from hypersweep.agent.sources.code import Code
from hypersweep.agent.sources.files import Source
from hypersweep.agent.warm.variables import standard_modules

_IMPORTS_TORCH = re.compile(r"torch\w*|(?:pytorch_)?lightning|hypersweep\.(?:torch|lightning)")
_ENVIRONMENT = re.compile(r"(del +[\w.]*)?\b(?:environb?|putenv|unsetenv|load_dotenv)\b")
_READS_VARIABLES = re.compile(
    r"environb?(?:\.(?:get|copy|items|keys|values)\("
    r"|\[[^\]]*\](?! *(?:[-+|]?=(?!=)|,[^()\n]* = ))|[):]| +(?:and|or|else)\b)"
)
_SETS_ONE_VARIABLE = re.compile(r"""(?:environ(?:\[|\.(?:setdefault|pop)\()|putenv\()\s*["'](\w+)["']\s*[],)]""")
# What the standard library offers for changing the whole process. A folder appended to sys.path can hide nothing.
_CHANGES_THE_PROCESS = re.compile(
    r"\bsys\.(?:path(?:\.(?!append\b)|\[[^\]]*\] *=)|meta_path|path_hooks|set)"
    r"|\bsys\.modules(?:\.(?!get\(|keys\()|\[[^\]]*\][\w.]* *=(?!=))|\bdel +sys\."
    r"|\bfrom +sys +import +[^\n]*\b(?:path|modules)\b|(?<![\w.])(?:setattr|delattr|exec|eval|patch|reload)\("
    r"|(?<!manual_)seed\w*\(|\b(?:mock|setstate|chdir|addsitedir|sched_setaffinity|setrlimit|setlocale|CDLL|cdll"
    r"|set_start_method|filterwarnings|simplefilter|run_path|import_module|__import__)\b"
)


def needs_real_imports(
    code: Code, entries: list[str], libraries: Collection[str], matters: Callable[[str], bool]
) -> bool:
    """`entries` are the files that Python runs first, where "" is the code of `python -c`."""
    sources = {**code.files, **dict(zip([""], code.inline))}
    # A submodule such as torch._dynamo may be imported at any time, so check the whole script for its variables.
    for source in sources.values():
        if any(name is None or matters(name) for name in _variables_set(source, len(source.text))):
            return True
    waiting, seen = set(libraries), set[str]()
    only = next(iter(libraries)) if len(libraries) == 1 else None

    def prepares(name: str, certain: bool) -> bool:
        if name in seen or name not in sources or not waiting:
            return False
        seen.add(name)
        source = sources[name]
        end, standard, others = len(source.text), set[str](), set[str]()
        for statement in source.imports:
            at_top = certain and source.text[: statement.position][-1:] in ("", "\n")
            for module in statement.names:
                files, package = code.modules.get((name, module), ()), _package(module)
                if any(prepares(file, at_top) for file in files):
                    return True
                if at_top and not files:
                    waiting.discard(package)
                # What a script does with a library comes after that library's import.
                if not files and package not in ("hypersweep", "", only):
                    (standard if package in standard_modules() else others).update(statement.bound)
            if not waiting:
                end = statement.position
                break
        return _changes_something(source, end, standard, others)

    return any(prepares(name, True) for name in entries)


def uses_string_hashes(code: Code) -> bool:
    """Forks share the parent's random seed for `hash`, while each new process draws its own."""
    return any(re.search(r"(?<![\w.])hash\(", source.skeleton) for source in (*code.files.values(), *code.inline))


def _package(module: str) -> str:
    package = module.partition(".")[0]
    return "torch" if _IMPORTS_TORCH.fullmatch(package) or _IMPORTS_TORCH.fullmatch(module) else package


def _changes_something(source: Source, end: int, standard: set[str], others: set[str]) -> bool:
    skeleton = source.skeleton[:end]
    if any(True for _ in _variables_set(source, end)) or _CHANGES_THE_PROCESS.search(skeleton):
        return True
    assigned = re.findall(r"(?:^|[;:]) *(\w+)\.[\w.]+(?:\[[^\]]*\])? *[-+|]?=(?!=)", skeleton, re.MULTILINE)
    called = re.findall(r"(?<![\w.])(\w+)[\w.]*\(", skeleton)
    return bool((standard | others).intersection(assigned) or others.intersection(called))


def _variables_set(source: Source, end: int) -> Iterator[str | None]:
    """The name of each variable that the code sets or removes, or None where that cannot be told."""
    for use in _ENVIRONMENT.finditer(source.skeleton, 0, end) if "env" in source.skeleton else ():
        start = use.end(1) if use[1] else use.start()
        if use[1] or not _READS_VARIABLES.match(source.skeleton, start):
            named = _SETS_ONE_VARIABLE.match(source.text, start)
            yield named[1] if named else None
