"""Reads a command line or a shell script, for the programs that it starts."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from hypersweep._lazy_regex import lazy_regex

SHELLS = ("sh", "bash", "dash", "ash", "zsh")
_RUN_SHELL_CODE = (*SHELLS, "ksh", "source", ".")
# These start the program that a later word names, and read no parameter themselves.
_LAUNCHERS = (
    *("env", "exec", "time", "timeout", "nice", "nohup", "stdbuf", "taskset", "numactl", "xvfb-run"),
    *("uv", "poetry", "pipenv", "pixi", "conda", "mamba", "micromamba"),
    *("torchrun", "accelerate", "deepspeed", "horovodrun", "mpirun", "mpiexec", "srun"),
)
_LAUNCHER_MODULES = ("torch.distributed.run", "torch.distributed.launch", "accelerate.commands.", "cProfile")
_UTILITIES = (
    *("cd", "set", "export", "unset", "ulimit", "trap", "shift", "wait", "exit", "true", "false", "fi", "done", "for"),
    *("test", "[", "[[", "echo", "printf", "pwd", "date", "dirname", "sleep", "nvidia-smi", "pip", "pip3"),
    *("mkdir", "cp", "mv", "rm", "ln", "ls", "cat", "tee", "touch", "tar", "unzip", "chmod"),
)
_KEYWORDS = ("if", "then", "elif", "else", "do", "while", "!", "{", "}")
_TOKEN = lazy_regex(
    r"""#.*|\d*[<>]+&?\s*[^\s;&|()]*|((?:\$\([^()]*\)|\\.|"[^"]*"|'[^']*'|[^\s;&|<>()])+)|([\n;&|()])"""
)
_QUOTED = lazy_regex(r""""([^"]*)"|'([^']*)'""")
_ASSIGNMENT = lazy_regex(r"\w+=")


class Call(NamedTuple):
    """What a command starts. `kind` is `script`, `module`, `python` or `shell` (for -c), `utility` or `program`."""

    kind: str
    target: str


def split_script(script: str) -> list[list[str]]:
    """The words of each simple command, without quotes and redirections. Variables are not expanded."""
    commands: list[list[str]] = [[]]
    for word, separator in _TOKEN.findall(script.replace("\\\n", " ")):
        if separator:
            commands.append([])
        elif word and (commands[-1] or word not in _KEYWORDS):
            commands[-1].append(_QUOTED.sub(lambda quoted: quoted[1] or quoted[2] or "", word))
    return [words for words in commands if words]


def names_python(word: str) -> bool:
    """Whether the word is a Python interpreter, such as `.venv/bin/python3.11`."""
    return os.path.basename(word).rstrip("0123456789.") == "python"


def call_of(words: Sequence[str]) -> Call:
    """Looks through launchers: `env A=1 torchrun --nproc-per-node 2 train.py` starts the script train.py."""
    words = list(words)
    while words and _ASSIGNMENT.match(words[0]):
        del words[0]
    head = os.path.basename(words[0]) if words else "true"
    if head in _UTILITIES:
        return Call("utility", head)
    is_shell, is_python = head in _RUN_SHELL_CODE, names_python(head)
    if not (is_shell or is_python or head in _LAUNCHERS):
        return Call("program", words[0])
    for index, word in enumerate(words[1:], 1):
        following = words[index + 1] if index + 1 < len(words) else ""
        if (is_shell or is_python) and re.fullmatch(r"-[a-zA-Z]*c" + ("[a-z]*" if is_shell else ""), word):
            return Call("shell" if is_shell else "python", following)
        if not is_shell and re.fullmatch(r"-[uBOsE]*m|--module", word):
            if following.startswith(_LAUNCHER_MODULES):
                return call_of(["torchrun", *words[index + 2 :]])
            return Call("utility" if following == "pip" else "module", following)
        if word.startswith("-") or _ASSIGNMENT.match(word):
            continue
        if is_shell or is_python:
            if not re.fullmatch(r"-[WX]|-[a-z]*o", words[index - 1]):
                return Call("script", word)
        elif word.endswith((".py", ".sh")):
            return Call("script", word)
        elif names_python(word) or (os.path.basename(word) in _RUN_SHELL_CODE and word != "."):
            return call_of(words[index:])
    return Call("program", next((word for word in words[1:] if word.startswith("./")), words[0]))
